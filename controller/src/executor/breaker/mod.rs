//! The circuit breaker: when many Deployments fail at once, the cause is rarely in them.
//!
//! Its state is a ConfigMap, so it survives restarts, and deleting that is the reset. An action is
//! counted before it is taken, and taken off again if it has had no effect. So a crash can make the
//! count too high but never too low.

mod state;

use std::{cell::Cell, convert::Infallible, time::Duration};

use kube::Client;
use lastcall_policy::{config, duration};
use lastcall_workloads::{Kind, Target};
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};

pub use self::state::{Entry, State};
use crate::{
    client::{Api, Error, OwnKind, found},
    clock,
    release::Release,
    sinks::Metrics,
};

/// How soon a reset is noticed.
pub(super) const POLL: Duration = Duration::from_secs(5);

/// Reads the breaker in the ConfigMap `name`.
pub async fn read(client: Client, namespace: &str, name: &str) -> Result<State, Error> {
    let stored = found(Api::new(&client).get(Kind::ConfigMap, Some(namespace), name).await)?;
    Ok(State::of(stored.as_ref()))
}

/// The command that resets the breaker in the ConfigMap `name`.
pub fn reset_command(namespace: &str, name: &str) -> String {
    format!("kubectl -n {namespace} delete configmap {name}")
}

pub(super) struct Breaker {
    api: Api,
    release: Release,
    limits: config::Breaker,
    metrics: Metrics,
    /// Whether it was open at the last look.
    was_open: Cell<bool>,
    lock: Mutex<()>,
}

/// The sole right to take one destructive action.
pub(super) struct Permit<'a> {
    breaker: &'a Breaker,
    state: State,
    stored: Option<Value>,
    _lock: MutexGuard<'a, ()>,
}

impl Breaker {
    pub(super) fn new(
        api: Api,
        release: Release,
        limits: config::Breaker,
        metrics: Metrics,
    ) -> Self {
        Self { api, release, limits, metrics, was_open: Cell::new(false), lock: Mutex::new(()) }
    }

    pub(super) fn reset_command(&self) -> String {
        reset_command(&self.release.namespace, &self.release.breaker)
    }

    /// `None` while the breaker is open.
    pub(super) async fn permit(&self) -> Result<Option<Permit<'_>>, Error> {
        if self.was_open.get() {
            return Ok(None);
        }
        Ok(Some(self.load().await?).filter(|permit| !permit.state.open))
    }

    /// Notices a reset.
    pub(super) async fn poll(&self) -> Infallible {
        loop {
            if let Err(error) = self.load().await {
                self.metrics.failed("breaker", &error);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn load(&self) -> Result<Permit<'_>, Error> {
        let (_lock, Release { namespace, breaker, .. }) = (self.lock.lock().await, &self.release);
        let stored = found(self.api.get(Kind::ConfigMap, Some(namespace), breaker).await)?;
        let state = State::of(stored.as_ref());
        self.note(&state);
        Ok(Permit { breaker: self, state, stored, _lock })
    }

    fn note(&self, state: &State) {
        self.was_open.set(state.open);
        self.metrics.breaker_open.set(state.open.into());
    }

    async fn store(&self, stored: Option<Value>, state: &State) -> Result<Value, Error> {
        let Self { api, release, .. } = self;
        release
            .store(api, OwnKind::ConfigMap, &release.breaker, stored, ("data", state.to_data()?))
            .await
    }
}

impl Permit<'_> {
    /// Counts `action` and takes it. Returns what to say if that has opened the breaker.
    pub(super) async fn spend(
        &self,
        target: &Target,
        action: impl Future<Output = Result<(), Error>>,
    ) -> Result<Option<String>, Error> {
        let breaker = self.breaker;
        let deployment = format!("{}/{}", target.namespace, target.name);
        let state = self.state.counting(Entry { at: clock::now(), deployment }, breaker.limits);
        let stored = breaker.store(self.stored.clone(), &state).await?;
        if let Err(error) = action.await {
            if !error.is_in_doubt {
                breaker.store(Some(stored), &self.state).await?;
            }
            return Err(error);
        }
        breaker.note(&state);
        Ok(state.open.then(|| format!(
            "the circuit breaker is open after {} destructive actions within {}, and no Deployment is cleaned up until it is reset: {}",
            state.actions.len(),
            duration::show(breaker.limits.window),
            breaker.reset_command(),
        )))
    }
}
