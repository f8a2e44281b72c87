//! One unbroken time as the leader. Nothing carries over to the next.

use std::{cell::RefCell, collections::HashMap, convert::Infallible, sync::Arc};

use futures::{FutureExt, future::select_all};
use lastcall_policy::Config;
use tokio::sync::watch;

use super::{
    Controller, Health, Metrics,
    mirror::{Namespaces, Objects},
    pace::Pace,
    queue::{Queue, Task},
    reporter::Reporter,
    watcher::follow,
    worker,
};
use crate::{
    api::{Api, Kind},
    breaker::Breaker,
    duties::Duty,
    facts::{CronJob, Deployment, Job, Pod, ReplicaSet, Uid},
    world::Namespace,
};

/// All that a term knows.
pub(crate) struct Term<'a> {
    pub(crate) api: Api,
    pub(crate) config: &'a Config,
    pub(crate) metrics: &'a Metrics,
    pub(crate) reporter: Reporter,
    pub(crate) breaker: Breaker,
    /// Paces the ending of long-stuck Jobs, each of which may let a CronJob start at once.
    pub(crate) releases: Pace,
    /// Paces the removal of long-finished Jobs.
    pub(crate) removals: Pace,
    pub(super) health: &'a Health,
    pub(super) queue: Queue,
    /// The namespaces that have opted in. It is never borrowed across an `await`.
    pub(super) world: RefCell<HashMap<Arc<str>, Namespace>>,
    /// Whether namespaces have been listed. It also signals that one has opted in.
    pub(super) enabled: watch::Sender<bool>,
}

impl<'a> Term<'a> {
    pub(super) fn new(
        Controller { client, config, home, metrics, health }: &'a Controller,
    ) -> Self {
        let api = Api(client.clone());
        Self {
            reporter: Reporter::new(api.clone(), metrics.clone(), home.identity.clone()),
            breaker: Breaker::new(
                api.clone(),
                home.clone(),
                config.deployments.breaker,
                metrics.clone(),
            ),
            releases: Pace::new(config.backlog.per_minute),
            removals: Pace::new(config.backlog.per_minute),
            queue: Queue::default(),
            world: RefCell::default(),
            enabled: watch::Sender::new(false),
            api,
            config,
            metrics,
            health,
        }
    }

    pub(super) async fn run(&self) -> Infallible {
        let mut loops = vec![
            worker::run(self).boxed_local(),
            self.reporter.retry().boxed_local(),
            self.releases.run(&self.queue).boxed_local(),
            self.removals.run(&self.queue).boxed_local(),
            follow(self, Namespaces).boxed_local(),
            follow(self, Objects::<Pod>::new()).boxed_local(),
            follow(self, Objects::<Job>::new()).boxed_local(),
            follow(self, Objects::<CronJob>::new()).boxed_local(),
        ];
        if self.config.duties.deployments {
            loops.extend([
                follow(self, Objects::<ReplicaSet>::new()).boxed_local(),
                follow(self, Objects::<Deployment>::new()).boxed_local(),
                self.breaker.poll().boxed_local(),
            ]);
        }
        select_all(loops).await.0
    }

    /// The kinds that [`Self::run`] keeps of each namespace.
    pub(super) fn kinds(&self) -> &'static [Kind] {
        let all = &[Kind::Pod, Kind::Job, Kind::CronJob, Kind::ReplicaSet, Kind::Deployment];
        if self.config.duties.deployments { all } else { &all[..3] }
    }

    /// Gives duties turns in `namespace`, once all of it has been seen.
    pub(super) fn waker<'b>(&'b self, namespace: &Namespace) -> impl Fn(Duty, &Uid) + use<'a, 'b> {
        let (name, is_loaded) = (namespace.name.clone(), namespace.awaited.is_empty());
        move |duty, uid| {
            if is_loaded && duty.is_on(self.config.duties) {
                self.queue.wake(Task { duty, namespace: name.clone(), uid: uid.clone() });
            }
        }
    }
}
