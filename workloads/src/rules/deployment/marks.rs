//! What is recorded on a Deployment's ReplicaSets, because their pods soon stop showing it.

use jiff::Timestamp;
use lastcall_policy::{keys, settings::Cleanup};

use super::{
    Verdict,
    health::{Revision, ready_since, restarts, settling_time, starts},
    opts_out,
};
use crate::{
    decision::{Change, Effect, Write},
    index::Index,
    model::Deployment,
    time::after,
};

/// The writes that bring the records of `deployment` up to date.
pub(super) fn due(
    deployment: &Deployment,
    verdict: &Verdict,
    namespace: &Index,
    now: Timestamp,
) -> Vec<Effect> {
    let settings = namespace.settings_of_deployment(deployment);
    let revisions = Revision::all(deployment, namespace, &settings, now);
    let last_outcome = Revision::outcomes(deployment, &revisions).map(|outcome| outcome.at).max();
    let is_counting_down = match verdict {
        Verdict::Failing(failure) => failure.action != Cleanup::Report,
        verdict => matches!(verdict, Verdict::Unclear(_)),
    };
    let patch = |Revision { facts, pods }: &Revision| {
        let mut labels = Vec::new();
        if facts.failing_since.is_some()
            && !(is_counting_down && facts.revision == deployment.revision)
        {
            labels.push((keys::FAILING_SINCE, None));
        }
        let proven = pods.iter().filter(|(pod, _)| {
            ready_since(pod).is_some_and(|since| after(since, settings.failed_for()) <= now)
        });
        // A mark holds whole seconds, and must come out later than the outcome that it answers.
        let predates_outcome = last_outcome
            .is_some_and(|at| facts.healthy < Some(at) && at.as_second() < now.as_second());
        if let Some(old_restarts) = proven.map(|(pod, _)| restarts(pod)).max()
            && (facts.healthy.is_none() || old_restarts > facts.old_restarts || predates_outcome)
            && !opts_out(deployment, &settings)
        {
            labels.push((keys::HEALTHY, Some(now.as_second().to_string())));
            labels.push((keys::OLD_RESTARTS, Some(old_restarts.to_string())));
        }
        (!labels.is_empty())
            .then(|| Write::new(namespace.target(*facts), Change::Label(labels)).into())
    };
    revisions.iter().filter_map(patch).collect()
}

/// The change that records a warning.
pub(super) fn warned(now: Timestamp) -> Change {
    Change::Label(vec![(keys::FAILING_SINCE, Some((now.as_second() + 1).to_string()))])
}

/// When time alone next changes how a pod of `deployment` is judged.
pub(super) fn next_change(
    deployment: &Deployment,
    namespace: &Index,
    now: Timestamp,
) -> Option<Timestamp> {
    let settings = namespace.settings_of_deployment(deployment);
    let revisions = namespace.replica_sets.owned_by(&deployment.head.uid);
    let pods = revisions.flat_map(|revision| namespace.pods.owned_by(&revision.head.uid));
    let moments = pods.flat_map(|pod| {
        let proven = ready_since(pod).map(|since| after(since, settings.failed_for()));
        starts(pod).map(|started| after(started, settling_time(&settings))).chain(proven)
    });
    moments.filter(|moment| *moment > now).min()
}
