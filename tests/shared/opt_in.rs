//! lastcall acts where a namespace asks for it, and nowhere else.

use std::time::Duration;

use lastcall_tests::{
    AuditLog, Manifest, Namespace, Object, holds_for, kubectl,
    manifest::{SERVE, container, job, pod_spec},
};

/// Many times what the controller takes to end a stuck pod.
const LONG_ENOUGH: Duration = Duration::from_secs(10);

#[test]
fn a_stuck_job_is_untouched_until_its_namespace_opts_in() {
    let audit = AuditLog::from_now();
    let ns = Namespace::plain("opt-in");
    let containers = [container("main", "true"), container("vault-agent", SERVE)];
    assert_eq!(ns.apply(job("report", pod_spec(containers))), "");
    let pod = ns.wait_for_main("report");

    holds_for(LONG_ENOUGH, "the sidecar runs on", || ns.running_containers().len() == 1);
    let job = ns.get("job", "report").unwrap();
    assert!(job.condition("Complete").is_none());
    for object in [&job, &pod] {
        let admitted = object.to_string();
        for trace in ["lastcall.dev/plan", "lastcall.dev/managed", "lastcall-shim"] {
            assert!(!admitted.contains(trace), "{trace} in {admitted}");
        }
    }
    let writes = audit.writes_in(&ns);
    assert!(writes.is_empty(), "{writes:?}");

    kubectl(&format!("label namespace {} lastcall.dev/enabled=true", ns.name)).run();
    ns.wait_for_job("report", "Complete");
    ns.wait_until_nothing_runs();
    ns.wait_for_event(pod.name(), "SidecarsStopped");
    assert_eq!(ns.pods_of("report").len(), 1);
}

#[test]
fn unknown_containers_and_jobs_that_opt_out_are_never_stopped() {
    let ns = Namespace::enabled("left-alone");
    let beside_main = |name| pod_spec([container("main", "true"), container(name, SERVE)]);
    ns.apply(job("unknown", beside_main("helper")));
    ns.apply(job("opted-out", beside_main("vault-agent")).labelled("enabled", "false"));
    let warning =
        ns.apply(job("misspelt", beside_main("helper")).annotated("main-containers", "mian"));
    assert!(warning.contains("mian") && warning.contains("main"), "{warning}");

    for name in ["unknown", "opted-out", "misspelt"] {
        let pod = ns.wait_for_main(name);
        assert!(!pod.has_shim(), "{name} got the shim");
    }
    holds_for(LONG_ENOUGH, "all three run on", || ns.running_containers().len() == 3);
}
