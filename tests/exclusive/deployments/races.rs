//! A Deployment that changes, or is replaced, between the decision and the write.

use lastcall_tests::{
    AuditLog, Manifest, Namespace, concurrently, failing::crash_loop, json, until, webhook::rules,
};

/// The save comes after the decision and before the delete, so holding it opens the gap.
fn hold_saves(ns: &Namespace) {
    let command = json!(["python3", "-c", include_str!("holder.py")]);
    let webhook = ns.start_webhook(
        json!({"name": "holder", "image": "localhost/injector:1", "command": command}),
    );
    let webhook = webhook.with(rules("CREATE", "apps", &["controllerrevisions"]));
    ns.register("Validating", &ns.name, webhook.with(json!({"timeoutSeconds": 30})));
    let probe = json!({"kind": "ControllerRevision", "metadata": {"name": "probe"}, "data": {}, "revision": 1});
    until("the holder to answer", || ns.try_dry_run(&probe).is_some() && !ns.journal().is_empty());
}

pub fn a_deployment_that_changes_before_the_write_is_left_alone() {
    concurrently(["changed", "replaced"], |case| {
        let (ns, audit) = (Namespace::enabled(case), AuditLog::from_now());
        hold_saves(&ns);
        ns.create(&crash_loop("worker").labelled("cleanup", "delete"));
        ns.wait_for_journal("held");
        if case == "changed" {
            ns.set_cleanup("worker", "report");
        } else {
            ns.delete("deployment", "worker");
            ns.create(&crash_loop("worker"));
        }
        ns.touch("go");

        until("the delete to be refused", || {
            audit
                .writes_in(&ns)
                .iter()
                .any(|write| write["verb"] == "delete" && write["responseStatus"]["code"] == 409)
        });
        until("the needless save to be removed", || ns.list("controllerrevision", "").is_empty());
        ns.stay_as_they_are(&["worker"]);
        assert!(ns.events("DeploymentDeleted").is_empty());
    });
}
