//! What befalls a sidecar does not make finished work run again.

use lastcall_tests::{
    AWAIT_GO, Manifest, Namespace, Object, cluster, concurrently, json,
    ladder::{flushing, main, proxy},
    manifest::{container, job},
    until,
};

#[test]
fn a_wrapped_sidecar_that_fails_its_probe_and_ignores_sigterm_reports_0() {
    let ns = Namespace::enabled("probe-failure");
    let probe = json!({"exec": {"command": ["test", "!", "-e", "/host/sick"]},
        "periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 60});
    let script = "trap '' TERM; touch /host/$HOSTNAME /host/sick; sleep 3600";
    let sidecar = container("vault-agent", script).with(json!({"livenessProbe": probe}));
    let spec = ns.pod_spec([main(AWAIT_GO), sidecar]);
    ns.create(&job("work", spec.with(json!({"terminationGracePeriodSeconds": 5}))));
    let name = ns.pod_of("work").name().to_owned();
    ns.wait_for("pod", &name, "to lose its sidecar", |pod| pod.exit_code("vault-agent").is_some());
    ns.touch("go");
    ns.wait_for_job("work", "Complete");
    assert_eq!(ns.count("main ran"), 1);
    ns.wait_for_log(&name, "vault-agent", "sent SIGKILL");
}

#[test]
fn a_sidecar_whose_whole_container_is_killed_does_not_fail_the_work() {
    concurrently([container("daprd", &flushing("daprd", 0)), proxy("daprd")], |sidecar| {
        let ns = Namespace::enabled("killed");
        ns.create(&job("work", ns.pod_spec([main(AWAIT_GO), sidecar])));
        let pod = ns.ready_pod("job-name=work");
        ns.wait_for_journal("main ran");
        cluster::kill_container(pod.container_status("daprd").text("/containerID"));
        ns.wait_for("pod", pod.name(), "to lose its sidecar", |it| {
            it.exit_code("daprd") == Some(137)
        });
        // The Job is held still, since a correction that comes after it has counted is too late.
        ns.limit_pods(1);
        let ban = ns.forbid("UPDATE", "jobs/status", ns.path("job", "work/status"));
        ns.touch("go");
        ns.wait_until_nothing_runs();
        ns.wait_for("pod", pod.name(), "to be put right", |it| it.phase() == "Succeeded");
        ban.lift();
        ns.wait_for_job("work", "Complete");
        assert_eq!(ns.count("main ran"), 1);
        assert_eq!(ns.pod_of("work").written("outcome")["cause"], "sidecar-failed");
    });
}

#[test]
fn work_that_a_deadline_cut_short_is_not_taken_for_a_success() {
    let ns = Namespace::enabled("cut-short");
    let spec = ns.pod_spec([
        main("trap 'sleep 3; exit 0' TERM; touch /host/set; sleep 3600 & wait"),
        proxy("daprd"),
    ]);
    ns.create(&job("work", spec).with(json!({"spec": {"backoffLimit": 0}})));
    let pod = ns.ready_pod("job-name=work");
    until("the main to set its trap", || ns.host_folder().join("set").exists());
    ns.patch("pod", pod.name(), &json!({"spec": {"activeDeadlineSeconds": 1}}));
    ns.wait_for_job("work", "Failed");
    let pod = ns.pod_of("work");
    assert_eq!((pod.phase(), pod.exit_code("main")), ("Failed", Some(0)));
}

#[test]
fn an_eviction_during_the_stop_delay_repeats_nothing_in_a_job_that_waits_for_its_pods_end() {
    let ns = Namespace::enabled("evicted");
    let spec = ns.pod_spec([main("true"), container("daprd", &flushing("daprd", 1))]);
    let patient = json!({"spec": {"podReplacementPolicy": "Failed"}});
    ns.create(&job("work", spec).with(patient).annotated("stop-delay", "1h"));
    ns.evict(ns.wait_for_main("work").name());
    ns.wait_for_job("work", "Complete");
    assert_eq!(ns.journal_without_starts(), ["main ran", "daprd flushed"]);
}
