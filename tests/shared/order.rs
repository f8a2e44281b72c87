//! `wait-for-sidecars`.

use lastcall_tests::{
    Background, Manifest, Namespace, Object, Value, json,
    manifest::{SERVE, container, container_without_command, job, pod_spec},
    until,
};

/// A sidecar that takes 5 s to listen.
fn slow_proxy() -> Value {
    container_without_command("proxy", "trap exit TERM; sleep 5; httpd -f -p 8080 & wait")
        .with(json!({"readinessProbe": {"tcpSocket": {"port": 8080}}}))
}

fn ordered(job: Value) -> Value {
    job.annotated("sidecars", "proxy").annotated("wait-for-sidecars", "true")
}

#[test]
fn a_main_that_connects_once_succeeds_every_time_and_fails_without_the_setting() {
    let ns = Namespace::enabled("order");
    let spec =
        pod_spec([container_without_command("main", "nc 127.0.0.1 8080 </dev/null"), slow_proxy()]);
    let once = json!({"spec": {"backoffLimit": 0}});
    ns.create(&job("hasty", spec.clone()).with(once.clone()).annotated("sidecars", "proxy"));
    ns.wait_for_job("hasty", "Failed");

    ns.create(
        &ordered(job("patient", spec))
            .with(once)
            .with(json!({"spec": {"completions": 20, "parallelism": 10}})),
    );
    ns.wait_for_job("patient", "Complete");
    let pods = ns.pods_of("patient");
    assert!(
        pods.len() == 20
            && pods.iter().all(|pod| pod.exit_code("main") == Some(0) && !pod.has_shim())
    );
}

#[test]
fn a_sidecar_that_never_becomes_ready_is_named_and_the_work_has_not_run() {
    let ns = Namespace::enabled("order");
    let spec = ns.pod_spec([
        container("main", "echo ran >>/host/journal"),
        slow_proxy().with(container_without_command("proxy", SERVE)),
    ]);
    ns.create(&ordered(job("stuck", spec.with(json!({"terminationGracePeriodSeconds": 3600})))));
    let mut wait = Background::start(ns.lastcall("wait job/stuck"));
    wait.wait_for("the sidecar proxy of pod");
    let cause = "the work waits for the sidecar proxy";
    ns.lastcall("status").says(1, &[cause]);
    ns.lastcall("explain job/stuck").says(0, &[cause]);

    ns.annotate_job("stuck", "start-timeout", "1s");
    assert!(ns.wait_for_job("stuck", "Failed").text("/message").contains(cause));
    until("its pod to be gone", || ns.pods_of("stuck").is_empty());
    assert_eq!((wait.code(), ns.journal()), (Some(125), vec![]));
}

#[test]
fn the_job_is_told_what_to_set_for_an_injected_sidecar() {
    let ns = Namespace::enabled("order");
    let spec =
        pod_spec([container("main", SERVE), container_without_command("istio-proxy", SERVE)]);
    assert!(
        ns.apply(job("meshed", spec).annotated("wait-for-sidecars", "true"))
            .contains("holdApplicationUntilProxyStarts")
    );
    ns.wait_to_be_told("meshed", "InvalidSetting", "holdApplicationUntilProxyStarts");
}
