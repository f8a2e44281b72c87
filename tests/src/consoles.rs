//! Consoles, and the people who open them.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    Background, Cmd, Manifest, Namespace, Object, cluster, eventually,
    manifest::{SERVE, container, job},
    until,
};

/// Where a Job holds the UID of its one pod.
pub const CLAIM: &str = "/metadata/annotations/lastcall.dev~1console-pod";
/// Where a Job holds who opened it.
pub const USER: &str = "/metadata/annotations/lastcall.dev~1console-user";

/// Whether a pod is still held back from the scheduler.
pub fn is_gated(pod: &Value) -> bool {
    let gate = pod.named("/spec/schedulingGates", "lastcall.dev/console");
    !gate.is_null() && pod["spec"]["nodeName"].is_null()
}

impl Namespace {
    /// A plain Job that writes its name to the journal and then runs until it is stopped.
    pub fn journaling_job(&self, name: &str) -> Value {
        let script = format!("echo {name} >>/host/journal; {SERVE}");
        job(name, self.pod_spec([container("main", &script)]))
    }

    /// The same Job as a console.
    pub fn journaling_console(&self, name: &str) -> Value {
        self.journaling_job(name).labelled("console", "true")
    }

    /// How often the command of such a Job has started.
    pub fn runs(&self, name: &str) -> usize {
        self.journal().iter().filter(|line| *line == name).count()
    }

    /// Waits until a console has failed as aborted and left nothing behind. Returns the cause.
    #[track_caller]
    pub fn wait_for_abort(&self, name: &str) -> String {
        self.wait_for_job(name, "Failed");
        let job = self.wait_for("job", name, "to be marked as aborted", |job| {
            job.written("outcome")["action"] == "console-aborted"
        });
        let cause = job.written("outcome").text("/reason").to_owned();
        let failed = job.condition("Failed").expect("a failed Job stays failed");
        assert_eq!((failed.text("/reason"), failed.text("/message")), ("ConsoleAborted", &*cause));
        until("the abort's Event", || !self.told(name, "ConsoleAborted").is_empty());
        self.wait_until_no_pod_of(name);
        cause
    }

    /// lastcall's own Events about a console. Kubernetes repeats a Job's failure under its reason.
    pub fn told(&self, name: &str, reason: &str) -> Vec<String> {
        (self.events(reason).iter())
            .filter(|e| {
                e["involvedObject"]["name"] == name && e["source"]["component"] == "lastcall"
            })
            .map(|event| event.text("/message").to_owned())
            .collect()
    }

    /// Goes by the pods' names, since they may have lost their labels and their owner.
    #[track_caller]
    pub fn wait_until_no_pod_of(&self, job: &str) {
        let is_its = |pod: &str| pod.rsplit_once('-').is_some_and(|(stem, _)| stem == job);
        until(&format!("every pod of job/{job} to be gone"), || {
            !self.list("pod", "").iter().any(|pod| is_its(pod.name()))
                && !(self.running_containers().iter())
                    .any(|container| container.split('/').next().is_some_and(is_its))
        });
    }

    /// Someone with the rights of `examples/console-role.yaml` here, and no others.
    pub fn console_user(&self) -> User {
        self.apply_example("console-role.yaml");
        let user = self.user_with("alice", "--role lastcall-console");
        until("the role to take effect", || user.console("list").output().code == Some(0));
        user
    }

    /// Someone who is bound here to one role, given as for `kubectl create rolebinding`.
    pub fn user_with(&self, name: &str, role: &str) -> User {
        self.create(&json!({"kind": "ServiceAccount", "metadata": {"name": name}}));
        self.kubectl(&format!("create rolebinding {name} {role}"))
            .arg(format!("--serviceaccount={}:{name}", self.name))
            .run();
        User {
            name: format!("system:serviceaccount:{}:{name}", self.name),
            namespace: self.name.clone(),
            token: self.kubectl(&format!("create token {name}")).run().trim().to_owned(),
            folder: self.host_folder(),
        }
    }
}

/// A person who opens consoles.
pub struct User {
    /// As the API server knows it.
    pub name: String,
    namespace: String,
    token: String,
    folder: PathBuf,
}

impl User {
    /// `lastcall console ARGUMENTS`.
    pub fn console(&self, arguments: &str) -> Cmd {
        self.console_through(cluster::API_SERVER, arguments)
    }

    /// The same, reaching the API server at another address.
    pub fn console_through(&self, address: &str, arguments: &str) -> Cmd {
        crate::lastcall("console --kubeconfig").arg(self.kubeconfig(address)).args(arguments)
    }

    /// `lastcall ARGUMENTS`.
    pub fn lastcall(&self, arguments: &str) -> Cmd {
        crate::lastcall("--kubeconfig").arg(self.kubeconfig(cluster::API_SERVER)).args(arguments)
    }

    fn kubeconfig(&self, address: &str) -> PathBuf {
        let config = json!({
            "current-context": "own",
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own", "namespace": self.namespace}}],
            "users": [{"name": "own", "user": {"token": self.token}}],
            "clusters": [{"name": "own", "cluster": {
                "server": format!("https://{address}"), "tls-server-name": "kubernetes",
                "certificate-authority": cluster::folder().join("pki/ca.crt"),
            }}],
        });
        let file = self.folder.join(format!("config-{}", fastrand::u64(..)));
        fs::write(&file, config.to_string()).expect("write a kubeconfig");
        file
    }
}

impl Background {
    /// Waits until it says which console it opened.
    #[track_caller]
    pub fn console_name(&self) -> String {
        eventually("the console's name", || opened(&self.printed()))
    }
}

/// The name of the console that `lastcall console` says it opened.
pub fn opened(printed: &str) -> Option<String> {
    let (name, _) = printed.split_once("opened ")?.1.split_once(',')?;
    Some(name.to_owned())
}
