//! Either half of lastcall ends a Job while the other is down.

use std::time::Instant;

use lastcall_tests::{
    Install, Namespace, Object, Value, install,
    manifest::{SERVE, container, job, pod_spec},
    until,
};

/// Runs a Job with a sidecar to its end, and returns its one pod.
#[track_caller]
fn complete_a_job(ns: &Namespace) -> Value {
    ns.apply(job(
        "work",
        pod_spec([container("vault-agent", SERVE), container("main", "sleep 1")]),
    ));
    ns.wait_for_job("work", "Complete");
    let completed = Instant::now();
    until("every container to stop", || ns.running_containers().is_empty());
    println!("nothing ran {:.1?} after Complete", completed.elapsed());
    let mut pods = ns.pods_of("work");
    assert_eq!(pods.len(), 1);
    pods.remove(0)
}

#[test]
fn a_shimmed_job_completes_without_the_controller() {
    let install = Install::take();
    install.scale("controller", 0);
    let ns = Namespace::enabled("no-controller");

    assert!(complete_a_job(&ns).has_shim());
}

#[test]
fn the_controller_completes_a_job_that_was_admitted_without_the_webhook() {
    let install = Install::take();
    install.scale("webhook", 0);
    let missed = || install::metric("controller", "lastcall_missed_pods_total", &[]);
    let missed_before = missed();
    let ns = Namespace::enabled("no-webhook");
    until("the controller to watch it", || install::logs("controller").contains(&ns.name));

    let pod = complete_a_job(&ns);

    assert!(!pod.has_shim());
    ns.wait_for_event(pod.name(), "SidecarsStopped");
    until("the missed pod to be counted", || missed() > missed_before);
}
