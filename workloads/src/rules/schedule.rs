//! Reports a CronJob whose runs do not start.

use jiff::Timestamp;
use lastcall_policy::{Mode, config::Duty};

use crate::{
    decision::{Decision, Rule, Trouble},
    index::Index,
    model::CronJob,
};

pub(super) struct Schedule;

impl Rule for Schedule {
    type Subject = CronJob;
    const DUTY: Option<Duty> = None;

    fn decide(cron_job: &CronJob, namespace: &Index, _: Timestamp) -> Decision {
        match (&cron_job.refusal, namespace.mode) {
            (None, _) => Decision::default(),
            (Some(refusal), Some(Mode::Enforce)) => Decision::finding(refusal),
            (Some(refusal), _) => Decision::finding(format!("once lastcall acts here, {refusal}")),
        }
        .troubled(Trouble::RunsRefused, None)
    }
}
