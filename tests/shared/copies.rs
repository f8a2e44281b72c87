//! An object that is made from `kubectl get -o yaml` of another inherits none of lastcall's state.

use lastcall_tests::{
    Manifest, Namespace, Object, Value,
    consoles::is_gated,
    json,
    manifest::{SERVE, container, deployment, job, pod, pod_spec},
    stuck::job_with_sidecar,
};

/// A Job as a backup tool restores it.
fn copy_of(job: &Value, name: &str) -> Value {
    let mut spec = job["spec"].clone();
    spec["selector"] = Value::Null;
    let labels = spec["template"]["metadata"]["labels"].as_object_mut().unwrap();
    labels.retain(|key, _| key.starts_with("lastcall.dev/"));
    let metadata = json!({"name": name, "annotations": job["metadata"]["annotations"]});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
}

#[test]
fn a_pasted_shim_is_undone_where_admission_sees_it_and_reported_where_it_does_not() {
    let ns = Namespace::enabled("pasted");
    let original =
        pod("original", pod_spec([container("main", "true"), container("daprd", SERVE)]));
    let pasted = ns.dry_run(&original)["spec"].take();

    assert!(ns.apply(deployment("web", pasted.clone())).contains("copied from a pod"));
    ns.create(&job("opted-out", pasted.clone()).labelled("enabled", "false"));
    let unseen = json!({"spec": {"template": json!({}).labelled("enabled", "false")}});
    ns.create(&job("unseen", pasted).with(unseen));

    assert!(!ns.pod_of("opted-out").has_shim());
    assert!(
        !lastcall_tests::eventually("a replica", || ns.list("pod", "app=web").pop()).has_shim()
    );
    assert!(ns.wait_for_event("unseen", "InvalidSetting").contains("can stop containers mid-work"));
    ns.lastcall("explain job/unseen").says(1, &["copied from a pod"]);
}

#[test]
fn a_copy_of_a_console_has_not_run_and_without_the_label_is_an_ordinary_job() {
    let (ns, elsewhere) = (Namespace::enabled("copied"), Namespace::plain("copied"));
    ns.create(&job("original", pod_spec([container("main", "true")])).labelled("console", "true"));
    let original = ns.wait_for("job", "original", "to be recorded", |job| {
        job.written("outcome")["action"] == "console-ended"
    });

    // A Job with no labels at all would be given those of its template.
    let plain = copy_of(&original, "plain").with(json!({"metadata": {"labels": {"team": "a"}}}));
    assert!(ns.apply(plain).contains("a console's scheduling gate"));
    elsewhere.create(&copy_of(&original, "unseen").labelled("console", "true"));

    ns.wait_for_job("plain", "Complete");
    let listed = elsewhere.lastcall("console list").run();
    assert!(listed.contains("Aborted") && is_gated(&elsewhere.pod_of("unseen")), "{listed}");
    elsewhere.change(&json!({}).labelled("enabled", "true"));
    assert!(elsewhere.wait_for_abort("unseen").contains("a copy of another console"));
}

#[test]
fn a_bare_pod_whose_sidecar_was_replaced_can_be_applied_again() {
    let ns = Namespace::enabled("reapplied");
    let manifest = pod("bare", job_with_sidecar("")["spec"]["template"]["spec"].take());
    let apply = || ns.kubectl("apply --server-side -f -").stdin(&manifest).run();
    apply();
    let ended = ns.wait_for("pod", "bare", "to succeed", |pod| pod.phase() == "Succeeded");
    assert_eq!(ended.written("outcome")["method"], "replace");
    ns.wait_for_hand_back("pod", "bare");
    apply();
}
