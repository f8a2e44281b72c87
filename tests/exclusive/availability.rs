//! Admission carries on while the webhook is restarted, upgraded, re-keyed or crowded.

use std::{collections::BTreeSet, io::Write, net::TcpStream, sync::Arc, time::Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use lastcall_tests::{Install, Namespace, Object, Value, api, install, json, kubectl, until};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::traffic::{admit, assert_none_lost};

const SECRET: &str = "/api/v1/namespaces/lastcall/secrets/lastcall-certificate";
const REGISTRATION: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/lastcall";

fn decoded(object: &Value, pointer: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(object.text(pointer)).unwrap()).unwrap()
}

fn current_ca() -> String {
    decoded(&api::get(SECRET).unwrap(), "/data/ca.crt")
}

fn published_cas() -> String {
    decoded(&api::get(REGISTRATION).unwrap(), "/webhooks/0/clientConfig/caBundle")
}

fn webhook_pods() -> BTreeSet<String> {
    let pods = install::pods("webhook");
    pods.iter().map(|pod| pod.name().to_owned()).collect()
}

#[test]
fn no_pod_is_missed_or_refused_during_a_restart_an_upgrade_and_a_rotation() {
    let install = Install::take();
    let ns = Namespace::enabled("steady");
    let replacing_both_replicas = |change: &dyn Fn()| {
        let before = webhook_pods();
        change();
        install.wait_until_settled();
        assert_eq!(webhook_pods().difference(&before).count(), 2);
    };

    assert_none_lost(&ns, "a rolling restart", || {
        replacing_both_replicas(&|| {
            kubectl("-n lastcall rollout restart deployment/lastcall-webhook").run();
        });
    });

    // The shorter lifetime starts a rotation at once, while old and new replicas run side by side.
    let first_ca = current_ca();
    let values = json!({"certificate": {"lifetime": "45s"}, "log": {"format": "text"}});
    assert_none_lost(&ns, "an upgrade", || {
        replacing_both_replicas(&|| install.upgrade(values.clone()));
    });

    let pods = webhook_pods();
    assert_none_lost(&ns, "a rotation", || {
        until("the first CA to be replaced", || current_ca() != first_ca);
        let second_ca = current_ca();
        until("the second CA to be replaced", || current_ca() != second_ca);
        assert!(!published_cas().contains(&first_ca));
        let third_ca = current_ca();
        for pod in install::pods("webhook") {
            until("a replica to serve the new certificate", || {
                connect(&pod, &third_ca).flush().is_ok()
            });
        }
    });
    assert_eq!(webhook_pods(), pods);

    for component in ["webhook", "controller"] {
        let log = install::logs(component);
        let is_text = |line: &str| !line.starts_with('{') && !line.contains('\x1b');
        assert!(log.contains(" INFO ") && log.lines().all(is_text), "{log}");
    }
}

#[test]
fn a_deleted_secret_and_an_overwritten_ca_bundle_are_repaired() {
    let _install = Install::take();
    let ns = Namespace::enabled("repair");

    assert_none_lost(&ns, "the loss of the Secret", || {
        let before = api::get(SECRET).unwrap();
        api::write("DELETE", SECRET, &json!({}));
        until("the Secret to be back", || api::get(SECRET).is_some());
        let after = api::get(SECRET).unwrap();
        assert_ne!(after["metadata"]["uid"], before["metadata"]["uid"]);
        assert_eq!(after.text("/metadata/ownerReferences/0/name"), "lastcall-config");
        assert!(published_cas().contains(&current_ca()));
    });

    let mut overwritten = api::get(REGISTRATION).unwrap()["webhooks"].take();
    for webhook in overwritten.as_array_mut().unwrap() {
        webhook["clientConfig"]["caBundle"] = BASE64_STANDARD.encode("not a CA").into();
    }
    api::write("PATCH", REGISTRATION, &json!({"webhooks": overwritten}));
    let start = Instant::now();
    until("caBundle to be repaired", || {
        published_cas().contains(&current_ca()) && admit(&ns).is_ok()
    });
    println!("caBundle was repaired in {:.1?}", start.elapsed());
}

#[test]
fn idle_and_slow_connections_cannot_starve_admission() {
    /// Of each of three kinds, which together are more than a replica keeps open.
    const EACH: usize = 250;
    let install = Install::take();
    install.scale("webhook", 1);
    let ns = Namespace::enabled("crowded");
    until("the one replica to answer", || admit(&ns).is_ok());
    let (pod, ca) = (install::pods("webhook").remove(0), published_cas());

    assert_none_lost(&ns, "a crowd of connections", || {
        let (mut silent, mut slow) = (Vec::new(), Vec::new());
        for _ in 0..EACH {
            let (idle, mut half_hello) = (tcp(&pod), tcp(&pod));
            half_hello.write_all(&[0x16, 0x03, 0x01]).unwrap();
            silent.extend([idle, half_hello]);
            let mut upload = connect(&pod, &ca);
            let head = "POST /mutate HTTP/1.1\r\nHost: webhook\r\nContent-Length: 1000000\r\n\r\n{";
            upload.write_all(head.as_bytes()).unwrap();
            slow.push(upload);
        }
        until("the webhook to hang up on every slow upload", || {
            slow.retain_mut(|upload| upload.write_all(b" ").and_then(|()| upload.flush()).is_ok());
            slow.is_empty()
        });
    });
    let restarts = |pod: &Value| pod.container_status("webhook")["restartCount"].clone();
    assert_eq!(restarts(&install::pods("webhook")[0]), restarts(&pod));
}

fn tcp(webhook: &Value) -> TcpStream {
    TcpStream::connect((webhook.text("/status/podIP"), 8443)).unwrap()
}

/// A connection to one replica, whose first write fails unless one of `cas` signed its certificate.
fn connect(webhook: &Value, cas: &str) -> StreamOwned<ClientConnection, TcpStream> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(cas.as_bytes()).flatten());
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let name = "lastcall-webhook.lastcall.svc".try_into().unwrap();
    StreamOwned::new(ClientConnection::new(Arc::new(config), name).unwrap(), tcp(webhook))
}
