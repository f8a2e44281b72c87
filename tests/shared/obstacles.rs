//! What keeps a Job Pending although its images and its configuration are in order.

use lastcall_tests::{
    Manifest, Namespace, Object, concurrently, json,
    manifest::{SERVE, container, job, pod_spec},
    until,
};

fn hanging(name: &str) -> lastcall_tests::Value {
    let hook = json!({"lifecycle": {"postStart": {"exec": {"command": ["sleep", "90"]}}}});
    container(name, SERVE).with(hook)
}

#[test]
fn a_crashing_native_sidecar_and_a_hanging_hook_are_obstacles() {
    let native = |it: lastcall_tests::Value| {
        let inits = json!({"initContainers": [it.with(json!({"restartPolicy": "Always"}))]});
        pod_spec([container("main", "true")]).with(inits)
    };
    let never_up = json!({"startupProbe": {"tcpSocket": {"port": 1}}});
    let cases = [
        (native(container("proxy", "exit 3").with(never_up)), "proxy keeps crashing: exit code 3"),
        (native(hanging("proxy")), "the postStart hook of proxy has not returned"),
        (pod_spec([hanging("daprd"), container("main", "true")]), "hook of daprd has not returned"),
        (pod_spec([hanging("main")]), "the postStart hook of main has not returned"),
    ];
    concurrently(cases, |(spec, cause)| {
        let ns = Namespace::enabled("obstacle");
        ns.create(&job("stuck", spec));
        until("status to name the cause", || ns.lastcall("status").output().stdout.contains(cause));
        if cause.contains("of main") {
            ns.lastcall("status").says(1, &["the work may be running"]);
        }
        ns.annotate_job("stuck", "start-timeout", "1s");
        assert!(ns.wait_for_event("stuck", "StartTimeout").contains(cause));
        ns.lastcall("explain job/stuck").says(0, &["it has failed with StartTimeout"]);
        assert_eq!(ns.lastcall("status -o json").report()["acted"][0]["action"], "start-timeout");
    });
}

#[test]
fn a_job_whose_work_has_run_is_not_told_that_none_started() {
    let ns = Namespace::enabled("second-pod");
    ns.create(&json!({"kind": "ConfigMap", "metadata": {"name": "settings"}}));
    let main =
        container("main", SERVE).with(json!({"envFrom": [{"configMapRef": {"name": "settings"}}]}));
    ns.create(&job("twice", pod_spec([main])));
    let first = ns.ready_pod("job-name=twice");
    ns.delete("configmap", "settings");
    ns.delete("pod", first.name());
    ns.annotate_job("twice", "start-timeout", "1s");

    let failed = ns.wait_for_job("twice", "Failed");
    assert!(failed.text("/message").starts_with("its latest pod did not start"), "{failed}");
}
