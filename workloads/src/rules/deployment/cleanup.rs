//! Takes a failing Deployment one step on: a report, or a warning and then an action.

use jiff::Timestamp;
use lastcall_policy::{
    duration::{between, roughly},
    outcome::{Action, Outcome},
    settings::Cleanup,
};

use super::{Failure, marks};
use crate::{
    decision::{Change, Decision, Effect, Intent, Notice, Report, Trouble, Write},
    index::{Detail, Index},
    model::Deployment,
};

pub(super) fn decide(
    failure: &Failure,
    deployment: &Deployment,
    namespace: &Index,
    now: Timestamp,
) -> Decision {
    let healthy = failure.last_healthy.unwrap_or_default();
    let back = format!("it back to revision {healthy}");
    let (action, change, verb, what) = match failure.action {
        Cleanup::Report => (Action::DeploymentFailed, None, ["report", "reported"], "it"),
        Cleanup::Rollback => (
            Action::DeploymentRolledBack,
            Some(Change::RollBack(healthy)),
            ["roll", "rolled"],
            &*back,
        ),
        Cleanup::ScaleToZero => (
            Action::DeploymentScaledToZero,
            Some(Change::ScaleToZero),
            ["scale", "scaled"],
            "it to zero",
        ),
        Cleanup::Delete => {
            (Action::DeploymentDeleted, Some(Change::SaveAndDelete), ["delete", "deleted"], "it")
        }
    };
    let (to_do, is_due) = (format!("{} {what}", verb[0]), failure.due <= now);
    let saving = if failure.action == Cleanup::Delete { "save and " } else { "" };
    let intent = Intent {
        restraint: (failure.may_recover && is_due).then_some("a running pod may yet recover"),
        cleanup: Some(failure.action),
        ..Intent::to(format!("{saving}{to_do}"), failure.due)
    };
    let decision = Decision::intending(failure, failure.since, intent)
        .troubled(Trouble::RolloutFailing, failure.since);
    if !failure.is_warned {
        return warn(decision, failure, &to_do, deployment, namespace, now);
    }
    if !is_due || failure.may_recover {
        return decision.again_by((!is_due).then_some(failure.due));
    }
    let (target, occasion) = (namespace.target(deployment), (failure.revision, &failure.restraint));
    let Some(change) = change else {
        let message = format!("the Deployment has failed: {failure}");
        return decision.with(Effect::Report(Report::new(action, &target, message).on(occasion)));
    };
    let mut report =
        Report::of_deed(action, &target, verb, what, &failure.to_string()).on(occasion);
    let undo = if failure.action == Cleanup::Rollback {
        "kubectl rollout undo"
    } else {
        "lastcall restore"
    };
    report.message +=
        &format!(". To bring it back: {undo} deployment/{} -n {}", target.name, target.namespace);
    let mut outcome = Outcome::new(action, now, failure.cause.clone());
    outcome.revision = Some(failure.revision);
    outcome.replicas = (change == Change::ScaleToZero).then_some(deployment.replicas);
    decision.with(Write::new(target, change).recording(outcome).reporting(Notice::After, report))
}

fn warn(
    mut decision: Decision,
    failure: &Failure,
    to_do: &str,
    deployment: &Deployment,
    namespace: &Index,
    now: Timestamp,
) -> Decision {
    let target = namespace.target(deployment);
    if failure.action == Cleanup::Delete && deployment.has_keeper {
        decision = decision.with(Effect::Read(Detail::Saves));
        if namespace.saves.iter().any(|save| save.is_twin) {
            let reason = "it was deleted before, and its owner or deployment tool created it again";
            let mut outcome = Outcome::new(Action::DeploymentFailed, now, reason.to_owned());
            outcome.revision = Some(failure.revision);
            return decision.with(Write::new(target, Change::Record).recording(outcome));
        }
    }
    let mut revisions = namespace.replica_sets.owned_by(&deployment.head.uid);
    let Some(current) = revisions.find(|set| set.revision == deployment.revision) else {
        return decision;
    };
    let wait = roughly(between(now, failure.due));
    let message = format!(
        "the Deployment is failing, and lastcall will {to_do} in {wait} unless it recovers: {failure}"
    );
    let warning =
        Report::new(Action::DeploymentFailing, &target, message).on(&current.head.version);
    decision.with(
        Write::new(namespace.target(current), marks::warned(now))
            .reporting(Notice::Warning, warning),
    )
}
