//! Removes finished Jobs that got no `ttlSecondsAfterFinished` at admission.

use std::fmt;

use jiff::Timestamp;
use lastcall_policy::{
    Mode,
    config::Duty,
    duration::{between, roughly, show},
    job::ttl,
    outcome::Action,
    problem::counted,
};

use crate::{
    decision::{Change, Decision, Effect, Intent, Notice, Report, Rule, Write},
    index::Index,
    kind::Kind,
    model::Job,
    time::after,
};

/// The rule.
pub struct Ttl;

impl Rule for Ttl {
    type Subject = Job;
    const DUTY: Option<Duty> = Some(Duty::JobTtl);

    fn decide(job: &Job, namespace: &Index, now: Timestamp) -> Decision {
        if job.end.is_none() {
            return Decision::default();
        }
        let verdict = verdict(job, namespace);
        let Verdict::Expires { finished, due } = verdict else {
            return Decision::finding(verdict);
        };
        let decision = Decision::intending(verdict, finished, Intent::to("remove the Job", due));
        if now < due {
            return decision.again_by(due);
        }
        let (target, cause) =
            (namespace.target(job), format!("it finished {} ago", roughly(between(finished, now))));
        let report = Report::of_deed(
            Action::JobRemoved,
            &target,
            ["remove", "removed"],
            "the Job and its pods",
            &cause,
        );
        decision.with(
            Write::new(target, Change::Delete).reporting(Notice::After, report).due_since(due),
        )
    }
}

/// Counts a namespace's Jobs for that rule, before someone lets it loose on them.
pub struct TtlCount;

impl Rule for TtlCount {
    type Subject = Index;
    const DUTY: Option<Duty> = Some(Duty::JobTtl);

    fn decide(_: &Index, namespace: &Index, now: Timestamp) -> Decision {
        let dues =
            Vec::from_iter(namespace.jobs.iter().filter_map(|job| match verdict(job, namespace) {
                Verdict::Expires { due, .. } => Some(due),
                Verdict::Kept(_) => None,
            }));
        let (Some(&first), Some(target)) =
            (dues.iter().min(), namespace.target_of(Kind::Namespace, ""))
        else {
            return Decision::default();
        };
        let overdue = dues.iter().filter(|due| **due <= now).count();
        let counts = format!(
            "{} under ttl-after-finished, {overdue} overdue",
            counted(dues.len(), "finished Job")
        );
        let decision = Decision::intending(&counts, first, Intent::to("remove the first", first));
        let report =
            Report::new(Action::JobsExpiring, &target, format!("audit: would remove {counts}"));
        match namespace.mode {
            Some(Mode::Audit) => decision.with(Effect::Report(report.on(counts))),
            _ => decision,
        }
    }
}

/// What to do about one Job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// The controller leaves it, for this reason.
    Kept(&'static str),
    /// The controller removes it.
    Expires {
        /// When it finished.
        finished: Timestamp,
        /// When it is removed.
        due: Timestamp,
    },
}

/// What to do about `job`.
pub fn verdict(job: &Job, namespace: &Index) -> Verdict {
    expiry(job, namespace).unwrap_or_else(Verdict::Kept)
}

fn expiry(job: &Job, namespace: &Index) -> Result<Verdict, &'static str> {
    let settings = namespace.settings_of_job(job).ok_or("its CronJob has not been seen")?;
    let exemptions = [
        (job.has_ttl, "Kubernetes removes it, by its ttlSecondsAfterFinished"),
        (job.head.is_deleting, "it is being deleted"),
        (settings.opted_out.is_some(), "it opts out"),
        (job.console.is_some(), "a deployment tool would run this console again"),
        (ttl(&settings, false).is_none(), "no ttl-after-finished is set"),
    ];
    if let Some((_, reason)) = exemptions.into_iter().find(|(applies, _)| *applies) {
        return Err(reason);
    }
    let ttl = ttl(&settings, job.has_keeper).ok_or("an owner or a deployment tool keeps it")?;
    let finished = job.end.as_ref().and_then(|end| end.finished).ok_or("it has not finished")?;
    Ok(Verdict::Expires { finished, due: after(finished, ttl) })
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Kept(reason) => write!(out, "not removed by the controller: {reason}"),
            Self::Expires { finished, due } => {
                write!(out, "removed {} after it finished", show(between(finished, due)))
            }
        }
    }
}
