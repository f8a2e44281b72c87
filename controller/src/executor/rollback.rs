//! The change that `kubectl rollout undo` makes.

use lastcall_policy::{keys, model::Map, outcome::Outcome};
use lastcall_workloads::model::ReplicaSet;
use serde_json::{Value, json};

use super::fresh::Fresh;
use crate::client::{Class, Error, meta_of};

/// These describe the Deployment as it is now. All other annotations go back with the template.
const KEPT: [&str; 6] = [
    "deployment.kubernetes.io/desired-replicas",
    "deployment.kubernetes.io/max-replicas",
    "deployment.kubernetes.io/revision",
    "deployment.kubernetes.io/revision-history",
    "deprecated.deployment.rollback.to",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// The fields that return a Deployment to `revision`.
pub(super) fn fields(
    Fresh { object, replica_sets, .. }: &Fresh,
    revision: i64,
    outcome: &Outcome,
) -> Result<[(&'static str, Value); 2], Error> {
    let own = meta_of(object)?;
    let (earlier, meta) = (replica_sets.iter())
        .filter_map(|object| Some((object, meta_of(object).ok()?)))
        .filter(|(_, meta)| meta.controller().is_some_and(|owner| owner.uid == own.uid))
        .find(|(_, meta)| ReplicaSet::revision_of(meta) == Some(revision))
        .ok_or_else(|| Error::new(Class::Conflict, "the healthy revision is gone"))?;
    let mut template = earlier["spec"]["template"].clone();
    if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels") {
        labels.remove("pod-template-hash");
    }
    let is_kept = |(key, _): &(String, String)| KEPT.contains(&key.as_str());
    let annotations: Map = (own.annotations.into_iter().filter(is_kept))
        .chain(meta.annotations.into_iter().filter(|entry| !is_kept(entry)))
        .chain([(keys::OUTCOME.to_owned(), outcome.to_json())])
        .collect();
    Ok([("/spec/template", template), ("/metadata/annotations", json!(annotations))])
}
