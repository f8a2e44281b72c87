//! Dead pods, failed Jobs that are to stay, missed schedules and pods that stay Terminating.

use std::time::Duration;

use lastcall_tests::{
    Manifest, Namespace, Object, Value, eventually, holds_for, json,
    manifest::{SERVE, container, cron_job, deployment, job, pod, pod_spec},
    stuck::unstartable,
};

#[test]
fn dead_pod_ttl_removes_only_the_dead_pods_of_replica_sets() {
    let ns = Namespace::enabled("dead");
    let serving = || pod_spec([container("main", SERVE)]);
    let held = json!({"spec": {"template": {"metadata": {"finalizers": ["example.com/hold"]}}}});
    ns.create(&deployment("web", serving()));
    ns.create(&deployment("held", serving()).with(held));
    ns.create(&deployment("opted-out", serving()).labelled("enabled", "false"));
    assert!(
        ns.apply(deployment("wrong", serving()).annotated("dead-pod-ttl", "1x"))
            .contains("not a duration")
    );
    ns.create(&job("done", pod_spec([container("main", "true")])));
    ns.create(&pod("bare", pod_spec([container("main", "false")])));
    // The kubelet fails a pod at its deadline as it does an evicted one.
    let [web, kept @ ..] = ["web", "held", "opted-out", "wrong"].map(|app| {
        let name = ns.ready_pod(&format!("app={app}")).name().to_owned();
        ns.patch("pod", &name, &json!({"spec": {"activeDeadlineSeconds": 1}}));
        name
    });
    for name in kept.iter().chain([&web]) {
        ns.wait_for("pod", name, "to fail", |pod| pod.phase() == "Failed");
    }
    ns.wait_for_job("done", "Complete");
    assert!(ns.events("DeadPodRemoved").is_empty());

    ns.change(&json!({}).annotated("dead-pod-ttl", "1s"));

    ns.wait_for_event(&web, "DeadPodRemoved");
    holds_for(Duration::from_secs(3), "no other is removed", || {
        ns.events("DeadPodRemoved").len() == 1
    });
    assert!(
        ns.get("pod", &web).is_none()
            && ns.get("pod", "bare").is_some()
            && ns.pods_of("done").len() == 1
    );
    let both =
        eventually("both pods", || Some(ns.list("pod", "app=held")).filter(|it| it.len() == 2));
    ns.patch("deployment", "held", &json!({"spec": {"replicas": 0}}));
    for pod in both {
        ns.patch("pod", pod.name(), &json!({"metadata": {"finalizers": null}}));
    }
}

#[test]
fn failures_outlast_successes_whenever_their_ttl_was_set() {
    let ns = Namespace::enabled("ttl-failed");
    let ending = |name: &str, code: u8| {
        let main = container("main", &format!("{}; exit {code}", lastcall_tests::AWAIT_GO));
        job(name, ns.pod_spec([main]))
            .with(json!({"spec": {"backoffLimit": 0}}))
            .annotated("ttl-after-finished", "1s")
    };
    let ttl = |job: &Value| job["spec"]["ttlSecondsAfterFinished"].as_i64();
    assert_eq!(ttl(&ns.create(&ending("earlier", 1))), Some(1));
    ns.create(&ending("own", 1).with(json!({"spec": {"ttlSecondsAfterFinished": 1}})));
    ns.change(&json!({}).annotated("ttl-after-failed", "7d"));
    ns.wait_for("job", "earlier", "to lose its TTL", |job| ttl(job).is_none());
    ns.create(&ending("failed", 1));
    ns.create(&ending("succeeded", 0));
    ns.create(&ending("brief", 1).annotated("ttl-after-failed", "2s"));
    assert!(
        ns.apply(ending("wrong", 1).annotated("ttl-after-failed", "soon"))
            .contains("not a duration")
    );

    ns.touch("go");

    let kept = ["earlier", "failed", "wrong"];
    kept.iter().for_each(|name| drop(ns.wait_for_job(name, "Failed")));
    ["succeeded", "own", "brief"].iter().for_each(|name| ns.wait_gone("job", name));
    holds_for(Duration::from_secs(3), "the failures stay", || {
        ns.list("job", "").len() == kept.len()
    });
    ns.lastcall("explain job/failed").says(0, &["removed 7d after it has failed"]);
}

#[test]
fn a_missed_schedule_and_a_terminating_pod_are_reported_and_left_alone() {
    let (ns, full) = (Namespace::enabled("missed"), Namespace::enabled("quota"));
    let finalized = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    ns.create(&pod("held", pod_spec([container("main", "true")])).with(finalized));
    ns.wait_for("pod", "held", "to end", |pod| pod.phase() == "Succeeded");
    ns.delete("pod", "held");

    full.add_quota("no-jobs", json!({"count/jobs.batch": "0"}));
    let often = json!({"spec": {"schedule": "@every 1s", "concurrencyPolicy": "Forbid"}});
    let stuck = cron_job("often", pod_spec([unstartable("main")])).with(often);
    ns.create(&stuck);
    full.create(&stuck);
    ns.create(&stuck.with(json!({"metadata": {"name": "resting"}, "spec": {"suspend": true}})));

    assert!(
        ns.wait_for_event("held", "StuckTerminating").contains("the finalizer example.com/hold")
    );
    assert!(ns.wait_for_event("often", "ScheduleMissed").contains("secret \"absent\" not found"));
    assert!(full.wait_for_event("often", "ScheduleMissed").contains("exceeded quota: no-jobs"));
    let text = ns.lastcall("status").says(1, &["cronjob/often", "pod/held"]);
    assert!(!text.contains("resting"), "{text}");
    ns.patch("pod", "held", &json!({"metadata": {"finalizers": null}}));
}
