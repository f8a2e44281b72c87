//! Fails a Job whose work cannot start. Kubernetes leaves it Pending for ever.

use std::fmt;

use jiff::Timestamp;
use lastcall_policy::{
    Settings,
    config::Duty,
    duration::{between, roughly},
    outcome::{Action, Outcome},
};

use crate::{
    decision::{Change, Decision, Effect, Intent, Notice, Report, Rule, Write},
    index::{Detail, Index},
    model::{Container, Job, Obstacle, Placement, Pod},
    time::{after, later_again},
};

/// The rule.
pub struct StartTimeout;

impl Rule for StartTimeout {
    type Subject = Job;
    const DUTY: Option<Duty> = Some(Duty::JobTimeouts);

    fn decide(job: &Job, namespace: &Index, now: Timestamp) -> Decision {
        if job.end.is_some() {
            return Decision::default();
        }
        let verdict = verdict(job, namespace);
        let mut decision = Decision::finding(&verdict);
        let Verdict::Blocked(Blocked { action, cause, since, due }) = verdict else {
            return decision;
        };
        if let Some(finding) = decision.finding.as_mut().filter(|_| cause.is_some()) {
            finding.since = Some(since);
            finding.intent = due.map(|due| Intent::to("fail the Job", due));
            finding.remark =
                due.is_none().then(|| format!("does nothing ({} is off)", action.name()));
        }
        let Some(due) = due.filter(|&due| due <= now) else {
            return decision.again_by(due);
        };
        let Some(cause) = cause else {
            return decision.with(Effect::Read(Detail::Events)).again_by(later_again(due, now));
        };
        let reason = format!("no work started within {}: {cause}", roughly(between(since, due)));
        let target = namespace.target(job);
        let report = Report::of_deed(action, &target, ["fail", "failed"], "the Job", &reason);
        let write = Write::new(target, Change::FailJob(action.reason())).due_since(due);
        decision.with(
            write.recording(Outcome::new(action, now, reason)).reporting(Notice::After, report),
        )
    }
}

/// What to do about one Job.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// No timeout applies, for this reason.
    Exempt(&'static str),
    /// None of its pods is getting anywhere.
    Blocked(Blocked),
}

/// A Job whose work has not started.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocked {
    /// Which timeout applies: [`Action::StartTimeout`] or [`Action::ScheduleTimeout`].
    pub action: Action,
    /// What is in the way. A Job is never failed while that is unknown: it may only be slow.
    pub cause: Option<String>,
    /// Since when the timeout runs.
    pub since: Timestamp,
    /// When the Job is failed, unless the timeout is off.
    pub due: Option<Timestamp>,
}

/// What to do about `job`.
pub fn verdict(job: &Job, namespace: &Index) -> Verdict {
    blocked(job, namespace).map_or_else(Verdict::Exempt, Verdict::Blocked)
}

fn blocked(job: &Job, namespace: &Index) -> Result<Blocked, &'static str> {
    let settings = namespace.settings_of_job(job).ok_or("its CronJob has not been seen")?;
    let pods = namespace.pods.owned_by(&job.head.uid);
    let has_worked = |pod: &Pod| pod.mains(&settings).into_iter().any(Container::has_run);
    let exemptions = [
        (job.end.is_some() || job.head.is_deleting, "it has ended"),
        (settings.opted_out.is_some(), "it opts out"),
        (job.is_suspended, "it is suspended"),
        (job.wants_no_pods, "its parallelism is 0"),
        (job.is_managed_elsewhere, "another controller manages it"),
        (job.succeeded > 0 || pods.clone().any(has_worked), "its work has started"),
    ];
    if let Some((_, reason)) = exemptions.into_iter().find(|(applies, _)| *applies) {
        return Err(reason);
    }
    // A podFailurePolicy can ignore a lost pod, and then only an Event shows that there was one.
    let (warnings, uid) = (&namespace.events, &job.head.uid);
    let has_had_a_pod = job.failed > 0 || warnings.has_had_a_pod(uid, job.started);
    if !has_had_a_pod && pods.clone().next().is_none() {
        let cause = warnings.about(uid, job.started);
        let cause = cause.map(|cause| format!("its pod cannot be created: {cause}"));
        let since = job.started.max(warnings.began(uid).unwrap_or_default());
        return Ok(Blocked::new(Action::ScheduleTimeout, cause, since, &settings));
    }
    let live = pods.filter(|pod| pod.is_live());
    let all: Vec<Blocked> =
        live.map(|pod| blocked_pod(pod, job, &settings, namespace)).collect::<Result<_, _>>()?;
    // Any pod might still start, so the one that is furthest from being failed speaks for all.
    (all.into_iter())
        .max_by_key(|blocked| (blocked.due.is_none(), blocked.cause.is_none(), blocked.due))
        .ok_or("it is between attempts")
}

fn blocked_pod(
    pod: &Pod,
    job: &Job,
    settings: &Settings,
    namespace: &Index,
) -> Result<Blocked, &'static str> {
    let name = &pod.head.name;
    match &pod.placement {
        Placement::Gated => Err("a scheduling gate holds its pod"),
        Placement::Unscheduled(cause) => {
            // A gate could have been lifted just before the controller began to watch.
            let ungated = pod.ungated.or(job.has_gates.then_some(namespace.since));
            let since = job.started.max(pod.head.created).max(ungated.unwrap_or_default());
            let cause = format!("pod {name} cannot be scheduled: {cause}");
            Ok(Blocked::new(Action::ScheduleTimeout, Some(cause), since, settings))
        }
        Placement::Scheduled(scheduled) => {
            let inits = pod.init_containers.iter().filter(|init| !init.is_native_sidecar);
            if inits.clone().any(Container::is_running) {
                return Err("an init container is running");
            }
            let since = inits
                .filter_map(|init| init.exit)
                .fold(job.started.max(*scheduled), |since, exit| since.max(exit.at));
            let warning = namespace.events.about(&pod.head.uid, *scheduled);
            let cause =
                match pod.obstacle(pod.mains(settings), warning).ok_or("its pod is starting")? {
                    Obstacle::Known(cause) => Some(format!("pod {name}: {cause}")),
                    Obstacle::Unclear => None,
                };
            Ok(Blocked::new(Action::StartTimeout, cause, since, settings))
        }
    }
}

impl Blocked {
    fn new(action: Action, cause: Option<String>, since: Timestamp, settings: &Settings) -> Self {
        let timeout = match action {
            Action::StartTimeout => settings.start_timeout(),
            _ => settings.schedule_timeout(),
        };
        Self { action, cause, since, due: timeout.map(|timeout| after(since, timeout)) }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exempt(reason) => write!(out, "no start timeout applies: {reason}"),
            Self::Blocked(Blocked { cause: Some(cause), .. }) => out.write_str(cause),
            Self::Blocked(_) => {
                write!(out, "its work has not started, and nothing is known to be wrong")
            }
        }
    }
}
