//! Jobs that never end on stock Kubernetes.

use serde_json::{Value, json};

use crate::{
    Manifest, Namespace, Object,
    manifest::{SERVE, container, container_without_command, job, pod_spec},
};

/// A container that needs the Secret `absent`.
pub fn unstartable(name: &str) -> Value {
    container(name, "true").with(json!({"envFrom": [{"secretRef": {"name": "absent"}}]}))
}

/// A Job whose main needs the Secret `absent`.
pub fn unstartable_job(name: &str) -> Value {
    job(name, pod_spec([unstartable("main")]))
}

/// A Job for which there is no node.
pub fn unschedulable_job(name: &str) -> Value {
    let nowhere = json!({"nodeSelector": {"pool": "absent"}});
    job(name, pod_spec([container("main", "true")]).with(nowhere))
}

/// A Job whose main succeeds at once, beside a sidecar that only the controller can stop.
pub fn job_with_sidecar(name: &str) -> Value {
    let sidecar = container_without_command("istio-proxy", SERVE);
    job(name, pod_spec([sidecar, container("main", "true")]))
}

impl Namespace {
    /// Adds the ResourceQuota `few-pods`, and waits until it is in force.
    pub fn limit_pods(&self, most: u32) {
        self.add_quota("few-pods", json!({"count/pods": most.to_string()}));
    }

    /// Sets the annotation `lastcall.dev/KEY` on a Job that exists.
    #[track_caller]
    pub fn annotate_job(&self, name: &str, key: &str, value: &str) {
        self.patch("job", name, &json!({}).annotated(key, value));
    }

    /// Whether a Job has failed, or has been told to.
    #[track_caller]
    pub fn is_failing(&self, name: &str) -> bool {
        self.get("job", name).expect("the Job exists").is_failing()
    }
}
