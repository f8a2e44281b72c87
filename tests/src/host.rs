//! A folder on the node, which a namespace's pods share with the test.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use serde_json::{Value, json};

use crate::{Manifest, Namespace, cluster, manifest, until};

/// A script that returns once the test has called `touch("go")`.
pub const AWAIT_GO: &str = "until [ -e /host/go ]; do sleep 0.3; done";

impl Namespace {
    pub(crate) fn make_host_folder(&self) {
        fs::create_dir(self.host_folder()).expect("create the namespace's host folder");
        fs::write(self.host_folder().join("journal"), "").expect("create the journal");
        for (path, mode) in [("", 0o777), ("journal", 0o666)] {
            fs::set_permissions(self.host_folder().join(path), Permissions::from_mode(mode))
                .expect("open the host folder to every user");
        }
    }

    /// The folder that containers of [`Self::pod_spec`] see as `/host`.
    pub fn host_folder(&self) -> PathBuf {
        cluster::host_folder().join(&self.name)
    }

    /// [`manifest::pod_spec`] with the host folder mounted at `/host` in every container.
    pub fn pod_spec(&self, containers: impl IntoIterator<Item = Value>) -> Value {
        let mount = json!({"volumeMounts": [{"name": "host", "mountPath": "/host"}]});
        manifest::pod_spec(containers.into_iter().map(|container| container.with(mount.clone())))
            .with(json!({"volumes": [{"name": "host", "hostPath": {"path": self.host_folder()}}]}))
    }

    /// The lines that containers have appended to `/host/journal`. Unlike logs, it outlives pods.
    pub fn journal(&self) -> Vec<String> {
        let journal = fs::read_to_string(self.host_folder().join("journal"));
        journal.expect("read the journal").lines().map(String::from).collect()
    }

    /// Waits for a line in the journal.
    #[track_caller]
    pub fn wait_for_journal(&self, line: &str) {
        until(&format!("{line:?} in the journal"), || {
            self.journal().iter().any(|entry| entry == line)
        });
    }

    /// Creates `/host/NAME`, for a container that waits for the test's go-ahead.
    pub fn touch(&self, name: &str) {
        fs::write(self.host_folder().join(name), "").expect("write to the host folder");
    }
}
