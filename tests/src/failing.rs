//! Deployments that fail, with limits that a test can wait for.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    Manifest, Namespace, Object, holds_for,
    manifest::{container, deployment, pod_spec},
    until,
};

/// A Deployment that has failed once it has been crashing for 4 s after its first restart.
pub fn impatient(name: &str, pod_spec: Value) -> Value {
    deployment(name, pod_spec).annotated("max-restarts", "0").annotated("failed-for", "4s")
}

/// A container that exits with code 7 and is never Ready.
pub fn crasher() -> Value {
    container("app", "exit 7").with(json!({"readinessProbe": {"tcpSocket": {"port": 1}}}))
}

/// An [`impatient`] Deployment of a [`crasher`].
pub fn crash_loop(name: &str) -> Value {
    impatient(name, pod_spec([crasher()]))
}

impl Namespace {
    /// Gives a Deployment that exists its `cleanup` label.
    #[track_caller]
    pub fn set_cleanup(&self, name: &str, action: &str) {
        self.patch("deployment", name, &json!({}).labelled("cleanup", action));
    }

    /// Waits until a revision of the Deployment is recorded as healthy.
    #[track_caller]
    pub fn wait_until_healthy(&self, name: &str, revisions: usize) {
        until(&format!("{revisions} healthy revisions of {name}"), || {
            self.list("replicaset", &format!("app={name},lastcall.dev/healthy")).len() == revisions
        });
    }

    /// Checks for twice `failed-for` that these Deployments keep their identity and their spec.
    #[track_caller]
    pub fn stay_as_they_are(&self, names: &[&str]) {
        let state = |name: &&str| {
            let deployment = self.get("deployment", name)?;
            Some((deployment.text("/metadata/uid").to_owned(), deployment["spec"].clone()))
        };
        let states = || names.iter().map(state).collect::<Option<Vec<_>>>();
        let before = states().expect("the Deployments exist");
        holds_for(Duration::from_secs(9), "the Deployments stay as they are", || {
            states().as_ref() == Some(&before)
        });
    }
}
