//! The workload that a console is made from, and what in its namespace selects pods.

use std::{fmt, str::FromStr};

use anyhow::{Context, bail};
use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet, StatefulSet},
    batch::v1::CronJob,
    core::v1::Service,
    policy::v1::PodDisruptionBudget,
};
use kube::{
    Resource, ResourceExt,
    api::{GetParams, ListParams},
    core::Request,
};
use lastcall_policy::problem::{hint, quoted};
use serde_json::Value;

use super::{Cluster, explained, job::Magnet};
use crate::names;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Deployment,
    StatefulSet,
    CronJob,
}

/// `KIND/NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    kind: Kind,
    name: String,
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text.split_once('/').ok_or("write KIND/NAME, such as deployment/web")?;
        let kind = match names::kind(kind) {
            Some("deployment") => Kind::Deployment,
            Some("statefulset") => Kind::StatefulSet,
            Some("cronjob") => Kind::CronJob,
            _ => {
                let hint = hint(kind, ["deployment", "statefulset", "cronjob"]);
                let kind = quoted(kind);
                return Err(format!("{kind} is not deployment, statefulset or cronjob{hint}"));
            }
        };
        let name = names::name(name)?;
        Ok(Self { kind, name })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = format!("{:?}", self.kind).to_lowercase();
        write!(out, "{kind}/{}", self.name)
    }
}

impl Source {
    /// The workload as raw JSON: a typed read would drop the fields that newer clusters have.
    pub(super) async fn fetch(&self, cluster: &Cluster) -> anyhow::Result<Value> {
        let namespace = cluster.namespace();
        let path = match self.kind {
            Kind::Deployment => Deployment::url_path(&(), Some(namespace)),
            Kind::StatefulSet => StatefulSet::url_path(&(), Some(namespace)),
            Kind::CronJob => CronJob::url_path(&(), Some(namespace)),
        };
        let request = Request::new(path).get(&self.name, &GetParams::default())?;
        match cluster.client.request(request).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {
                bail!("there is no {self} in namespace {namespace}; check the name and --namespace")
            }
            read => read.map_err(explained),
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_a_workload_of_a_known_kind() {
        assert_eq!("sts/db".parse::<Source>().unwrap().to_string(), "statefulset/db");
        for text in ["web", "pod/web", "deploy/", "deploy/../secrets/x"] {
            assert!(text.parse::<Source>().is_err(), "{text}");
        }
    }
}
