//! A restricted namespace, and the people in it.

use serde_json::{Value, json};

use crate::{
    Cmd, Manifest, Namespace,
    manifest::{SERVE, container, deployment, job, pod_spec},
    until,
};

impl Namespace {
    /// One with the template `web`, the console users alice and eve, and the approvers bob and carol.
    /// alice may approve too.
    pub fn restricted(enabled: &str) -> Self {
        let labels =
            json!({"lastcall.dev/enabled": enabled, "lastcall.dev/console-access": "restricted"});
        let ns = Self::with_labels("restricted", labels);
        let app =
            container("app", SERVE).with(json!({"env": [{"name": "TOKEN", "value": "s3cret"}]}));
        let web =
            deployment("web", ns.pod_spec([app]).with(json!({"terminationGracePeriodSeconds": 1})));
        ns.create(&web.labelled("console-template", "true").with(json!({"spec": {"replicas": 0}})));
        ns.kubectl(
            "create rolebinding users --clusterrole lastcall-console-user --user alice --user eve",
        )
        .run();
        ns.kubectl("create rolebinding approvers --clusterrole lastcall-console-approver --user bob --user carol --user alice").run();
        until("the roles to take effect", || ns.console_as("bob", "list").output().code == Some(0));
        until("the restriction to take effect", || {
            let plain = job("plain", pod_spec([container("main", "true")]));
            ns.kubectl("--as alice create --dry-run=server -f -")
                .stdin(plain)
                .output()
                .stderr
                .contains("is not a console")
        });
        ns
    }

    /// `lastcall console ARGUMENTS` here, as this user.
    pub fn console_as(&self, user: &str, arguments: &str) -> Cmd {
        self.lastcall(&format!("--as {user}")).arg("console").args(arguments)
    }

    /// Has alice open a console from `web` that runs a script, and returns its name.
    #[track_caller]
    pub fn alices_console(&self, script: &str) -> String {
        self.console_as("alice", "--from deployment/web --reason why --detach -- sh -c")
            .arg(script)
            .run()
            .trim()
            .to_owned()
    }

    /// Sets the annotation `lastcall.dev/KEY` on `web`.
    pub fn annotate_template(&self, key: &str, value: &str) -> Value {
        self.patch("deployment", "web", &json!({}).annotated(key, value))
    }
}
