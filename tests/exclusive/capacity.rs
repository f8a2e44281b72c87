//! A pod holds its place on the node for as long as its containers run.

use lastcall_policy::model::quantity;
use lastcall_tests::{
    AWAIT_GO, Install, Manifest, Namespace, Object, api, json,
    ladder::{flushing, main},
    manifest::{container, container_without_command, job, pod_spec},
};

#[test]
fn the_next_job_waits_until_a_slow_sidecar_has_given_its_cpu_back() {
    let _install = Install::take();
    let (ns, neighbour) = (Namespace::enabled("capacity"), Namespace::plain("neighbour"));
    let node = api::get("/api/v1/nodes/node").unwrap();
    let cores = quantity(node.text("/status/allocatable/cpu")).unwrap();
    let most = json!({"resources": {"requests": {"cpu": format!("{:.0}m", cores * 600.0)}}});
    let sidecar = container_without_command("istio-proxy", &flushing("istio-proxy", 6));
    ns.create(&job("first", ns.pod_spec([main(AWAIT_GO).with(most.clone()), sidecar])));
    ns.ready_pod("job-name=first");
    let second = job("second", pod_spec([container("main", "true").with(most)]));
    neighbour.create(&second.with(json!({"spec": {"backoffLimit": 0}})));
    neighbour.wait_for_event(neighbour.pod_of("second").name(), "FailedScheduling");

    ns.touch("go");

    ns.completes_honestly("first");
    neighbour.wait_for_job("second", "Complete");
}
