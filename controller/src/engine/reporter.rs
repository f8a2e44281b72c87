//! Every action leaves an Event, a log line and a count, and leaves them once.

use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    convert::Infallible,
    hash::Hash,
    time::Duration,
};

use jiff::Timestamp;
use lastcall_policy::Mode;
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use super::{Metrics, Report, report::digest};
use crate::{
    api::{Api, Class, Error, Kind},
    time::{after, backoff},
};

/// Kubernetes keeps an Event for an hour. What is still true after that may be said again.
const MEMORY: Duration = Duration::from_secs(3700);
/// Beyond this many unsent Events, new ones are only logged and counted.
const OUTBOX_SIZE: usize = 1000;

pub(crate) struct Reporter {
    api: Api,
    metrics: Metrics,
    instance: String,
    said: RefCell<HashMap<u64, Instant>>,
    outbox: RefCell<VecDeque<Value>>,
    posted: Notify,
}

impl Reporter {
    pub(super) fn new(api: Api, metrics: Metrics, instance: String) -> Self {
        Self {
            api,
            metrics,
            instance,
            said: RefCell::default(),
            outbox: RefCell::default(),
            posted: Notify::new(),
        }
    }

    /// Reports now. An Event that cannot be stored is tried again later.
    pub(super) async fn report(&self, report: Report, mode: Mode) {
        if self.record(&report, mode) {
            let event = report.event(mode, &self.instance);
            if self.send(&event).await.is_err_and(|error| is_passing(&error)) {
                self.put_off(event);
            }
        }
    }

    /// Reports only if the Event can be stored.
    pub(super) async fn announce(&self, report: Report, mode: Mode) -> Result<(), Error> {
        self.send(&report.event(mode, &self.instance)).await?;
        self.record(&report, mode);
        Ok(())
    }

    /// Reports without waiting for the Event.
    pub(super) fn post(&self, report: &Report, mode: Mode) {
        if self.record(report, mode) {
            self.put_off(report.event(mode, &self.instance));
        }
    }

    /// Sends the Events that were put off.
    pub(super) async fn retry(&self) -> Infallible {
        let mut failures = 0;
        loop {
            let Some(event) = self.outbox.borrow_mut().pop_front() else {
                self.posted.notified().await;
                continue;
            };
            if self.send(&event).await.is_err_and(|error| is_passing(&error)) {
                self.put_off(event);
                sleep(backoff(failures)).await;
                failures = failures.saturating_add(1);
            } else {
                failures = 0;
            }
        }
    }

    /// Whether this is the first mention of something that happened at `at`.
    pub(crate) fn is_news(&self, subject: impl Hash, at: Timestamp) -> bool {
        Timestamp::now() < after(at, MEMORY) && self.remember(digest(subject))
    }

    fn remember(&self, identity: u64) -> bool {
        let mut said = self.said.borrow_mut();
        if said.get(&identity).is_some_and(|at| at.elapsed() < MEMORY) {
            return false;
        }
        if said.len() == said.capacity() {
            said.retain(|_, at| at.elapsed() < MEMORY);
        }
        said.insert(identity, Instant::now());
        true
    }

    /// Logs and counts a report, unless it has been already.
    fn record(&self, report: &Report, mode: Mode) -> bool {
        if !self.remember(report.identity_in(mode)) {
            return false;
        }
        self.metrics.actions(report.action, mode).inc();
        report.log(mode);
        true
    }

    async fn send(&self, event: &Value) -> Result<(), Error> {
        let namespace = event["metadata"]["namespace"].as_str().unwrap_or_default();
        match self.api.create(Kind::Event, namespace, event).await {
            // A namespace that is being deleted takes no new objects.
            Err(error)
                if error.class != Class::Conflict
                    && !error.message.contains("being terminated") =>
            {
                self.metrics.failed("event", &error);
                Err(error)
            }
            _ => Ok(()),
        }
    }

    fn put_off(&self, event: Value) {
        let mut outbox = self.outbox.borrow_mut();
        if outbox.len() < OUTBOX_SIZE {
            outbox.push_back(event);
            self.posted.notify_one();
        }
    }
}

fn is_passing(error: &Error) -> bool {
    error.class == Class::Throttled || error.class.is_ambiguous()
}
