//! Pods that write down how they are drained and stopped, for [`Namespace::journal`].

use serde_json::{Value, json};

use crate::{
    Manifest, Namespace,
    manifest::{container, pod},
};

/// A script that notes `NAME started`, and `NAME stopped` when it gets SIGTERM.
pub fn serving(name: &str) -> String {
    format!(
        "trap 'echo {name} stopped >>/host/journal; exit' TERM
         echo {name} started | tee -a /host/journal; sleep 3600 & wait"
    )
}

/// A hook that takes some seconds and then notes `NAME drained`.
pub fn draining(name: &str, seconds: u32) -> String {
    format!("sleep {seconds}; echo {name} drained >>/host/journal")
}

/// A container that runs [`serving`].
pub fn server(name: &str) -> Value {
    container(name, &serving(name))
}

/// A container whose 3 s hook begins by making its process exit.
pub fn quitting_worker() -> Value {
    let process = "mkfifo /tmp/quit; echo worker started >>/host/journal
                   read -r _ </tmp/quit; echo worker quit >>/host/journal";
    container("worker", process).pre_stop(&format!("echo >/tmp/quit; {}", draining("worker", 3)))
}

impl Namespace {
    /// A long-running pod named `pod` that asks to be drained.
    pub fn draining_pod(
        &self,
        grace_seconds: u32,
        containers: impl IntoIterator<Item = Value>,
    ) -> Value {
        let spec =
            json!({"restartPolicy": "Always", "terminationGracePeriodSeconds": grace_seconds});
        pod("pod", self.pod_spec(containers).with(spec)).annotated("drain", "true")
    }

    /// Waits until each of these containers has noted its start.
    #[track_caller]
    pub fn wait_until_started(&self, containers: &[&str]) {
        for name in containers {
            self.wait_for_journal(&format!("{name} started"));
        }
    }

    /// Deletes the pod named `pod`, waits for it to go, and returns the journal without the starts.
    #[track_caller]
    pub fn drain(&self) -> Vec<String> {
        self.delete("pod", "pod");
        self.wait_gone("pod", "pod");
        self.journal_without_starts()
    }

    /// The journal without the starts, which come in any order.
    pub fn journal_without_starts(&self) -> Vec<String> {
        let mut journal = self.journal();
        journal.retain(|line| !line.ends_with(" started"));
        journal
    }
}
