//! What lastcall does to a workload, in sentences.

use std::time::Duration;

use lastcall_policy::{
    Config, Mode, Plan, Settings, console,
    duration::show,
    job::{common_ttl, has_keeper, ttl, ttl_after_failure},
    keys,
    method::Method,
    model::{Pod, Restart},
    plan::ContainerDocument,
};

use super::workload::{Holder, Workload};
use crate::output::listed;

/// Whether lastcall acts in a namespace.
pub fn in_namespace(name: &str, mode: Option<Mode>, config: &Config) -> String {
    let key = keys::ENABLED;
    match mode {
        Some(Mode::Enforce) => format!("lastcall acts in the namespace {name}."),
        Some(Mode::Audit) => {
            format!("The namespace {name} is in audit mode: lastcall only says what it would do.")
        }
        None if config.excludes(name) => {
            format!("The namespace {name} is excluded, so lastcall does nothing there.")
        }
        None => format!(
            "lastcall does nothing in the namespace {name} until it is labelled: \
             kubectl label namespace {name} {key}=true --overwrite"
        ),
    }
}

/// The strategy and its reason, how each sidecar is stopped, and the drain.
pub fn on_pod(pod: &Pod, plan: &Plan, config: &Config) -> Vec<String> {
    if plan.containers.is_empty() {
        return Vec::new();
    }
    let mains: Vec<&str> = plan.mains().collect();
    let over = format!(
        "{} {} exited{}",
        listed(&mains),
        if mains.len() == 1 { "has" } else { "have" },
        match pod.spec.restart_policy {
            Restart::OnFailure => " with 0",
            _ => "",
        }
    );
    let awaited = plan.containers.iter().filter_map(|it| Some((&it.name, it.readiness.as_ref()?)));
    let order =
        awaited.map(|(name, ready)| format!("The work starts only when {name} has {ready}."));
    let mut effects = Vec::from_iter(order);
    for sidecar in plan.document().containers {
        let (Some(method), Some(stop)) = (sidecar.method, &sidecar.stop) else {
            continue;
        };
        if pod.spec.restart_policy == Restart::Always {
            continue;
        }
        let name = sidecar.name;
        effects.extend(rung(&sidecar, method, plan));
        let flush = plan.containers.iter().find(|it| it.name == name && it.pause.is_some());
        let delay = sidecar
            .stop_delay
            .or(flush.map(|it| show(it.delay)))
            .map(|delay| format!("{delay} after"));
        let when = delay.as_deref().unwrap_or("When");
        let (then, patience) = match method {
            Method::Wrap => ("SIGKILL", plan.stop_timeout),
            Method::Ask => ("the controller takes over", plan.stop_timeout),
            _ => ("SIGKILL", pod.spec.grace_period()),
        };
        effects.push(format!(
            "{when} {over}, {name} gets {stop}, and {then} if it still runs {} later.",
            show(patience)
        ));
    }
    effects.extend(
        plan.why_not_watched.iter().map(|why| {
            format!("The controller tells the shim when the work is over, because {why}.")
        }),
    );
    if effects.is_empty() && pod.spec.restart_policy != Restart::Always {
        effects.push(if mains.len() == plan.containers.len() {
            format!("There is no sidecar for lastcall to stop: the pod ends when {over}.")
        } else if !config.duties.sidecars {
            "No sidecar is stopped, because the chart's duties.sidecars is off.".to_owned()
        } else {
            return effects;
        });
    }
    effects.extend(plan.drain_delay.map(|delay| {
        format!("The pod keeps serving for {} after its deletion begins, and its grace period is that much longer.", show(delay))
    }));
    if plan.drain {
        let effect = "When the pod is deleted, no container is stopped until all have drained.";
        effects.push(effect.to_owned());
    }
    if plan.needs_shim() {
        let effect = "The pod gains an emptyDir, so `kubectl drain` needs --delete-emptydir-data.";
        effects.push(effect.to_owned());
    }
    effects
}

/// Who stops a sidecar, by which method, and why.
fn rung(sidecar: &ContainerDocument<'_>, method: Method, plan: &Plan) -> [String; 2] {
    let name = sidecar.name;
    let why = match (method, sidecar.why_not_shim) {
        (_, Some(why)) => why,
        (Method::Ask, _) => "the catalogue knows it to exit 0 when asked",
        (Method::Native, _) => "it is made a native sidecar",
        _ if plan.why_not_watched.is_some() => "it has a command",
        _ => "it and every main container have a command",
    };
    let how = match method {
        Method::Wrap => "the shim supervises its command".to_owned(),
        Method::Ask => "a postStart hook leaves the shim waiting beside it".to_owned(),
        Method::Replace => {
            "its image is changed to one that exits 0, and its log is lost".to_owned()
        }
        Method::Native => {
            "it is moved to initContainers, and must start before the work".to_owned()
        }
        Method::Phase | Method::Deadline => format!(
            "the pod is marked as finished while {name} still runs, because {}",
            sidecar.why_not_replace.unwrap_or_default()
        ),
    };
    [
        format!("The {} stops {name}, because {why}.", sidecar.strategy.unwrap_or("kubelet")),
        format!("The method is {}: {how}.", method.name()),
    ]
}

/// A Job's timeouts and its removal.
pub fn on_job(workload: &Workload<'_>, settings: &Settings, config: &Config) -> Vec<String> {
    let Some((_, job)) = workload.job.as_ref().filter(|_| settings.opted_out.is_none()) else {
        return Vec::new();
    };
    let (spec, duties) = (&job.spec, config.duties);
    let is_console = duties.consoles && console::is_console(&job.metadata);
    let times_out = duties.job_timeouts && !spec.is_managed_elsewhere() && !workload.has_ended();
    let is_kept = workload.holder != Holder::Job || has_keeper(&job.metadata);
    // A Job that has a UID is past admission, and can no longer get a gate or a deadline.
    let exists = !job.metadata.uid.is_empty();
    let was_missed = exists && !spec.template.spec.has_console_gate();
    let console = is_console.then(|| match was_missed {
        true => "This Job has the console label, but not a console's guarantee.".to_owned(),
        false => "This is a console: at most one of its pods is ever scheduled.".to_owned(),
    });
    let start = (settings.start_timeout().filter(|_| times_out)).map(|timeout| {
        format!(
            "The Job is failed if an image or its configuration keeps it from starting for {}.",
            show(timeout)
        )
    });
    let schedule = (settings.schedule_timeout().filter(|_| times_out)).map(|timeout| {
        format!(
            "The Job is failed if its pod cannot be created or scheduled for {}.",
            show(timeout)
        )
    });
    let default = settings.job_timeout().filter(|_| duties.job_timeouts && !is_console);
    let deadline = match (spec.active_deadline_seconds, default) {
        _ if workload.has_ended() => None,
        (None, Some(_)) if exists => {
            Some("The Job has no deadline: job-timeout is set only at admission.".to_owned())
        }
        (None, Some(timeout)) => {
            Some(format!("The Job is failed if it runs for over {}.", show(timeout)))
        }
        (own, _) => own.filter(|_| exists).map(|seconds| {
            format!(
                "The Job is failed if it runs for over {}.",
                show(Duration::from_secs(seconds.unsigned_abs()))
            )
        }),
    };
    let is_removable = duties.job_ttl && !is_console && spec.ttl_seconds_after_finished.is_none();
    let ttls = match common_ttl(settings, is_kept) {
        Some(ttl) => [(Some(ttl), "finished"), (None, "")],
        None => [
            (ttl(settings, is_kept), "succeeded"),
            (ttl_after_failure(settings, is_kept), "failed"),
        ],
    };
    let [removal, after_failure] = ttls.map(|(ttl, end)| {
        ttl.filter(|_| is_removable)
            .map(|ttl| format!("The Job is removed {} after it has {end}.", show(ttl)))
    });
    let effects = [console, start, schedule, deadline, removal, after_failure];
    effects.into_iter().flatten().collect()
}
