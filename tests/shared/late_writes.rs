//! The kubelet's own status writes can land after the controller's, and undo them.

use lastcall_tests::{
    AWAIT_GO, Manifest, Namespace, Object, Value, json,
    manifest::{SERVE, container, container_without_command, job},
    until,
};

#[test]
fn finished_work_does_not_run_again_when_its_pods_phase_is_overwritten() {
    let ns = Namespace::enabled("overwritten");
    let main = container("main", &format!("echo ran >>/host/journal; {AWAIT_GO}"));
    let spec = ns.pod_spec([container_without_command("istio-proxy", SERVE), main]);
    ns.create(&job("work", spec).annotated("strategy", "controller"));
    let pod = ns.ready_pod("job-name=work");
    // These keep the Job from replacing the pod and from counting it, which takes it a second.
    ns.limit_pods(1);
    let ban = ns.forbid("UPDATE", "jobs/status", ns.path("job", "work/status"));
    ns.touch("go");
    ns.wait_until_nothing_runs();
    let attempt = |pod: &Value| pod.written("outcome")["attempt"].as_u64();

    // The kubelet may yet write its own copy of the phase first, which leaves lastcall nothing to do.
    until("lastcall to be the one that puts the phase right", || {
        let failed = json!({"status": {"phase": "Failed"}});
        let overwritten = ns.patch("pod", &format!("{}/status", pod.name()), &failed);
        let restored =
            ns.wait_for("pod", pod.name(), "to succeed again", |pod| pod.phase() == "Succeeded");
        attempt(&restored) > attempt(&overwritten)
    });
    ban.lift();
    ns.wait_for_job("work", "Complete");
    assert_eq!(ns.journal(), ["ran"]);
}
