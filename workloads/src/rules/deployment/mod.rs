//! Finds failed Deployments, and cleans them up.

mod cleanup;
mod health;
mod marks;

use std::fmt;

use jiff::Timestamp;
use lastcall_policy::{
    Mode, Settings,
    config::Duty,
    outcome::{Action, Outcome},
    settings::Cleanup,
};

use self::health::{Health, Revision};
use crate::{
    decision::{Decision, Effect, Rule},
    index::{Detail, Index},
    model::Deployment,
    time::{after, later_again},
};

/// The rule.
pub struct FailedDeployment;

impl Rule for FailedDeployment {
    type Subject = Deployment;
    const DUTY: Option<Duty> = Some(Duty::Deployments);

    fn decide(deployment: &Deployment, namespace: &Index, now: Timestamp) -> Decision {
        let verdict = verdict(deployment, namespace, now);
        let mut decision = match &verdict {
            Verdict::Failing(failure) => cleanup::decide(failure, deployment, namespace, now),
            Verdict::Unclear(from) if now < *from => Decision::finding(&verdict).again_by(*from),
            Verdict::Unclear(from) => (Decision::finding(&verdict)
                .with(Effect::Read(Detail::Events)))
            .again_by(later_again(*from, now)),
            _ => Decision::finding(&verdict),
        };
        decision.effects.splice(..0, marks::due(deployment, &verdict, namespace, now));
        decision.again_by(marks::next_change(deployment, namespace, now))
    }
}

/// What to do about one Deployment.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// It is not judged, for this reason.
    Exempt(&'static str),
    /// A pod of its current revision is Ready, and not just between two crashes.
    Healthy,
    /// None is, but none is known to be failing.
    Starting,
    /// A pod has not started at all. From this time on, it is worth asking Events why.
    Unclear(Timestamp),
    /// It has failed, or will have if nothing changes.
    Failing(Failure),
}

/// A Deployment that is failing.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// What is wrong, naming the container, its exit code and its restarts.
    pub cause: String,
    /// The failing revision.
    pub revision: i64,
    /// Since when its pods show this.
    pub since: Timestamp,
    /// What will be done.
    pub action: Cleanup,
    /// When.
    pub due: Timestamp,
    /// Why it is only reported, although something else was asked for.
    pub restraint: Option<String>,
    /// The last revision that was healthy.
    pub last_healthy: Option<i64>,
    /// Whether the warning that precedes a destructive action has been given, or none is needed.
    pub is_warned: bool,
    /// Whether a pod is running that might, this time, not crash. Nothing is done while one is.
    pub may_recover: bool,
}

/// What to do about `deployment`.
pub fn verdict(deployment: &Deployment, namespace: &Index, now: Timestamp) -> Verdict {
    let settings = namespace.settings_of_deployment(deployment);
    let exemptions = [
        (opts_out(deployment, &settings), "it opts out"),
        (deployment.head.is_deleting, "it is being deleted"),
        (deployment.is_paused, "it is paused"),
        (deployment.replicas == 0, "it is scaled to zero"),
    ];
    if let Some((_, reason)) = exemptions.into_iter().find(|(applies, _)| *applies) {
        return Verdict::Exempt(reason);
    }
    let revisions = Revision::all(deployment, namespace, &settings, now);
    let is_current = |revision: &&Revision| revision.facts.revision == deployment.revision;
    let (Some(number), Some(current)) = (deployment.revision, revisions.iter().find(is_current))
    else {
        return Verdict::Exempt("Kubernetes has yet to act on its latest change");
    };
    if current.has(&Health::Serving) {
        return Verdict::Healthy;
    }
    let Some((since, cause)) = current.earliest_failure() else {
        let unclear = current.unclear_since().map(|since| after(since, settings.failed_for()));
        return unclear.map_or(Verdict::Starting, Verdict::Unclear);
    };

    let others = revisions.iter().filter(|revision| !is_current(revision));
    let healthy = others.filter(|revision| revision.facts.healthy.is_some());
    let last_healthy = healthy.filter_map(|revision| revision.facts.revision).max();
    let asked = settings.cleanup(deployment.rule);
    let restraint = restraint(asked, deployment, current, &revisions, last_healthy);
    let action = if restraint.is_some() { Cleanup::Report } else { asked };
    // An action needs a whole `failed-for` that follows its warning and is watched without a break.
    // Where no warning can be recorded, nothing is done either, and the pods' own times serve.
    let needs_warning = action != Cleanup::Report && namespace.mode == Some(Mode::Enforce);
    let warned = current.facts.failing_since;
    let clock = if needs_warning { warned.unwrap_or(now).max(namespace.since) } else { since };
    let may_recover = match action {
        Cleanup::Report => current.failing().all(health::may_recover),
        Cleanup::Rollback => current.may_recover(),
        Cleanup::ScaleToZero | Cleanup::Delete => revisions.iter().any(Revision::may_recover),
    };
    Verdict::Failing(Failure {
        cause: cause.to_owned(),
        revision: number,
        since,
        action,
        due: after(clock, settings.failed_for()),
        restraint: restraint.map(|reason| format!("{asked} does not apply: {reason}")),
        last_healthy,
        is_warned: warned.is_some() || !needs_warning,
        may_recover,
    })
}

fn opts_out(deployment: &Deployment, settings: &Settings) -> bool {
    settings.opted_out.is_some() || deployment.has_opted_out_pods
}

/// Why `asked` would do harm.
fn restraint(
    asked: Cleanup,
    deployment: &Deployment,
    current: &Revision,
    revisions: &[Revision],
    last_healthy: Option<i64>,
) -> Option<&'static str> {
    const WARMING: &str = "another pod is running, and may yet become Ready";
    let settled = Revision::outcomes(deployment, revisions)
        .filter(|outcome| still_holds(outcome, current))
        .max_by_key(|outcome| outcome.at);
    let anywhere = |health| revisions.iter().any(|revision| revision.has(health));
    match (asked, settled.map(|outcome| outcome.action)) {
        (Cleanup::Report, _) => None,
        (_, Some(Action::DeploymentRestored)) => Some("someone restored this revision"),
        (_, Some(_)) => Some("something undid the last cleanup of this revision"),
        _ if current.has(&Health::Warming) => Some(WARMING),
        (Cleanup::Rollback, _) if current.facts.healthy.is_some() => {
            Some("this revision was healthy once")
        }
        (Cleanup::Rollback, _) => {
            last_healthy.is_none().then_some("no earlier revision is known to have been healthy")
        }
        _ if anywhere(&Health::Serving) => Some("an older revision still serves"),
        _ => anywhere(&Health::Warming).then_some(WARMING),
    }
}

/// Whether `outcome` is about the `current` revision, which has not been healthy since.
fn still_holds(outcome: &Outcome, current: &Revision) -> bool {
    let facts = current.facts;
    let is_about_it =
        |number: i64| facts.revision == Some(number) || facts.former_revisions.contains(&number);
    outcome.revision.is_some_and(is_about_it)
        && facts.healthy.is_none_or(|healthy| healthy < outcome.at)
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exempt(reason) => write!(out, "left alone: {reason}"),
            Self::Healthy => write!(out, "healthy"),
            Self::Starting | Self::Unclear(_) => {
                write!(out, "no pod is Ready, but none is known to be failing")
            }
            Self::Failing(failure) => failure.fmt(out),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)?;
        self.restraint.iter().try_for_each(|restraint| write!(out, "; {restraint}"))
    }
}
