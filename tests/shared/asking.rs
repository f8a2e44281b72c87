//! A sidecar that the catalogue knows to exit 0 is asked to, by a shim that waits beside it.

use lastcall_tests::{
    Manifest, Namespace, Object, cluster, concurrently, json,
    ladder::{exporter, flushing, main, proxy},
    manifest::{BUSYBOX, container, container_without_command, job, pod, pod_spec},
};

#[test]
fn a_sidecar_is_asked_whatever_its_main_and_keeps_its_log() {
    let cases = [
        ("Never", container("main", "true")),
        ("Never", container_without_command("main", "true")),
        ("OnFailure", container("main", "true")),
    ];
    concurrently(cases, |(restart, main)| {
        let ns = Namespace::enabled("ask");
        let spec = pod_spec([main, exporter()]).with(json!({"restartPolicy": restart}));
        ns.create(&job("work", spec).with(json!({"spec": {"backoffLimit": 0}})));
        let pod = ns.completes_honestly("work").remove(0);
        assert_eq!(pod.method("metrics"), "ask");
        assert_eq!(pod.container_status("metrics")["restartCount"], 0);
        ns.wait_for_log(pod.name(), "metrics", "quitting on POST /quitquitquit");
    });
}

#[test]
fn where_replacing_is_unsafe_a_sidecar_is_signalled_after_its_own_hooks() {
    let ns = Namespace::enabled("ask-signal");
    cluster::tag_image(BUSYBOX, "localhost/fluent-bit:1");
    let hook = json!({"exec": {"command": ["sh", "-c", "echo post start >>/host/journal"]}});
    let shipper = container_without_command("logs", &flushing("logs", 2).replace("143", "0"))
        .with(json!({"image": "localhost/fluent-bit:1", "lifecycle": {"postStart": hook}}))
        .pre_stop("echo pre stop >>/host/journal");
    let spec = ns.pod_spec([shipper, main("true")]).with(json!({"restartPolicy": "OnFailure"}));
    ns.create(&job("work", spec).with(json!({"spec": {"backoffLimit": 0}})));
    let pod = ns.completes_honestly("work").remove(0);
    assert_eq!(ns.journal_without_starts(), ["post start", "main ran", "pre stop", "logs flushed"]);
    ns.wait_for_log(pod.name(), "logs", "stopping logs with SIGTERM");
}

#[test]
fn a_sidecar_on_which_asking_has_no_effect_is_replaced() {
    let ns = Namespace::enabled("ask-in-vain");
    let spec = ns.pod_spec([main("true"), proxy("locust-metrics-exporter")]);
    ns.create(&job("work", spec).annotated("stop-timeout", "2s"));
    let pod = ns.completes_honestly("work").remove(0);
    assert_eq!(pod.method("locust-metrics-exporter"), "ask");
    assert_eq!(pod.written("outcome")["method"], "replace");
    assert_eq!(ns.journal_without_starts(), ["main ran", "locust-metrics-exporter flushed"]);
}

#[test]
fn a_bare_pod_whose_sidecar_is_asked_or_made_native_can_be_applied_twice() {
    let cases = ["auto", "native"].map(|it| [(it, "apply"), (it, "apply --server-side")]);
    concurrently(cases.concat(), |(strategy, apply)| {
        let ns = Namespace::enabled("ask-twice");
        let hook = json!({"lifecycle": {"postStart": {"httpGet": {"port": 9646}}}});
        let spec = pod_spec([container("main", "true"), exporter().with(hook)]);
        let pod = pod("pod", spec.with(json!({"nodeSelector": {"never": "scheduled"}})));
        let pod = pod.annotated("strategy", strategy);
        let apply = || {
            assert_eq!(ns.kubectl(&format!("{apply} -f -")).stdin(&pod).warnings(), "");
            ns.get("pod", "pod").unwrap()["spec"].take()
        };
        assert_eq!(apply(), apply());
    });
}
