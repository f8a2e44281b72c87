//! What tests wait for in Jobs.

use serde_json::Value;

use crate::{Namespace, Object, eventually, until};

impl Namespace {
    /// The pods of a Job.
    pub fn pods_of(&self, job: &str) -> Vec<Value> {
        self.list("pod", &format!("job-name={job}"))
    }

    /// Waits for a Job's first pod.
    #[track_caller]
    pub fn pod_of(&self, job: &str) -> Value {
        eventually(&format!("a pod of job/{job}"), || self.pods_of(job).into_iter().next())
    }

    /// Waits for a Job to end, which must be as `Complete` or as `Failed`. Returns that condition.
    #[track_caller]
    pub fn wait_for_job(&self, name: &str, result: &str) -> Value {
        let job = self.wait_for("job", name, "to end", |job| {
            job.condition("Complete").or(job.condition("Failed")).is_some()
        });
        match job.condition(result) {
            Some(condition) => condition.clone(),
            None => panic!("job/{name} is not {result}: {:#}", job["status"]),
        }
    }

    /// Waits until the container `main` of a Job's pod has exited, and returns the pod.
    #[track_caller]
    pub fn wait_for_main(&self, job: &str) -> Value {
        let pod = self.pod_of(job);
        self.wait_for("pod", pod.name(), "to report its main's exit", |pod| {
            pod.exit_code("main").is_some()
        })
    }

    /// Waits until no container runs here, and every pod's status says so.
    #[track_caller]
    pub fn wait_until_nothing_runs(&self) {
        self.wait_until_nothing_runs_excusing(|_| false);
    }

    /// The same, where an excused pod need not report an end. Its containers must still not run.
    #[track_caller]
    pub fn wait_until_nothing_runs_excusing(&self, is_excused: impl Fn(&Value) -> bool) {
        until("every pod to report its end", || {
            self.list("pod", "").iter().all(|pod| {
                let containers = pod.items("/status/containerStatuses");
                (matches!(pod.phase(), "Succeeded" | "Failed") || is_excused(pod))
                    && containers.iter().all(|status| status["state"]["running"].is_null())
            })
        });
        until("every container to stop", || self.running_containers().is_empty());
    }
}
