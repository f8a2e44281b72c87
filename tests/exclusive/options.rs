//! The chart's options on a running install. An upgrade is slow, so they are all set at once.

use std::{fs, path::Path, time::Duration};

use lastcall_tests::{
    AuditLog, Cmd, Install, Manifest, Namespace, Object, Value, api, chart, cluster, helm,
    holds_for, install, json, kubectl,
    manifest::{SERVE, container, container_without_command, job, pod_spec},
    until,
};

use crate::traffic::admit_pod;

const MIRRORED: &str = "mirror.example:5000/tools/lastcall:20260101";

#[test]
fn every_option_works_with_a_mounted_certificate() {
    let install = Install::take();
    let (ns, excluded) = (Namespace::enabled("options"), Namespace::enabled("excluded"));
    let pki = tempfile::tempdir().unwrap();
    let ca = make_ca(pki.path());
    issue_certificate(pki.path(), &ns, 2);
    cluster::tag_image("localhost/lastcall:dev", MIRRORED);
    let values = chart::everything().with(json!({
        "excludedNamespaces": [excluded.name],
        "certificate": {"mode": "mounted", "secretName": ns.name, "caBundle": ca},
        "duties": {"jobTimeouts": false, "jobTtl": false, "deployments": false, "consoles": false},
        // The cluster has one node, and no Prometheus operator.
        "webhook": {"replicas": 1, "shutdownDelay": 0},
        "controller": {"replicas": 1},
        "serviceMonitor": {"enabled": false},
        "prometheusRule": {"enabled": false},
    }));

    let mut upgrade = install.upgrade_command(values.clone());
    // As the manual says: Helm 4 must take caBundle from the webhook.
    if !helm("version --short").run().starts_with("v3") {
        upgrade = upgrade.args("--force-conflicts");
    }
    upgrade.run();
    install.wait_until_settled();
    let audit = AuditLog::from_now();
    until("the webhook to answer", || admit_pod(&ns).is_ok());

    assert_placed_as_asked(&values);
    assert_eq!(admit_pod(&excluded), Err("a pod was missed".into()));
    assert_jobs_end(&ns);

    let expiry =
        || install::metric("webhook", "lastcall_certificate_expiry_timestamp_seconds", &[]);
    let (expiry_before, webhook) = (expiry(), install::pods("webhook").remove(0));
    issue_certificate(pki.path(), &ns, 30);
    until("the new certificate to be served", || {
        // The kubelet refreshes a mounted Secret once a minute, or when the pod changes.
        let path = api::path("lastcall", "pod", webhook.name());
        let nudge = json!({"example.com/nudge": fastrand::u32(..).to_string()});
        api::write("PATCH", &path, &json!({"metadata": {"annotations": nudge}}));
        expiry() > expiry_before
    });
    assert_eq!(admit_pod(&ns), Ok(()));
    assert_eq!(install::pods("webhook")[0].container_status("webhook")["restartCount"], 0);
    assert_nothing_was_forbidden(&audit);

    install.upgrade(values.with(json!({"duties": {"sidecars": false}})));
    let audit = AuditLog::from_now();
    ns.create(&job("unaided", with_sidecar(container("vault-agent", SERVE))));
    assert!(!ns.wait_for_main("unaided").has_shim());
    holds_for(Duration::from_secs(5), "the sidecar runs on", || ns.running_containers().len() == 1);
    assert_nothing_was_forbidden(&audit);
}

fn with_sidecar(sidecar: Value) -> Value {
    pod_spec([container("main", "true"), sidecar])
}

fn assert_placed_as_asked(values: &Value) {
    let (pod, asked) = (install::pods("webhook").remove(0), &values["webhook"]);
    let spec = &pod["spec"];
    assert_eq!(spec.text("/containers/0/image"), MIRRORED);
    assert_eq!(spec["imagePullSecrets"], json!([{"name": "mirror"}, {"name": "fallback"}]));
    assert_eq!(pod["status"]["podIP"], pod["status"]["hostIP"]);
    assert_eq!(spec.named("/containers/0/ports", "https")["hostPort"], asked["port"]);
    for field in ["affinity", "priorityClassName"] {
        assert_eq!(spec[field], asked[field]);
    }
    assert!(spec.items("/tolerations").contains(&asked["tolerations"][0]));
    assert_eq!(spec["securityContext"]["runAsUser"], asked["podSecurityContext"]["runAsUser"]);
    assert_eq!(pod["metadata"]["labels"]["team"], "platform");

    // This cluster's network accepts policies without enforcing them.
    let policy = kubectl("-n lastcall get networkpolicy lastcall-webhook -o json").json();
    assert_eq!(policy["spec"]["ingress"][0]["ports"][0]["port"], asked["port"]);
    assert_eq!(policy["spec"]["ingress"][0]["from"], values["networkPolicy"]["webhookFrom"]);
}

/// The chart's catalogue entry ends one Job by the mirrored shim, and one by the controller.
fn assert_jobs_end(ns: &Namespace) {
    let image = json!({"image": "localhost/acme-proxy:1"});
    cluster::tag_image("localhost/busybox:1", image.text("/image"));
    let sidecars = [
        ("shimmed", container("acme", SERVE)),
        ("unshimmed", container_without_command("acme", SERVE)),
    ];
    for (name, sidecar) in sidecars {
        let admitted = ns.create(&job(name, with_sidecar(sidecar.with(image.clone()))));
        // Their duties are off, so the chart's defaults for these do not apply.
        for field in ["activeDeadlineSeconds", "ttlSecondsAfterFinished"] {
            assert_eq!(admitted["spec"][field], Value::Null);
        }
    }
    for name in ["shimmed", "unshimmed"] {
        ns.wait_for_job(name, "Complete");
    }
    ns.wait_until_nothing_runs();
    let spec = &ns.pod_of("shimmed")["spec"];
    assert_eq!(spec.text("/initContainers/0/image"), MIRRORED);
    assert_eq!(spec["imagePullSecrets"], json!([{"name": "mirror"}]));
}

#[track_caller]
fn assert_nothing_was_forbidden(audit: &AuditLog) {
    let mut requests = audit.requests_by(install::SERVICE_ACCOUNTS);
    assert!(!requests.is_empty());
    requests.retain(|request| request["responseStatus"]["code"] == 403);
    assert!(requests.is_empty(), "{requests:#?}");
    for component in ["webhook", "controller"] {
        let log = install::logs(component);
        assert!(!log.to_lowercase().contains("forbidden"), "{log}");
    }
}

fn new_certificate(folder: &Path, name: &str) -> Cmd {
    Cmd::new("openssl")
        .args("req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256")
        .args(&format!("-subj /CN={name} -keyout"))
        .arg(folder.join(format!("{name}.key")))
        .arg("-out")
        .arg(folder.join(format!("{name}.crt")))
}

fn make_ca(folder: &Path) -> String {
    new_certificate(folder, "ca").run();
    fs::read_to_string(folder.join("ca.crt")).unwrap()
}

/// Puts a new certificate into a Secret that is named after `owner`, and goes away with it.
fn issue_certificate(folder: &Path, owner: &Namespace, days: u32) {
    new_certificate(folder, "tls")
        .args(&format!("-days {days} -addext basicConstraints=CA:FALSE"))
        .args("-addext subjectAltName=DNS:lastcall-webhook.lastcall.svc -CA")
        .arg(folder.join("ca.crt"))
        .arg("-CAkey")
        .arg(folder.join("ca.key"))
        .run();
    let files: Value = (["tls.crt", "tls.key"].into_iter())
        .map(|name| (name, fs::read_to_string(folder.join(name)).unwrap()))
        .collect();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": owner.name}, "stringData": files});
    kubectl("-n lastcall apply -f -").stdin(owner.owning(secret)).run();
}
