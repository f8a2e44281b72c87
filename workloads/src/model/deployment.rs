//! Deployments and their revisions.

use jiff::Timestamp;
use lastcall_policy::{
    Config, Settings, Source, check,
    job::has_keeper,
    keys,
    model::{Meta, Replicated},
    outcome::Outcome,
    settings::Cleanup,
};
use serde::de::IgnoredAny;

use super::{
    Facts, Head,
    wire::{DeploymentStatus, Object},
};
use crate::kind::Kind;

/// A Deployment.
#[derive(Clone, Debug)]
pub struct Deployment {
    /// What is kept of every object.
    pub head: Head,
    /// The action of the chart rule that selects it.
    pub rule: Option<Cleanup>,
    /// How many pods it wants.
    pub replicas: i64,
    /// Whether it is paused.
    pub is_paused: bool,
    /// Whether its pod template has `enabled=false`.
    pub has_opted_out_pods: bool,
    /// Whether an owner or a deployment tool would create it again.
    pub has_keeper: bool,
    /// Its current revision. `None` while Kubernetes has yet to see its latest change.
    pub revision: Option<i64>,
    /// Whether someone other than lastcall has set its present `replicas`.
    pub has_chosen_replicas: bool,
    /// What was last done to it.
    pub outcome: Option<Box<Outcome>>,
}

impl Facts for Deployment {
    const KIND: Kind = Kind::Deployment;

    fn read(json: &str, config: &Config) -> serde_json::Result<Self> {
        let Object::<_, DeploymentStatus> { metadata, spec, status } = serde_json::from_str(json)?;
        let deployment = Replicated { metadata, spec };
        let (meta, spec) = (&deployment.metadata, &deployment.spec);
        let problems = check::replicated(&deployment, Source::Deployment, config);
        Ok(Self {
            head: Head::new(meta, Settings::read(meta, Source::Deployment), problems),
            rule: config.deployments.rule_for(&meta.labels).map(|rule| rule.action),
            replicas: spec.replicas.unwrap_or(1),
            is_paused: spec.paused,
            has_opted_out_pods: Settings::read(&spec.template.metadata, Source::Pod)
                .opted_out
                .is_some(),
            has_keeper: has_keeper(meta),
            revision: ReplicaSet::revision_of(meta)
                .filter(|_| status.observed_generation >= meta.generation),
            has_chosen_replicas: (meta.managed_fields.iter())
                .any(|it| it.manager != keys::FIELD_MANAGER && it.owns_replicas()),
            outcome: Outcome::own(meta).map(Box::new),
        })
    }

    fn head(&self) -> &Head {
        &self.head
    }
}

/// A ReplicaSet: one revision of a Deployment.
#[derive(Clone, Debug)]
pub struct ReplicaSet {
    /// What is kept of every object.
    pub head: Head,
    /// Its revision number.
    pub revision: Option<i64>,
    /// The numbers that it had before. Returning to a revision gives it a new one.
    pub former_revisions: Box<[i64]>,
    /// When it was found healthy.
    pub healthy: Option<Timestamp>,
    /// The most restarts that one of its pods had by then.
    pub old_restarts: u32,
    /// When lastcall warned that it will clean up.
    pub failing_since: Option<Timestamp>,
    /// Kubernetes' copy of the Deployment's outcome, which survives a `kubectl replace`.
    pub outcome: Option<Box<Outcome>>,
}

impl ReplicaSet {
    /// The revision number on a Deployment or a ReplicaSet.
    pub fn revision_of(meta: &Meta) -> Option<i64> {
        meta.annotation("deployment.kubernetes.io/revision")?.parse().ok()
    }
}

impl Facts for ReplicaSet {
    const KIND: Kind = Kind::ReplicaSet;

    fn read(json: &str, _: &Config) -> serde_json::Result<Self> {
        let meta = serde_json::from_str::<Object<IgnoredAny, IgnoredAny>>(json)?.metadata;
        // A mark that is older than its ReplicaSet came with a backup of another.
        let moment = |key: &str| {
            let moment = Timestamp::from_second(meta.label(key)?.parse().ok()?).ok();
            moment.filter(|_| moment >= meta.creation_timestamp)
        };
        let history =
            meta.annotation("deployment.kubernetes.io/revision-history").unwrap_or_default();
        Ok(Self {
            head: Head::new(&meta, Settings::default(), Vec::new()),
            revision: Self::revision_of(&meta),
            former_revisions: history.split(',').filter_map(|number| number.parse().ok()).collect(),
            healthy: moment(keys::HEALTHY),
            old_restarts: meta
                .label(keys::OLD_RESTARTS)
                .and_then(|count| count.parse().ok())
                .unwrap_or(0),
            failing_since: moment(keys::FAILING_SINCE),
            outcome: Outcome::of(&meta).map(Box::new),
        })
    }

    fn head(&self) -> &Head {
        &self.head
    }
}
