//! The settings that hold for an object: its own, its owners' and its namespace's.

use lastcall_policy::Settings;

use super::Namespace;
use crate::{
    api::Kind,
    facts::{Deployment, Head, Job, Pod},
};

impl Namespace {
    /// A pod's settings. Its Job's beat its own, which a running workload could have changed.
    ///
    /// `None` while one of its owners has not been seen, since that one might opt out.
    pub fn settings_of_pod(&self, pod: &Pod) -> Option<Settings> {
        let [job, cron_job] = match pod.head.owner(Kind::Job) {
            Some(job) => self.lineage(self.jobs.get(job)?)?,
            None => [None, None],
        };
        Some(self.layered([job, cron_job, Some(&pod.head)]))
    }

    /// The settings of a pod whose Job is gone.
    pub(crate) fn settings_of_orphan(&self, pod: &Pod) -> Settings {
        self.layered([Some(&pod.head)])
    }

    /// A Job's settings. `None` while its CronJob has not been seen.
    pub fn settings_of_job(&self, job: &Job) -> Option<Settings> {
        Some(self.layered(self.lineage(job)?))
    }

    /// A Deployment's settings.
    pub fn settings_of_deployment(&self, deployment: &Deployment) -> Settings {
        self.layered([Some(&deployment.head)])
    }

    fn lineage<'a>(&'a self, job: &'a Job) -> Option<[Option<&'a Head>; 2]> {
        let cron_job = match job.head.owner(Kind::CronJob) {
            Some(uid) => Some(&self.cron_jobs.get(uid)?.head),
            None => None,
        };
        Some([Some(&job.head), cron_job])
    }

    fn layered<const N: usize>(&self, heads: [Option<&Head>; N]) -> Settings {
        let own = heads.into_iter().filter_map(|head| head?.settings.as_deref());
        own.chain([&*self.settings]).fold(Settings::default(), Settings::over)
    }
}
