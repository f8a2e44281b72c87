//! CronJobs.

use lastcall_policy::{Config, Settings, Source, check, model};

use super::{Facts, Head};
use crate::kind::Kind;

/// A CronJob.
#[derive(Clone, Debug)]
pub struct CronJob {
    /// What is kept of every object. The settings are those on the CronJob itself.
    pub head: Head,
    /// Whether an unfinished Job keeps its next run from starting.
    pub waits_for_its_job: bool,
    /// Why admission refuses its Jobs.
    pub refusal: Option<Box<str>>,
}

impl Facts for CronJob {
    const KIND: Kind = Kind::CronJob;

    fn read(json: &str, config: &Config) -> serde_json::Result<Self> {
        let cron_job: model::CronJob = serde_json::from_str(json)?;
        let (meta, spec) = (&cron_job.metadata, &cron_job.spec);
        let settings = Settings::read(meta, Source::CronJob);
        Ok(Self {
            head: Head::new(meta, settings, check::cron_job(&cron_job, config)),
            waits_for_its_job: spec.concurrency_policy == "Forbid" && !spec.suspend,
            refusal: check::refusal(&cron_job, config).filter(|_| !spec.suspend).map(Into::into),
        })
    }

    fn head(&self) -> &Head {
        &self.head
    }
}
