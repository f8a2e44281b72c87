//! The circuit breaker: when many Deployments fail at once, the cause is rarely in them.
//!
//! Its state is a ConfigMap, so it survives restarts, and deleting that is the reset. An action is
//! counted before it is taken, so a crash can make the count too high but never too low.

mod state;

use std::{convert::Infallible, time::Duration};

use jiff::Timestamp;
use kube::Client;
use lastcall_policy::{config, duration};
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};

pub use self::state::{Entry, State};
use crate::{
    Home, Metrics,
    api::{Api, Error, Kind, Target, unless_gone},
};

/// How soon a reset is noticed.
pub(crate) const POLL: Duration = Duration::from_secs(5);

/// Reads the breaker in the ConfigMap `name`.
pub async fn read(client: Client, namespace: &str, name: &str) -> Result<State, Error> {
    let stored = unless_gone(Api(client).get(Kind::ConfigMap, Some(namespace), name).await)?;
    Ok(State::of(stored.as_ref()))
}

/// The command that resets the breaker in the ConfigMap `name`.
pub fn reset_command(namespace: &str, name: &str) -> String {
    format!("kubectl -n {namespace} delete configmap {name}")
}

/// What the breaker said to an action.
pub(crate) enum Permission {
    Refused,
    Granted,
    /// Granted, and now it is open, as this message says.
    Last(String),
}

pub(crate) struct Breaker {
    api: Api,
    home: Home,
    limits: config::Breaker,
    metrics: Metrics,
    turn: Mutex<()>,
}

/// The sole right to take a destructive action.
pub(crate) struct Locked<'a> {
    breaker: &'a Breaker,
    _turn: MutexGuard<'a, ()>,
}

impl Breaker {
    pub(crate) fn new(api: Api, home: Home, limits: config::Breaker, metrics: Metrics) -> Self {
        Self { api, home, limits, metrics, turn: Mutex::new(()) }
    }

    /// Whether it was open at the last look.
    pub(crate) fn was_open(&self) -> bool {
        self.metrics.breaker_open.get() > 0
    }

    pub(crate) fn reset_command(&self) -> String {
        reset_command(&self.home.namespace, &self.home.breaker)
    }

    pub(crate) async fn lock(&self) -> Locked<'_> {
        Locked { breaker: self, _turn: self.turn.lock().await }
    }

    /// Keeps the metric, and with it [`Self::was_open`], up to date.
    pub(crate) async fn poll(&self) -> Infallible {
        loop {
            if let Err(error) = self.lock().await.load().await {
                self.metrics.failed("breaker", &error);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Locked<'_> {
    /// Counts `action` and takes it, unless the breaker is open.
    pub(crate) async fn spend(
        &self,
        target: &Target,
        action: impl Future<Output = Result<(), Error>>,
    ) -> Result<Permission, Error> {
        let Breaker { limits, metrics, .. } = self.breaker;
        let (before, stored) = self.load().await?;
        if before.open {
            return Ok(Permission::Refused);
        }
        let entry = Entry {
            at: Timestamp::now(),
            deployment: format!("{}/{}", target.namespace, target.name),
        };
        let state = before.counting(entry, *limits);
        let stored = self.store(stored, &state).await?;
        if let Err(error) = action.await {
            if !error.class.is_ambiguous() {
                self.store(Some(stored), &before).await?;
            }
            return Err(error);
        }
        if !state.open {
            return Ok(Permission::Granted);
        }
        metrics.breaker_open.set(1);
        Ok(Permission::Last(format!(
            "the circuit breaker is open after {} destructive actions within {}, and no Deployment is cleaned up until it is reset: {}",
            state.actions.len(),
            duration::show(limits.window),
            self.breaker.reset_command(),
        )))
    }

    async fn load(&self) -> Result<(State, Option<Value>), Error> {
        let Breaker { api, home, metrics, .. } = self.breaker;
        let stored =
            unless_gone(api.get(Kind::ConfigMap, Some(&home.namespace), &home.breaker).await)?;
        let state = State::of(stored.as_ref());
        metrics.breaker_open.set(state.open.into());
        Ok((state, stored))
    }

    async fn store(&self, stored: Option<Value>, state: &State) -> Result<Value, Error> {
        let Breaker { api, home, .. } = self.breaker;
        home.store(api, Kind::ConfigMap, &home.breaker, stored, ("data", state.to_data()?)).await
    }
}
