//! Where the cluster will not have a sidecar's image replaced, the pod's phase is written.

use lastcall_tests::{
    AWAIT_GO, Manifest, Namespace, Object, api, concurrently, install, json,
    ladder::{main, proxy},
    manifest::{BUSYBOX, job},
    until,
    webhook::rules,
};

#[test]
fn a_job_gets_its_result_when_the_update_is_refused_fails_or_is_rewritten() {
    concurrently(["refused", "fails", "rewritten"], |trouble| {
        let ns = Namespace::enabled(trouble);
        ns.create(&job("code-403", ns.pod_spec([main(AWAIT_GO), proxy("istio-proxy")])));
        let pod = ns.ready_pod("job-name=code-403");
        let path = ns.path("pod", pod.name());
        let ban = (trouble == "fails").then(|| ns.forbid("UPDATE", "pods", path.clone()));
        if ban.is_none() {
            let (kind, script) = match trouble {
                "refused" => ("Validating", include_str!("refuser.py")),
                _ => ("Mutating", include_str!("rewriter.py")),
            };
            let server = json!({"name": "policy", "image": "localhost/injector:1", "command": ["python3", "-c", script]});
            let webhook = ns.start_webhook(server).with(rules("UPDATE", "", &["pods"]));
            let not_a_finalizer =
                json!([{"name": "spec", "expression": "object.spec != oldObject.spec"}]);
            let webhook =
                webhook.with(json!({"timeoutSeconds": 30, "matchConditions": not_a_finalizer}));
            ns.register(kind, &ns.name, webhook);
            let mut change = json!({"spec": {"containers": pod["spec"]["containers"]}});
            change["spec"]["containers"][1]["image"] = "localhost/other:1".into();
            until("the policy to act", || {
                let reply = api::request("PATCH", &format!("{path}?dryRun=All"), Some(&change));
                reply.is_ok_and(|(code, body)| code == 403 || body.contains("mirrored"))
            });
        }

        ns.touch("go");

        let event = ns.wait_for_event(pod.name(), "SidecarsStopped");
        ban.into_iter().for_each(|ban| ban.lift());
        assert!(event.contains("phase, since the cluster refused or rewrote"), "{event}");
        ns.wait_for_job("code-403", "Complete");
        assert_eq!(ns.count("main ran"), 1);
        assert_eq!(ns.pod_of("code-403").text("/spec/containers/1/image"), BUSYBOX);
    });
    assert!(install::metric("controller", "lastcall_phase_writes_total", &["refused"]) >= 3.0);
}
