//! `ttl-after-finished` removes finished Jobs, unless they or their keepers say otherwise.

use std::time::Duration;

use jiff::Timestamp;
use lastcall_tests::{
    Manifest, Namespace, Object, Value, holds_for, json,
    manifest::{SERVE, container, cron_job, job, pod_spec},
    until,
};

fn running(name: &str, script: &str) -> Value {
    job(name, pod_spec([container("main", script)])).with(json!({"spec": {"backoffLimit": 0}}))
}

#[track_caller]
fn wait_until_removed(ns: &Namespace, name: &str) {
    ns.wait_gone("job", name);
    until(&format!("the pods of {name} to be gone"), || ns.pods_of(name).is_empty());
}

/// Creates the Jobs that an inherited TTL must not remove, and returns their names.
fn create_keepers(ns: &Namespace) -> [&'static str; 6] {
    let own = json!({"spec": {"ttlSecondsAfterFinished": 3600}});
    let tracked = json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}});
    ns.create(&running("own-ttl", "true").with(own));
    ns.create(&running("off", "true").annotated("ttl-after-finished", "off"));
    ns.create(&running("opted-out", "true").labelled("enabled", "false"));
    ns.create(&running("gitops", "true").with(tracked));
    let paused = json!({"spec": {"suspend": true}});
    ns.create(&cron_job("nightly", pod_spec([container("main", "true")])).with(paused));
    ns.kubectl("create job history --from cronjob/nightly").run();
    ns.create(&running("unfinished", SERVE));

    let names = ["own-ttl", "off", "opted-out", "gitops", "history", "unfinished"];
    for name in &names[..5] {
        ns.wait_for_job(name, "Complete");
    }
    names
}

#[track_caller]
fn are_kept(ns: &Namespace, names: &[&str]) {
    holds_for(Duration::from_secs(10), &format!("{names:?} are kept"), || {
        names.iter().all(|name| ns.get("job", name).is_some())
    });
    // A new Job gets its TTL at admission, long before it counts.
    for name in names.iter().filter(|name| **name != "unfinished") {
        let ttl = ns.get("job", name).unwrap()["spec"]["ttlSecondsAfterFinished"].as_i64();
        assert_eq!(ttl, (*name == "own-ttl").then_some(3600), "{name}");
        assert_eq!(ns.pods_of(name).len(), 1, "{name}");
    }
}

#[test]
fn a_new_job_gets_its_namespaces_ttl_unless_it_is_kept() {
    let ns = Namespace::enabled("ttl-new");
    ns.change(&json!({}).annotated("ttl-after-finished", "2s"));
    until("the webhook to see the annotation", || {
        ns.dry_run(&running("probe", "true"))["spec"]["ttlSecondsAfterFinished"] == 2
    });

    ns.create(&running("succeeds", "true"));
    ns.create(&running("fails", "false"));
    let keepers = create_keepers(&ns);

    wait_until_removed(&ns, "succeeds");
    wait_until_removed(&ns, "fails");
    are_kept(&ns, &keepers);
}

#[test]
fn a_job_that_finished_before_its_namespace_opted_in_is_removed_unless_it_is_kept() {
    let ns = Namespace::plain("ttl-old");
    ns.create(&running("succeeded", "true"));
    ns.create(&running("failed", "false"));
    let keepers = create_keepers(&ns);
    ns.wait_for_job("succeeded", "Complete");
    ns.wait_for_job("failed", "Failed");

    ns.change(&json!({}).labelled("enabled", "true").annotated("ttl-after-finished", "2s"));

    for name in ["succeeded", "failed"] {
        wait_until_removed(&ns, name);
        ns.wait_for_event(name, "JobRemoved");
    }
    are_kept(&ns, &keepers);

    // A TTL written on the CronJob itself is a wish about this history, unlike an inherited one.
    ns.patch("cronjob", "nightly", &json!({}).annotated("ttl-after-finished", "2s"));
    wait_until_removed(&ns, "history");
}

#[test]
fn the_controller_counts_the_ttl_from_the_jobs_end() {
    let ns = Namespace::enabled("ttl-clock");
    ns.create(&running("work", "sleep 8"));
    ns.annotate_job("work", "ttl-after-finished", "10s");
    let ended = ns.wait_for_job("work", "Complete").time("/lastTransitionTime");

    ns.wait_gone("job", "work");

    let kept = Timestamp::now().duration_since(ended);
    assert!(kept.as_secs() >= 10, "only {kept:#}");
    ns.wait_for_event("work", "JobRemoved");
}
