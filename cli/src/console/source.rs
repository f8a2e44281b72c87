//! The workload that a console is made from, and what in its namespace selects pods.

use anyhow::Context;
use k8s_openapi::api::{apps::v1::ReplicaSet, core::v1::Service, policy::v1::PodDisruptionBudget};
use kube::{ResourceExt, api::ListParams};
use lastcall_workloads::Kind;
use serde_json::Value;

use super::{Cluster, explained, job::Magnet};
use crate::names::Named;

pub(super) fn parse(text: &str) -> Result<Named, String> {
    Named::parse(text, &[Kind::Deployment, Kind::StatefulSet, Kind::CronJob])
}

pub(super) async fn fetch(source: &Named, cluster: &Cluster) -> anyhow::Result<Value> {
    let namespace = cluster.namespace();
    source.get(&cluster.client).await.map_err(explained)?.with_context(|| {
        format!("there is no {source} in namespace {namespace}; check the name and --namespace")
    })
}

/// Everything in the namespace that would take in a pod by its labels, or `None` for a user who
/// may not know.
pub(super) async fn magnets(cluster: &Cluster) -> anyhow::Result<Option<Vec<Magnet>>> {
    let all = ListParams::default();
    let listed = tokio::try_join!(
        async { cluster.api::<Service>().list(&all).await },
        async { cluster.api::<PodDisruptionBudget>().list(&all).await },
        async { cluster.api::<ReplicaSet>().list(&all).await },
    );
    let (services, budgets, replica_sets) = match listed {
        Err(kube::Error::Api(status)) if status.is_forbidden() => return Ok(None),
        listed => listed.map_err(explained).context("cannot tell which labels are safe")?,
    };
    let services = services.into_iter().filter_map(|service| {
        let name = format!("service/{}", service.name_any());
        Magnet::of_service(name, service.spec?.selector?)
    });
    let budgets = budgets.into_iter().filter_map(|budget| {
        let name = format!("poddisruptionbudget/{}", budget.name_any());
        Magnet::new(name, budget.spec?.selector?)
    });
    let replica_sets = replica_sets.into_iter().filter_map(|set| {
        let name = format!("replicaset/{}", set.name_any());
        Magnet::new(name, set.spec?.selector)
    });
    Ok(Some(services.chain(budgets).chain(replica_sets).collect()))
}
