//! A sidecar with no command has its image replaced, and the kubelet ends the pod.

use lastcall_tests::{
    Manifest, Namespace, Object, concurrently, eventually, json,
    ladder::{main, proxy, work},
    manifest::{container_without_command, cron_job, job, pod},
};

#[test]
fn a_job_completes_only_after_its_sidecars_have_flushed() {
    let alive = json!({"exec": {"command": ["true"]}, "periodSeconds": 1, "timeoutSeconds": 60});
    let probes = json!({"livenessProbe": alive, "readinessProbe": alive, "startupProbe": alive});
    let hook = json!({"lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", "true"]}}}});
    let istio = || proxy("istio-proxy");
    let cases = [
        ("plain", vec![main("true"), istio()]),
        ("no-command", vec![container_without_command("main", &work("true")), istio()]),
        ("several", vec![istio(), proxy("daprd"), main("true")]),
        ("probes", vec![main("true"), istio().with(probes)]),
        ("post-start", vec![istio().with(hook), main("true")]),
    ];
    concurrently(cases, |(name, containers)| {
        let (ns, sidecars) = (Namespace::enabled(name), containers.len() - 1);
        assert_eq!(ns.apply(job("work", ns.pod_spec(containers))), "");
        let pods = ns.completes_honestly("work");
        let flushes = ns.count("istio-proxy flushed") + ns.count("daprd flushed");
        assert_eq!((pods.len(), ns.count("main ran"), flushes), (1, 1, sidecars));
        assert_eq!(pods[0].method("istio-proxy"), "replace");
        assert!(!pods[0]["spec"].to_string().contains("emptyDir"));
        let event = ns.wait_for_event(pods[0].name(), "SidecarsStopped");
        assert!(event.contains("by replacing its image"), "{event}");
    });
}

#[test]
fn so_do_a_bare_pod_an_indexed_job_and_a_cron_job() {
    concurrently(["pod", "indexed", "cron"], |kind| {
        let ns = Namespace::enabled(kind);
        let spec = ns.pod_spec([main("true"), proxy("istio-proxy")]);
        let runs = if kind == "pod" {
            ns.create(&pod("work", spec));
            let pod = ns.wait_for("pod", "work", "to succeed", |pod| pod.phase() == "Succeeded");
            ns.assert_ended_honestly(&pod, &ns.running_containers());
            1
        } else if kind == "indexed" {
            let indexed = json!({"completionMode": "Indexed", "completions": 3, "parallelism": 2});
            ns.create(&job("work", spec).with(json!({"spec": indexed})));
            assert_eq!(ns.completes_honestly("work").len(), 3);
            3
        } else {
            let one_at_a_time = json!({"spec": {"concurrencyPolicy": "Forbid"}});
            ns.create(&cron_job("nightly", spec).with(one_at_a_time));
            let job = eventually("the first run", || ns.list("job", "").pop());
            ns.patch("cronjob", "nightly", &json!({"spec": {"suspend": true}}));
            ns.completes_honestly(job.name()).len()
        };
        assert_eq!((ns.count("main ran"), ns.count("istio-proxy flushed")), (runs, runs));
    });
}

#[test]
fn under_on_failure_the_result_is_the_mains_whatever_the_backoff_limit() {
    let second_time = "[ -e /host/tried ] || { touch /host/tried; exit 1; }";
    let cases = [
        (0, "true", 1, "phase"),
        (1, "true", 1, "phase"),
        (2, second_time, 2, "phase"),
        (6, second_time, 2, "replace"),
    ];
    concurrently(cases, |(limit, script, runs, method)| {
        let ns = Namespace::enabled("on-failure");
        let spec = ns.pod_spec([main(script), proxy("istio-proxy")]);
        let spec = spec.with(json!({"restartPolicy": "OnFailure"}));
        ns.create(&job("work", spec).with(json!({"spec": {"backoffLimit": limit}})));
        ns.wait_for_job("work", "Complete");
        let pod = ns.pod_of("work");
        assert_eq!((ns.count("main ran"), pod.written("outcome").text("/method")), (runs, method));
        assert_eq!(pod.method("istio-proxy"), if limit < 2 { "phase" } else { "replace" });
        let event = ns.wait_for_event(pod.name(), "SidecarsStopped");
        assert_eq!(event.contains("backoffLimit"), method == "phase", "{event}");
    });
}

#[test]
fn a_failure_policy_never_sees_the_sidecars_code() {
    let ns = Namespace::enabled("failure-policy");
    let rule =
        json!({"action": "FailJob", "onExitCodes": {"operator": "In", "values": [137, 143]}});
    let policy = json!({"spec": {"backoffLimit": 2, "podFailurePolicy": {"rules": [rule]}}});
    ns.create(&job("work", ns.pod_spec([main("exit 1"), proxy("istio-proxy")])).with(policy));
    assert_eq!(ns.wait_for_job("work", "Failed")["reason"], "BackoffLimitExceeded");
    assert_eq!((ns.count("main ran"), ns.count("istio-proxy flushed")), (3, 3));
}

#[test]
fn after_a_failure_the_sidecars_log_can_still_be_read() {
    let ns = Namespace::enabled("failure-log");
    let spec = ns.pod_spec([main("exit 3"), proxy("istio-proxy")]);
    ns.create(&job("work", spec).with(json!({"spec": {"backoffLimit": 0}})));
    ns.wait_for_job("work", "Failed");
    assert_eq!(ns.running_containers(), [""; 0]);
    let pod = ns.pod_of("work");
    assert_eq!(pod.exit_code("main"), Some(3));
    assert_eq!(pod.written("outcome")["method"], "deadline");
    ns.wait_for_log(pod.name(), "istio-proxy", "istio-proxy flushed");
}

#[test]
fn a_copy_of_an_ended_pod_gets_its_sidecar_back() {
    let ns = Namespace::enabled("copy");
    ns.create(&pod("first", ns.pod_spec([main("true"), proxy("istio-proxy")])));
    let mut copy = ns.wait_for("pod", "first", "to succeed", |pod| pod.phase() == "Succeeded");
    copy["metadata"] = json!({"name": "second", "annotations": copy["metadata"]["annotations"]});
    ns.create(&copy);
    let copy = ns.wait_for("pod", "second", "to succeed", |pod| pod.phase() == "Succeeded");
    ns.assert_ended_honestly(&copy, &ns.running_containers());
    assert_eq!((ns.count("main ran"), ns.count("istio-proxy flushed")), (2, 2));
}
