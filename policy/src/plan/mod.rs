//! The plan for a pod: each container's role, how it will be stopped, and why.

mod document;
mod fit;
mod ladder;
mod pauses;
mod unhonoured;

use std::time::Duration;

use lastcall_shim::{Request, Stop};

use self::ladder::Ladder;
pub use self::{
    document::{ContainerDocument, Document},
    pauses::Pause,
};
use crate::{
    Config, LeftAlone, Problem, Settings,
    hook::PreStop,
    method::Method,
    model::{Container, Pod, PodSpec, Restart},
    order::{self, Readiness},
    roles::{self, Identity, Role},
    settings::Strategy,
};

/// How a pod's containers end.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Why lastcall does nothing to this pod. It then has no container plans.
    pub left_alone: Option<LeftAlone>,
    /// One for each of the pod's containers, in order.
    pub containers: Vec<ContainerPlan>,
    /// Where sidecars are made native, those that are native already.
    natives: Vec<ContainerPlan>,
    /// Why the sidecars' shims cannot see the mains end, and wait for the controller to tell them.
    pub why_not_watched: Option<String>,
    /// Whether containers wait for each other to drain.
    pub drain: bool,
    /// Whether the mains are to wait for the sidecars.
    is_ordered: bool,
    /// How long it keeps serving after its deletion has begun.
    pub drain_delay: Option<Duration>,
    /// The time between a sidecar's stop and SIGKILL.
    pub stop_timeout: Duration,
    /// What is wrong with the settings.
    pub problems: Vec<Problem>,
}

/// How one container ends.
#[derive(Clone, Debug, PartialEq)]
pub struct ContainerPlan {
    /// The container's name.
    pub name: String,
    /// Main or sidecar.
    pub role: Role,
    /// Who stops it when the work is over. Mains and long-running pods have none.
    pub stopper: Option<Stopper>,
    /// How they do.
    pub method: Option<Method>,
    /// Why its image cannot be replaced, where that is a question.
    pub why_not_replace: Option<String>,
    /// How to stop it, if not with its image's stop signal.
    pub stop: Option<Stop>,
    /// How long it may flush first.
    pub delay: Duration,
    /// Its own preStop hook.
    pub pre_stop: PreStop,
    /// The hook that takes the place of its own.
    pub new_hook: Option<NewHook>,
    /// Whether its command runs under the shim.
    pub wrapped: bool,
    /// Whether that shim only marks it as running, and then becomes the command.
    pub execs: bool,
    /// Whether the shim carries its input, as a console's.
    pub is_piped: bool,
    /// How the mains wait for it, if they do.
    pub readiness: Option<Readiness>,
    /// What its preStop hook waits for first.
    pub pause: Option<Pause>,
}

/// Who stops a sidecar.
#[derive(Clone, Debug, PartialEq)]
pub enum Stopper {
    /// The shim around it, or beside it.
    Shim,
    /// The controller, since the shim is ruled out for this reason.
    Controller(String),
}

/// A preStop hook that lastcall writes.
#[derive(Clone, Debug, PartialEq)]
pub enum NewHook {
    /// The shim runs the container's own hook, then waits for its peers.
    Drain,
    /// The shim sends the quit request.
    Quit(Request),
    /// The kubelet sends the quit request, as a GET.
    KubeletQuit(Request),
}

impl Plan {
    /// Plans `pod`, which must have been through [`crate::undo::undo`] if it may be shimmed.
    pub fn new(pod: &Pod, settings: &Settings, config: &Config) -> Self {
        Self::in_job(pod, None, settings, config)
    }

    /// The same for a pod of a Job with this [`restart_limit`](crate::model::JobSpec::restart_limit).
    pub fn in_job(
        pod: &Pod,
        restart_limit: Option<u32>,
        settings: &Settings,
        config: &Config,
    ) -> Self {
        let mut plan = Self {
            left_alone: LeftAlone::of(pod, settings),
            containers: Vec::new(),
            natives: Vec::new(),
            why_not_watched: None,
            drain: false,
            is_ordered: order::is_asked(&pod.spec, settings),
            drain_delay: None,
            stop_timeout: settings.stop_timeout(pod.spec.grace_period()),
            problems: settings.problems.clone(),
        };
        if plan.left_alone.is_none() {
            plan.fill(pod, restart_limit, settings, config);
            plan.wrap(&pod.spec);
            plan.add_pauses(&pod.spec, settings, config);
        }
        plan.problems.extend(unhonoured::problems(&plan, &pod.spec, settings, config));
        plan
    }

    fn fill(
        &mut self,
        pod: &Pod,
        restart_limit: Option<u32>,
        settings: &Settings,
        config: &Config,
    ) {
        let spec = &pod.spec;
        let identify = |container: &Container| Identity::of(container, &config.catalogue);
        let identities: Vec<_> = spec.containers.iter().map(identify).collect();
        let roles = roles::assign(identities.iter(), settings);
        self.drain = settings.drain() && fit::pod(spec).is_none();
        let ends = spec.restart_policy != Restart::Always && config.duties.sidecars;
        let mut ladder = Ladder::new(pod, settings.strategy(), restart_limit);

        for ((container, identity), role) in spec.containers.iter().zip(&identities).zip(roles) {
            let mut plan = ContainerPlan::new(container, identity, role, settings, spec);
            let known = identity.known.as_deref();
            if self.is_ordered && plan.role.is_sidecar() {
                if ladder.why_not_native(container, known).is_none() {
                    (plan.method, plan.readiness) =
                        (Some(Method::Native), Some(Readiness::of(container, known)));
                // An injector that holds the work back does so with this hook.
                } else if container.post_start().is_none() {
                    self.problems.push(Problem::with(
                        "wait-for-sidecars",
                        order::why_not(&plan.name, known),
                    ));
                }
            }
            if ends && plan.role.is_sidecar() && !plan.is_native() {
                ladder.choose(&mut plan, container, known);
            }
            // A sidecar that outlasts the grace period after a failed probe would fail the pod. Its
            // shim forestalls that, and learns from the drain hook when the period began.
            let is_probed = plan.method == Some(Method::Wrap)
                && spec.restart_policy == Restart::Never
                && container.can_be_stopped_alone();
            plan.new_hook = match plan.pre_stop {
                _ if plan.is_native() => None,
                PreStop::KubeletOnly(_) => None,
                _ if self.drain || is_probed => Some(NewHook::Drain),
                PreStop::None => plan.quit_hook(ladder.has_image(), identity),
                PreStop::Runnable(_) => None,
            };
            plan.is_piped = settings.console_stdin()
                && !plan.role.is_sidecar()
                && !container.command.is_empty()
                && fit::pod(spec).is_none();
            self.containers.push(plan);
        }

        // The API server can call the webhook again, and the plan must then stay the same.
        if self.is_ordered || ends && settings.strategy() == Strategy::Native {
            for init in spec.init_containers.iter().filter(|init| init.restart_policy.is_some()) {
                let identity = identify(init);
                let role = roles::assign(identities.iter().chain([&identity]), settings).pop();
                self.natives.extend(role.filter(Role::is_sidecar).map(|role| ContainerPlan {
                    method: Some(Method::Native),
                    ..ContainerPlan::new(init, &identity, role, settings, spec)
                }));
            }
        }
        let is_native = |name: &str| self.natives.iter().any(|native| native.name == name);
        let unknown = roles::unknown_names(spec, settings, &config.catalogue, is_native);
        self.problems.extend(unknown);
    }

    /// Decides whose command the shim goes in front of.
    fn wrap(&mut self, spec: &PodSpec) {
        let mains_exec = spec.restart_policy == Restart::Never && !self.drain;
        let unwatchable = |main: &Container| match mains_exec {
            true => fit::unsupervised_main(main, spec),
            false => fit::supervised_main(main, spec.restart_policy),
        };
        let has_waiters = self.containers.iter().any(ContainerPlan::is_stopped_by_shim);
        self.why_not_watched = (self.containers.iter().zip(&spec.containers))
            .filter(|(plan, _)| has_waiters && !plan.role.is_sidecar())
            .find_map(|(_, main)| unwatchable(main));
        for (plan, container) in self.containers.iter_mut().zip(&spec.containers) {
            let is_watched =
                has_waiters && self.why_not_watched.is_none() && !plan.role.is_sidecar();
            let drains = self.drain && !plan.is_native() && fit::supervisor(container).is_none();
            plan.wrapped = plan.method == Some(Method::Wrap) || is_watched || drains;
            plan.execs = is_watched && mains_exec;
        }
    }

    /// Whether the pod needs the shim's init container and volume.
    pub fn needs_shim(&self) -> bool {
        self.containers.iter().any(ContainerPlan::needs_shim)
    }

    /// Whether the pod needs lastcall's image on its node.
    pub fn needs_image(&self) -> bool {
        self.needs_shim() || self.containers.iter().any(ContainerPlan::may_be_replaced)
    }

    /// The names of the main containers.
    pub fn mains(&self) -> impl Iterator<Item = &str> {
        self.containers.iter().filter(|plan| !plan.role.is_sidecar()).map(|plan| plan.name.as_str())
    }
}

impl ContainerPlan {
    fn new(
        container: &Container,
        identity: &Identity,
        role: Role,
        settings: &Settings,
        spec: &PodSpec,
    ) -> Self {
        let known = identity.known.as_deref();
        let own_signal = || container.lifecycle.as_ref()?.stop_signal.as_ref()?.parse().ok();
        let stop = (settings.stops.get(&container.name).and_then(|given| given.value.clone()))
            .or_else(own_signal)
            .or_else(|| known?.stop_for(container));
        let flush = known.map(|entry| entry.stop_delay).unwrap_or_default();
        let delay = settings.stop_delay(flush, spec.grace_period());
        Self {
            name: container.name.clone(),
            stopper: None,
            method: None,
            why_not_replace: None,
            stop: stop.filter(|_| role.is_sidecar()),
            delay: if role.is_sidecar() { delay } else { Duration::ZERO },
            pre_stop: PreStop::of(container),
            new_hook: None,
            wrapped: false,
            execs: false,
            is_piped: false,
            readiness: None,
            pause: None,
            role,
        }
    }

    /// The hook that lets a sidecar exit 0 when the kubelet stops it.
    fn quit_hook(&self, has_shim: bool, identity: &Identity) -> Option<NewHook> {
        self.method.filter(|&method| method != Method::Wrap)?;
        let request = self.quit_request()?.clone();
        if has_shim {
            return Some(NewHook::Quit(request));
        }
        let answers_get = identity.known.as_ref().is_some_and(|entry| entry.answers_get);
        (answers_get || request.method == "GET").then_some(NewHook::KubeletQuit(request))
    }

    /// The request that makes it quit.
    pub fn quit_request(&self) -> Option<&Request> {
        match &self.stop {
            Some(Stop::Request(request)) => Some(request),
            _ => None,
        }
    }

    /// Whether a shim inside it stops it when the work is over.
    pub fn is_stopped_by_shim(&self) -> bool {
        self.stopper == Some(Stopper::Shim)
    }

    /// Whether it is moved to the pod's init containers.
    pub fn is_native(&self) -> bool {
        self.method == Some(Method::Native)
    }

    /// Whether the controller may replace its image, at once or when asking has had no effect.
    pub fn may_be_replaced(&self) -> bool {
        matches!(self.method, Some(Method::Ask | Method::Replace)) && self.why_not_replace.is_none()
    }

    /// Whether it needs the shim's volume.
    pub fn needs_shim(&self) -> bool {
        self.wrapped
            || self.is_piped
            || self.is_stopped_by_shim()
            || matches!(self.pause, Some(Pause::Shim(_)))
            || matches!(self.new_hook, Some(NewHook::Drain | NewHook::Quit(_)))
    }

    /// Whether its [`stop`](Self::stop) is what will really be sent.
    fn honours_stop(&self) -> bool {
        match self.stop {
            Some(Stop::Request(_)) => self.is_stopped_by_shim() || self.new_hook.is_some(),
            Some(Stop::Signal(_)) => self.wrapped || self.is_stopped_by_shim(),
            None => false,
        }
    }
}
