//! After an outage, Kubernetes' garbage collector can miss the pod of a deleted Job.

use lastcall_tests::{Manifest, Namespace, Object, stuck::job_with_sidecar};

#[test]
fn the_sidecars_of_a_pod_that_outlives_its_job_are_stopped() {
    let ns = Namespace::enabled("left-behind");
    ns.create(&job_with_sidecar("work").annotated("stop-delay", "1h"));
    let pod = ns.wait_for_main("work");
    let ban = ns.forbid("DELETE", "pods", ns.path("pod", pod.name()));

    ns.delete("job", "work");

    ns.wait_for_event(pod.name(), "SidecarsStopped");
    ns.wait_until_nothing_runs();
    assert_eq!(ns.get("pod", pod.name()).unwrap().phase(), "Succeeded");
    ban.lift();
}
