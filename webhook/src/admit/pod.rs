//! Pod CREATE: undo our earlier changes, plan afresh, and patch only what then differs.

use lastcall_policy::{
    Config, LeftAlone, Plan, Settings, Source,
    delay::{self, Delayed},
    keys,
    model::{Container, Pod},
    order::Readiness,
    plan::ContainerPlan,
    undo::{has_signed_shim, has_traces, is_own_mount, is_wired, may_change, undo},
    work_over::restore_images,
};
use lastcall_shim::Invocation;
use serde_json::json;

use super::{ANNOTATIONS, Answer, grace, installer, leftovers, resources::Bounds, wiring::Wiring};
use crate::patch::Patch;

/// What a pod's Job and namespace allow it. `None` is not known.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub(crate) restarts: Option<u32>,
    pub(crate) bounds: Option<Bounds>,
    /// Whether its owner is known not to be a console.
    pub(crate) is_plain: bool,
}

impl Limits {
    /// Those of a pod with no LimitRange, whose Job has this restart limit.
    pub fn of_job(restarts: Option<u32>) -> Self {
        Self { restarts, bounds: Some(Bounds::default()), is_plain: false }
    }
}

/// The answer for a new pod, given the settings of its Job, CronJob, namespace and the chart.
pub fn pod(pod: Pod, inherited: &Settings, config: &Config) -> Answer {
    pod_within(pod, &Limits::default(), inherited, config)
}

/// The same where its limits are known.
pub fn pod_within(pod: Pod, limits: &Limits, inherited: &Settings, config: &Config) -> Answer {
    let leftovers = leftovers::of(&pod, limits.is_plain);
    let mut answer = planned(pod, limits, inherited, config);
    leftovers.iter().for_each(|path| answer.patch.remove(path));
    answer
}

fn planned(mut pod: Pod, limits: &Limits, inherited: &Settings, config: &Config) -> Answer {
    let settings = Settings::read(&pod.metadata, Source::Pod).over(inherited);
    let was_delayed = Delayed::of(&pod).is_some();
    let copy = (was_delayed || may_change(&pod.spec)).then(|| pod.spec.clone());
    if copy.is_some() {
        delay::undo(&mut pod);
        restore_images(&mut pod);
        undo(&mut pod.spec);
    }
    let received = copy.as_ref().unwrap_or(&pod.spec);
    let plan = Plan::in_job(&pod, limits.restarts, &settings, config);
    // An injected container can bring restart rules after our first pass, which is then withdrawn.
    // A copy of a pod can lose the settings that brought the shim, and keep the shim.
    let is_withdrawn =
        plan.left_alone == Some(LeftAlone::OwnRestartRules) || is_wired(received) || was_delayed;
    let begun = match plan.left_alone {
        Some(_) if !is_withdrawn => Err(Answer::warning_of(&plan.problems)),
        _ if received.containers.iter().any(has_signed_shim) => {
            Err(Answer::in_doubt("akv2k8s has signed a command line that holds the shim"))
        }
        _ if has_traces(&pod.spec) => {
            Err(Answer::in_doubt("something else has rewritten or copied the shim"))
        }
        None => Answer::planned(&pod.metadata, &plan, &[]),
        Some(_) => Ok(Answer::unplanned(&pod.metadata, &plan)),
    };
    let mut answer = match begun {
        Ok(answer) => answer,
        Err(unchanged) => return unchanged,
    };

    let patch = &mut answer.patch;
    patch.remove_entry(ANNOTATIONS, &pod.metadata.annotations, keys::WORK_OVER);
    let wiring = Wiring { plan: &plan, spec: &pod.spec, config };
    let containers = received.containers.iter().zip(&pod.spec.containers);
    for (index, (received, original)) in containers.enumerate() {
        let change = Change {
            path: format!("/spec/containers/{index}"),
            received,
            original,
            plan: plan.containers.get(index),
        };
        change.program(patch, &wiring);
        change.hooks(patch, &wiring);
        change.mounts(patch);
    }
    grace::extend(patch, received, &pod, &plan);
    installer::volumes(patch, received, &plan);
    let inits = installer::init_container(patch, received, &wiring, limits.bounds.as_ref());
    move_natives(patch, &plan, inits);
    answer
}

/// They go last, so that every init container has finished before they start, as it had before.
fn move_natives(patch: &mut Patch, plan: &Plan, inits: usize) {
    let natives = plan.containers.iter().enumerate().filter(|(_, it)| it.is_native());
    for (moved, (index, native)) in natives.enumerate() {
        if inits + moved == 0 {
            patch.set("/spec/initContainers", json!([]));
        }
        let from = format!("/spec/containers/{}", index - moved);
        patch.set(format!("{from}/restartPolicy"), "Always");
        if let Some(probe) = native.readiness.as_ref().and_then(Readiness::startup_probe) {
            patch.set(format!("{from}/startupProbe"), probe);
        }
        patch.relocate(&from, "/spec/initContainers/-");
    }
}

/// One container: as it came, as its author wrote it, and as it is planned.
struct Change<'a> {
    path: String,
    received: &'a Container,
    original: &'a Container,
    plan: Option<&'a ContainerPlan>,
}

impl Change<'_> {
    fn program(&self, patch: &mut Patch, wiring: &Wiring<'_>) {
        let wrapper = self.plan.map(|plan| wiring.wrapper(plan, self.original));
        let mut command = wrapper.unwrap_or_default();
        command.extend(
            self.plan.iter().filter(|plan| plan.is_piped).flat_map(|_| Invocation::Pipe.argv()),
        );
        command.extend_from_slice(&self.original.command);
        if command != self.received.command {
            patch.set(format!("{}/command", self.path), command);
        }
        if self.original.args != self.received.args {
            patch.set(format!("{}/args", self.path), &self.original.args);
        }
        if self.original.image != self.received.image {
            patch.set(format!("{}/image", self.path), &self.original.image);
        }
    }

    fn hooks(&self, patch: &mut Patch, wiring: &Wiring<'_>) {
        let (received, original) = (self.received, self.original);
        let pre_stop = self.plan.and_then(|plan| wiring.pre_stop(plan, original));
        let post_start = self.plan.and_then(|plan| wiring.post_start(plan, original));
        let hooks = [
            ("preStop", pre_stop.as_ref().or(original.pre_stop()), received.pre_stop()),
            ("postStart", post_start.as_ref().or(original.post_start()), received.post_start()),
        ];
        let changed = hooks.into_iter().filter(|(_, wanted, current)| wanted != current);
        let path = format!("{}/lifecycle", self.path);
        for (earlier, (name, wanted, _)) in changed.enumerate() {
            if earlier == 0 && received.lifecycle.is_none() {
                patch.set(&path, json!({}));
            }
            match wanted {
                Some(hook) => patch.set(format!("{path}/{name}"), hook),
                None => patch.remove(&format!("{path}/{name}")),
            }
        }
    }

    fn mounts(&self, patch: &mut Patch) {
        let current: Vec<_> = (self.received.volume_mounts.iter())
            .map(|mount| is_own_mount(mount).then_some((&*mount.name, &*mount.mount_path)))
            .collect();
        let wanted = self.plan.map(installer::mounts).unwrap_or_default();
        patch.keep_ours(
            &format!("{}/volumeMounts", self.path),
            &current,
            &wanted,
            installer::mount,
        );
    }
}
