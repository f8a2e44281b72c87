//! What runs the duties: leader election, watches, a queue and a pool of turns, on one thread.

mod health;
mod home;
mod lease;
mod metrics;
mod mirror;
mod pace;
mod queue;
mod report;
mod reporter;
mod term;
mod turn;
mod watcher;
mod worker;

use kube::Client;
use lastcall_policy::Config;

pub use self::{health::Health, home::Home, metrics::Metrics};
use self::{lease::Lease, term::Term};
pub(crate) use self::{report::Report, turn::Turn};

/// One replica of the controller.
pub struct Controller {
    /// The cluster. It should not retry by itself.
    pub client: Client,
    /// The install's config.
    pub config: Config,
    /// Where it keeps its own objects.
    pub home: Home,
    /// What it counts.
    pub metrics: Metrics,
    /// What its probes read.
    pub health: Health,
}

impl Controller {
    /// Leads whenever it can, until `stop` resolves. It then hands the lead over.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let lease = Lease::new(&self);
        let terms = async {
            loop {
                let taken = lease.acquire().await;
                tracing::info!(identity = self.home.identity, "leading");
                self.metrics.leader.set(1);
                let term = Term::new(&self);
                // The lease is looked at first, so that a process that was frozen stops unheard.
                tokio::select! {
                    biased;
                    () = lease.hold(taken) => {}
                    never = term.run() => match never {},
                }
                tracing::warn!("lost the lease, and stopped all work");
                self.metrics.stand_by();
            }
        };
        tokio::select! {
            () = stop => {}
            () = terms => {}
        }
        lease.release().await;
    }
}
