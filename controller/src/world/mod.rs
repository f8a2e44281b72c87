//! What is known of a cluster: the facts of each namespace, and how they relate.

mod address;
mod inheritance;
pub(crate) mod live;
mod store;
mod warnings;

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use lastcall_policy::{Config, Mode, Settings, model::Meta};

pub use self::store::Store;
pub(crate) use self::{
    address::{Address, metadata},
    warnings::Warnings,
};
use crate::{
    api::{Kind, Target},
    facts::{CronJob, Deployment, Facts, Head, Job, Pod, ReplicaSet, Uid},
};

/// One namespace, and the facts of the objects in it.
#[derive(Debug, Default)]
pub struct Namespace {
    /// Its name.
    pub name: Arc<str>,
    pub(crate) uid: Uid,
    /// What lastcall does in it, if anything.
    pub mode: Option<Mode>,
    /// Its settings over the chart's.
    pub settings: Arc<Settings>,
    /// Since when it has been watched in this mode, without a break.
    pub since: Timestamp,
    /// Its pods.
    pub pods: Store<Pod>,
    /// Its Jobs.
    pub jobs: Store<Job>,
    /// Its CronJobs.
    pub cron_jobs: Store<CronJob>,
    /// Its ReplicaSets.
    pub replica_sets: Store<ReplicaSet>,
    /// Its Deployments.
    pub deployments: Store<Deployment>,
    /// The kinds that have yet to be listed. Until there are none, nothing is decided.
    pub(crate) awaited: Vec<Kind>,
    /// What only Events say. They are not watched, so this is empty unless they were just read.
    pub(crate) warnings: Warnings,
    /// Consoles that were deleted before their end was recorded.
    pub(crate) deleted_consoles: HashMap<Uid, Job>,
}

impl Namespace {
    pub(crate) fn new(meta: &Meta, config: &Config, since: Timestamp) -> Self {
        Self {
            name: meta.name.as_str().into(),
            uid: meta.uid.as_str().into(),
            mode: config.mode_of(meta),
            settings: Arc::new(config.settings_of(meta)),
            since,
            ..Self::default()
        }
    }

    /// The same namespace with nothing in it.
    pub(crate) fn emptied(&self) -> Self {
        Self {
            name: self.name.clone(),
            uid: self.uid.clone(),
            mode: self.mode,
            settings: self.settings.clone(),
            since: self.since,
            ..Self::default()
        }
    }

    /// Reads an object's JSON into its store.
    pub(crate) fn add<T: Kept>(&mut self, json: &str, config: &Config) -> serde_json::Result<()> {
        T::store(self).insert(T::read(json, config)?);
        Ok(())
    }

    pub(crate) fn head(&self, kind: Kind, uid: &str) -> Option<&Head> {
        match kind {
            Kind::Pod => self.pods.get(uid).map(Facts::head),
            Kind::Job => self.jobs.get(uid).map(Facts::head),
            Kind::CronJob => self.cron_jobs.get(uid).map(Facts::head),
            Kind::ReplicaSet => self.replica_sets.get(uid).map(Facts::head),
            Kind::Deployment => self.deployments.get(uid).map(Facts::head),
            _ => None,
        }
    }

    pub(crate) fn count(&self, kind: Kind) -> usize {
        match kind {
            Kind::Pod => self.pods.iter().len(),
            Kind::Job => self.jobs.iter().len(),
            Kind::CronJob => self.cron_jobs.iter().len(),
            Kind::ReplicaSet => self.replica_sets.iter().len(),
            Kind::Deployment => self.deployments.iter().len(),
            _ => 0,
        }
    }

    /// The known version of an object, to write to or report on.
    pub(crate) fn target<T: Facts>(&self, object: &T) -> Target {
        self.target_with(T::KIND, object.head())
    }

    /// The same for an object, or the namespace itself, that is known by its UID.
    pub(crate) fn target_of(&self, kind: Kind, uid: &str) -> Option<Target> {
        match kind {
            Kind::Namespace => Some(self.itself()),
            _ => Some(self.target_with(kind, self.head(kind, uid)?)),
        }
    }

    /// The namespace, to report on. It is never written to, so it needs no version.
    pub(crate) fn itself(&self) -> Target {
        let (name, uid) = (self.name.to_string(), self.uid.to_string());
        Target { kind: Kind::Namespace, namespace: name.clone(), name, uid, version: String::new() }
    }

    fn target_with(&self, kind: Kind, head: &Head) -> Target {
        Target {
            kind,
            namespace: self.name.to_string(),
            name: head.name.to_string(),
            uid: head.uid.to_string(),
            version: head.version.to_string(),
        }
    }
}

/// A kind of object that a [`Namespace`] has a store for.
pub(crate) trait Kept: Facts {
    fn store(namespace: &mut Namespace) -> &mut Store<Self>;
}

macro_rules! kept {
    ($($facts:ty => $store:ident),*) => {$(
        impl Kept for $facts {
            fn store(namespace: &mut Namespace) -> &mut Store<Self> {
                &mut namespace.$store
            }
        }
    )*};
}
kept!(Pod => pods, Job => jobs, CronJob => cron_jobs, ReplicaSet => replica_sets, Deployment => deployments);
