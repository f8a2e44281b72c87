//! How each pod of a Deployment is doing.

use std::time::Duration;

use jiff::Timestamp;
use lastcall_policy::{Settings, outcome::Outcome};

use crate::{
    index::Index,
    model::{Container, Deployment, Obstacle, Placement, Pod, ReplicaSet, State},
    time::after,
};

/// How one pod is doing.
#[derive(Debug, PartialEq)]
pub(super) enum Health {
    /// Ready, and not just between two crashes.
    Serving,
    /// Running without crashing, but not Ready.
    Warming,
    /// Not scheduled, on its way up, or crashing within its allowance.
    Starting,
    /// No container has started since then, and only Events could say why.
    Unclear(Timestamp),
    /// Crashing or unable to start, since then and for this cause.
    Failing(Timestamp, String),
}

/// One revision and its live pods.
pub(super) struct Revision<'a> {
    pub(super) facts: &'a ReplicaSet,
    pub(super) pods: Vec<(&'a Pod, Health)>,
}

impl<'a> Revision<'a> {
    pub(super) fn all(
        deployment: &'a Deployment,
        namespace: &'a Index,
        settings: &Settings,
        now: Timestamp,
    ) -> Vec<Self> {
        let revision = |facts: &'a ReplicaSet| {
            let live = namespace.pods.owned_by(&facts.head.uid).filter(|pod| pod.is_live());
            Self {
                facts,
                pods: live.map(|pod| (pod, health(pod, facts, namespace, settings, now))).collect(),
            }
        };
        namespace.replica_sets.owned_by(&deployment.head.uid).map(revision).collect()
    }

    /// What has been done to `deployment`, by its own record and its revisions' copies of that.
    pub(super) fn outcomes(
        deployment: &'a Deployment,
        all: &[Self],
    ) -> impl Iterator<Item = &'a Outcome> {
        let outcomes = all.iter().map(|it| &it.facts.outcome).chain([&deployment.outcome]);
        let head = &deployment.head;
        outcomes.filter_map(Option::as_deref).filter(|it| it.is_about(&head.uid, head.created))
    }

    pub(super) fn has(&self, wanted: &Health) -> bool {
        self.pods.iter().any(|(_, health)| health == wanted)
    }

    pub(super) fn may_recover(&self) -> bool {
        self.pods.iter().any(|(pod, _)| may_recover(pod))
    }

    pub(super) fn failing(&self) -> impl Iterator<Item = &Pod> {
        let failing = self.pods.iter().filter(|(_, health)| matches!(health, Health::Failing(..)));
        failing.map(|(pod, _)| *pod)
    }

    pub(super) fn earliest_failure(&self) -> Option<(Timestamp, &str)> {
        let failures = self.pods.iter().filter_map(|(_, health)| match health {
            Health::Failing(since, cause) => Some((*since, cause.as_str())),
            _ => None,
        });
        failures.min()
    }

    pub(super) fn unclear_since(&self) -> Option<Timestamp> {
        let times = self.pods.iter().filter_map(|(_, health)| match health {
            Health::Unclear(since) => Some(*since),
            _ => None,
        });
        times.min()
    }
}

/// How long a container must run after a restart to have stopped crashing.
pub(super) fn settling_time(settings: &Settings) -> Duration {
    settings.failed_for().min(Duration::from_secs(60))
}

/// Since when `pod` has been Ready without a break. A quick restart may not show in its condition.
pub(super) fn ready_since(pod: &Pod) -> Option<Timestamp> {
    pod.is_ready.then(|| starts(pod).fold(pod.readiness_changed, Timestamp::max))
}

/// When each running container started.
pub(super) fn starts(pod: &Pod) -> impl Iterator<Item = Timestamp> {
    pod.all_containers().filter_map(|container| match container.state {
        State::Running(started) => Some(started),
        _ => None,
    })
}

pub(super) fn restarts(pod: &Pod) -> u32 {
    pod.all_containers().fold(0, |sum, container| sum.saturating_add(container.restarts))
}

/// Whether something in `pod` is running, and nothing is down.
pub(super) fn may_recover(pod: &Pod) -> bool {
    let is_blocked =
        pod.all_containers().any(|container| matches!(container.state, State::Blocked(_)));
    starts(pod).next().is_some()
        && !is_blocked
        && !crashers(pod).any(|container| !container.is_running())
}

/// The containers that have exited although they should not have, whether they run again or not.
fn crashers(pod: &Pod) -> impl Iterator<Item = &Container> {
    let has_succeeded = |init: &Container| {
        init.state == State::Exited && init.exit.is_some_and(|exit| exit.code == 0)
    };
    let inits = pod
        .init_containers
        .iter()
        .filter(move |init| init.is_native_sidecar || !has_succeeded(init));
    inits.chain(&pod.containers).filter(|container| container.exit.is_some())
}

fn health(
    pod: &Pod,
    revision: &ReplicaSet,
    namespace: &Index,
    settings: &Settings,
    now: Timestamp,
) -> Health {
    let Placement::Scheduled(scheduled) = pod.placement else {
        return Health::Starting;
    };
    let is_unsettled = |container: &&Container| match container.state {
        State::Running(started) => now < after(started, settling_time(settings)),
        _ => !pod.is_ready,
    };
    let crasher = crashers(pod)
        .filter(is_unsettled)
        .max_by_key(|container| (!container.is_running(), container.restarts));
    let was_forgiven = revision.healthy.is_some_and(|healthy| pod.head.created <= healthy);
    let counted =
        restarts(pod).saturating_sub(if was_forgiven { revision.old_restarts } else { 0 });
    let excess = counted.saturating_sub(settings.max_restarts());
    if let Some((container, exit)) =
        crasher.filter(|_| excess > 0).and_then(|container| Some((container, container.exit?)))
    {
        // A pod does not say when it passed the limit, but one that is further past did so earlier.
        let since = if excess > 1 { exit.at.min(pod.readiness_changed) } else { exit.at };
        let (name, restarts) = (container.name(), container.restarts);
        let cause = format!(
            "container {name} of pod {} keeps crashing: {exit}, restart count {restarts}",
            pod.head.name
        );
        return Health::Failing(since, cause);
    }
    if pod.is_ready {
        return Health::Serving;
    }
    let exits = pod.all_containers().filter_map(|container| Some(container.exit?.at));
    let since = exits.fold(scheduled, Timestamp::max);
    match pod.obstacle(&pod.containers, namespace.events.about(&pod.head.uid, scheduled)) {
        Some(Obstacle::Known(cause)) => {
            Health::Failing(since, format!("pod {}: {cause}", pod.head.name))
        }
        Some(Obstacle::Unclear) => Health::Unclear(since),
        None if may_recover(pod) && (crasher.is_none() || counted == 0) => Health::Warming,
        None => Health::Starting,
    }
}
