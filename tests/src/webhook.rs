//! Other people's admission webhooks, as small Python servers.

use std::fs;

use serde_json::{Value, json};

use crate::{
    Cmd, Manifest, Namespace, Object, api,
    manifest::{container, pod, pod_spec},
    until,
};

impl Namespace {
    /// Runs `container` in a pod of the same name, with a certificate in `/tls` and the host folder
    /// in `/host`. Returns a webhook that calls its port 8443 about this namespace, without `rules`.
    pub fn start_webhook(&self, container: Value) -> Value {
        let name = container.text("/name").to_owned();
        let (certificate, key) = self_signed(&format!("{name}.{}.svc", self.name));
        let ca_bundle = Cmd::new("base64").arg("-w0").stdin(&certificate).run();
        let metadata = json!({"name": name, "labels": {"app": name}});
        let mounts = json!({"volumeMounts": [
            {"name": "tls", "mountPath": "/tls"}, {"name": "host", "mountPath": "/host"},
        ]});

        self.create(&json!({
            "kind": "Secret", "metadata": metadata,
            "stringData": {"tls.crt": certificate, "tls.key": key},
        }));
        self.create(&json!({"kind": "Service", "metadata": metadata, "spec": {
            "selector": metadata["labels"], "ports": [{"port": 8443}],
        }}));
        self.create(&json!({"kind": "Pod", "metadata": metadata, "spec": {
            "containers": [container.with(mounts)],
            "volumes": [
                {"name": "tls", "secret": {"secretName": name}},
                {"name": "host", "hostPath": {"path": self.host_folder()}},
            ],
        }}));
        self.ready_pod(&format!("app={name}"));

        self.webhook(&name).with(json!({"clientConfig": {"caBundle": ca_bundle}}))
    }

    /// Starts a webhook that applies a JSON Patch to the namespace's new pods. Webhooks are called
    /// in the order of their names, so `ahead` comes before `lastcall` and `next` after it.
    pub fn start_patcher(&self, name: &str, patch: &Value) {
        let webhook = self.start_webhook(json!({
            "name": "injector", "image": "localhost/injector:1",
            "env": [{"name": "PATCH", "value": patch.to_string()}],
        }));
        let webhook = webhook.with(rules("CREATE", "", &["pods"]));
        self.register("Mutating", &format!("{name}-{}", self.name), webhook);
    }

    /// The same for one that adds `sidecar`, once it does.
    pub fn start_injector(&self, name: &str, sidecar: &Value) {
        self.start_patcher(
            name,
            &json!([{"op": "add", "path": "/spec/containers/-", "value": sidecar}]),
        );
        let probe =
            pod("probe", pod_spec([container("main", "true")])).labelled("enabled", "false");
        until("the injector to inject", || {
            self.try_dry_run(&probe)
                .is_some_and(|(code, body)| code == 201 && body.contains(sidecar.text("/name")))
        });
    }

    /// Registers a webhook under `name`, as `Mutating` or `Validating`, until the namespace goes.
    #[track_caller]
    pub fn register(&self, kind: &str, name: &str, webhook: Value) {
        let registration = json!({"metadata": {"name": name}, "webhooks": [webhook]});
        api::write("POST", &registrations(kind), &self.owning(registration));
    }

    /// Makes every such operation on a resource of this namespace fail, such as `jobs/status`, by
    /// way of a webhook that has no server. `object` is the path of one to try it on.
    #[track_caller]
    pub fn forbid(&self, operation: &'static str, resource: &str, object: String) -> Ban<'_> {
        let webhook = self.webhook("absent").with(rules(operation, "*", &[resource]));
        self.register("Validating", &self.name, webhook);
        let ban = Ban { namespace: self, operation, object };
        until(&format!("{operation} to fail"), || ban.try_it() == Some(500));
        ban
    }

    fn webhook(&self, service: &str) -> Value {
        json!({
            "name": format!("{service}.example.com"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": self.name, "name": service, "port": 8443}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}},
        })
    }
}

/// An operation that [`Namespace::forbid`] has made fail.
#[must_use = "a namespace cannot be emptied under a ban"]
pub struct Ban<'a> {
    namespace: &'a Namespace,
    operation: &'static str,
    object: String,
}

impl Ban<'_> {
    /// Lets the operation work again.
    #[track_caller]
    pub fn lift(self) {
        let path = format!("{}/{}", registrations("Validating"), self.namespace.name);
        api::write("DELETE", &path, &json!({}));
        until(&format!("{} to work", self.operation), || {
            self.try_it().is_some_and(|code| code < 500)
        });
    }

    fn try_it(&self) -> Option<u16> {
        let path = format!("{}?dryRun=All", self.object);
        let change = json!({"metadata": {"labels": {"tried": "true"}}});
        let reply = match self.operation {
            "UPDATE" => api::request("PATCH", &path, Some(&change)),
            method => api::request(method, &path, None),
        };
        reply.ok().map(|(code, _)| code)
    }
}

/// The `rules` of a webhook that is called for one operation on some resources of one API group.
pub fn rules(operation: &str, group: &str, resources: &[&str]) -> Value {
    json!({"rules": [{
        "operations": [operation], "apiGroups": [group], "apiVersions": ["v1"], "resources": resources,
    }]})
}

fn registrations(kind: &str) -> String {
    format!("/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations", kind.to_lowercase())
}

/// A certificate and its key, as PEM.
fn self_signed(host: &str) -> (String, String) {
    let folder = tempfile::tempdir().expect("create a temporary folder");
    let (certificate, key) = (folder.path().join("crt"), folder.path().join("key"));
    Cmd::new("openssl")
        .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=webhook")
        .args(&format!("-addext subjectAltName=DNS:{host}"))
        .arg("-out")
        .arg(&certificate)
        .arg("-keyout")
        .arg(&key)
        .run();
    let read = |file| fs::read_to_string(file).expect("read what openssl wrote");
    (read(certificate), read(key))
}
