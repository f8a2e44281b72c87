//! Settings: what labels, annotations and chart defaults say, and which of them wins.
//!
//! A wrong value still wins over the layers below it, and reads as the least destructive choice.
//! Someone who mistypes `start-timeout: 5hh` must not get the namespace's `5m`.

mod read;
pub(crate) mod values;

use std::{collections::BTreeMap, fmt, time::Duration};

use lastcall_shim::Stop;
use serde::Serialize;

pub use self::{
    read::KEYS,
    values::{Cleanup, Strategy},
};
use crate::{
    Problem,
    model::{CronJob, Job},
};

/// Where a setting was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Source {
    /// A pod or a pod template.
    Pod,
    /// A Job or a CronJob's Job template.
    Job,
    /// A CronJob itself.
    CronJob,
    /// A Deployment itself.
    Deployment,
    /// Any other owner of a pod template, such as a StatefulSet.
    Workload,
    /// The namespace.
    Namespace,
    /// The chart's `defaults`.
    Chart,
}

impl Source {
    /// Whether the setting was written for many workloads at once.
    pub fn is_inherited(self) -> bool {
        matches!(self, Self::Namespace | Self::Chart)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Pod => "the pod",
            Self::Job => "the Job",
            Self::CronJob => "the CronJob",
            Self::Deployment => "the Deployment",
            Self::Workload => "the workload",
            Self::Namespace => "the namespace",
            Self::Chart => "the chart",
        })
    }
}

/// A setting that someone wrote.
#[derive(Clone, Debug, PartialEq)]
pub struct Given<T> {
    /// The value, or `None` if it could not be read.
    pub value: Option<T>,
    /// Where it was written.
    pub source: Source,
}

/// A setting as it was typed, for showing where it came from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stated {
    /// The key, without its prefix.
    pub key: String,
    /// The value.
    pub value: String,
    /// Where it was written.
    pub source: Source,
}

/// The settings of one object, or of several layered with [`Settings::over`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Where `enabled=false` was written.
    pub opted_out: Option<Source>,
    /// Everything that was written and not overridden.
    pub stated: Vec<Stated>,
    /// What could not be read.
    pub problems: Vec<Problem>,
    pub(crate) sidecars: Option<Given<Vec<String>>>,
    pub(crate) main_containers: Option<Given<Vec<String>>>,
    pub(crate) strategy: Option<Given<Strategy>>,
    pub(crate) stops: BTreeMap<String, Given<Stop>>,
    pub(crate) stop_delay: Option<Given<Duration>>,
    pub(crate) stop_timeout: Option<Given<Duration>>,
    pub(crate) ttl_after_finished: Option<Given<Option<Duration>>>,
    drain: Option<Given<bool>>,
    start_timeout: Option<Given<Option<Duration>>>,
    schedule_timeout: Option<Given<Option<Duration>>>,
    job_timeout: Option<Given<Option<Duration>>>,
    cleanup: Option<Given<Cleanup>>,
    max_restarts: Option<Given<u32>>,
    failed_for: Option<Given<Duration>>,
}

/// The value that was given, `unset` if none was, or `wrong` if it could not be read.
fn resolve<T: Copy>(setting: &Option<Given<T>>, unset: T, wrong: T) -> T {
    setting.as_ref().map_or(unset, |given| given.value.unwrap_or(wrong))
}

fn is_wrong<T>(setting: &Option<Given<T>>) -> bool {
    setting.as_ref().is_some_and(|given| given.value.is_none())
}

impl Settings {
    /// A Job's own settings: its pod template's, then the Job's.
    pub fn of_job(job: &Job) -> Self {
        Self::read(&job.spec.template.metadata, Source::Pod)
            .over(&Self::read(&job.metadata, Source::Job))
    }

    /// A CronJob's own settings: its pod template's, its Job template's, then the CronJob's.
    pub fn of_cron_job(cron_job: &CronJob) -> Self {
        Self::of_job(&cron_job.spec.job_template)
            .over(&Self::read(&cron_job.metadata, Source::CronJob))
    }

    /// Whether nothing was written.
    pub fn is_empty(&self) -> bool {
        self.stated.is_empty() && self.problems.is_empty()
    }

    /// These settings, with `lower` filling in what they leave unset.
    #[must_use]
    pub fn over(mut self, lower: &Self) -> Self {
        if lower.is_empty() {
            return self;
        }
        macro_rules! inherit {
            ($($field:ident)*) => { $(self.$field = self.$field.or_else(|| lower.$field.clone());)* };
        }
        inherit!(sidecars main_containers strategy stop_delay stop_timeout drain start_timeout
            schedule_timeout job_timeout ttl_after_finished cleanup max_restarts failed_for);
        self.opted_out = self.opted_out.or(lower.opted_out);
        for (name, stop) in &lower.stops {
            self.stops.entry(name.clone()).or_insert_with(|| stop.clone());
        }
        for stated in &lower.stated {
            if self.stated.iter().all(|own| own.key != stated.key) {
                self.stated.push(stated.clone());
            }
        }
        for problem in &lower.problems {
            if !self.problems.contains(problem) {
                self.problems.push(problem.clone());
            }
        }
        self
    }

    /// The containers that `sidecars` names.
    pub fn sidecar_names(&self) -> &[String] {
        let names = self.sidecars.as_ref();
        names.and_then(|given| given.value.as_deref()).unwrap_or(&[])
    }

    /// How sidecars are to be stopped. A wrong value leaves the pod's containers as they are.
    pub fn strategy(&self) -> Strategy {
        resolve(&self.strategy, Strategy::Auto, Strategy::Controller)
    }

    /// How long a sidecar may flush, given its catalogue entry's delay and the pod's grace period.
    pub fn stop_delay(&self, catalogue: Duration, grace: Duration) -> Duration {
        resolve(&self.stop_delay, catalogue, catalogue.max(grace))
    }

    /// The time between a sidecar's stop and SIGKILL.
    pub fn stop_timeout(&self, grace: Duration) -> Duration {
        resolve(&self.stop_timeout, grace, grace)
    }

    /// Whether containers wait for each other to drain.
    pub fn drain(&self) -> bool {
        resolve(&self.drain, false, false)
    }

    /// How long a Job may be held by an image or its configuration.
    pub fn start_timeout(&self) -> Option<Duration> {
        resolve(&self.start_timeout, Some(Duration::from_secs(3600)), None)
    }

    /// How long a Job's pod may fail to be scheduled or created.
    pub fn schedule_timeout(&self) -> Option<Duration> {
        resolve(&self.schedule_timeout, None, None)
    }

    /// The default for `activeDeadlineSeconds`.
    pub fn job_timeout(&self) -> Option<Duration> {
        resolve(&self.job_timeout, None, None)
    }

    /// What to do about a failed Deployment, given the action of the chart rule that selects it.
    pub fn cleanup(&self, rule: Option<Cleanup>) -> Cleanup {
        if is_wrong(&self.max_restarts) || is_wrong(&self.failed_for) {
            return Cleanup::Report;
        }
        resolve(&self.cleanup, rule.unwrap_or(Cleanup::Report), Cleanup::Report)
    }

    /// How many restarts a pod may have before its crashing counts.
    pub fn max_restarts(&self) -> u32 {
        resolve(&self.max_restarts, 5, 5)
    }

    /// How long a revision must fail to have failed, or be Ready to be healthy.
    pub fn failed_for(&self) -> Duration {
        let default = Duration::from_secs(120);
        resolve(&self.failed_for, default, default)
    }
}
