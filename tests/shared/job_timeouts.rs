//! A Job that cannot start fails with the real cause, and one that runs too long gets a deadline.

use jiff::{SignedDuration, Timestamp};
use lastcall_tests::{
    Manifest, Namespace, Object, Value, concurrently, eventually, json,
    manifest::{SERVE, container, cron_job, job, pod_spec},
    stuck::{unschedulable_job, unstartable, unstartable_job},
    until,
};

const TIMEOUT_SECONDS: i64 = 10;

/// Creates each Job with the setting `key`. It must fail for `reason`, no sooner than the timeout,
/// with the words given beside it as the cause.
fn each_fails(ns: &Namespace, key: &str, reason: &str, cases: &[(Value, &str)]) {
    for (job, _) in cases {
        ns.create(&job.clone().annotated(key, &TIMEOUT_SECONDS.to_string()));
    }
    let names = cases.iter().map(|(job, cause)| (job.name(), *cause));
    concurrently(names, |(name, cause)| {
        let failed = ns.wait_for_job(name, "Failed");
        println!("{name}: {}", failed.text("/message"));
        assert_eq!(failed["reason"], reason);
        assert!(failed.text("/message").contains(cause), "{failed}");

        let job = ns.get("job", name).unwrap();
        let outcome = job.written("outcome");
        assert_eq!(outcome["action"], key);
        let waited = (outcome.time("/at")).duration_since(job.time("/metadata/creationTimestamp"));
        assert!(waited.as_secs() >= TIMEOUT_SECONDS, "only {waited:#}");

        ns.wait_for_event(name, reason);
        let described = ns.kubectl(&format!("describe job {name}")).run();
        let (_, events) = described.split_once("\nEvents:").unwrap();
        assert!(events.contains(cause), "{described}");
        until("its pod to be removed", || ns.pods_of(name).is_empty());
    });
}

#[test]
fn a_job_that_cannot_start_fails_with_the_cause() {
    let ns = Namespace::enabled("start-timeout");
    let main = || container("main", "true");
    let with_main = |name, changes| job(name, pod_spec([main().with(changes)]));
    let with_pod = |name, changes| job(name, pod_spec([main()]).with(changes));
    let with_volume = |name, source: Value| {
        let mount = json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]});
        let volumes = json!({"volumes": [source.with(json!({"name": "data"}))]});
        job(name, pod_spec([main().with(mount)]).with(volumes))
    };
    let not_here = json!({"image": "localhost/not-here:1", "imagePullPolicy": "Never"});
    let from_config_map = json!({"envFrom": [{"configMapRef": {"name": "settings"}}]});
    let folder = json!({"hostPath": {"path": "/no/such/folder", "type": "Directory"}});
    let beside_sidecar = pod_spec([container("vault-agent", SERVE), unstartable("main")]);

    #[rustfmt::skip]
    let cases = [
        (with_main("unpullable", json!({"image": "localhost/absent:1"})), "localhost/absent:1"),
        (with_main("invalid-image", json!({"image": "No Such Image"})), "No Such Image"),
        (with_main("never-pulled", not_here), "localhost/not-here:1"),
        (unstartable_job("secret"), r#"secret "absent" not found"#),
        (with_main("config-map", from_config_map), r#"configmap "settings" not found"#),
        (with_volume("secret-volume", json!({"secret": {"secretName": "keys"}})), r#"secret "keys" not found"#),
        (with_volume("host-volume", folder), "/no/such/folder is not a directory"),
        (with_pod("init", json!({"initContainers": [unstartable("init")]})), r#"secret "absent" not found"#),
        (job("running-sidecar", beside_sidecar), r#"secret "absent" not found"#),
    ];
    each_fails(&ns, "start-timeout", "StartTimeout", &cases);

    until("the sidecar to stop", || ns.running_containers().is_empty());
}

#[test]
fn a_job_that_cannot_be_scheduled_or_created_fails_with_the_cause() {
    let (open, full) = (Namespace::enabled("schedule-timeout"), Namespace::enabled("quota"));
    full.limit_pods(0);
    let with_pod = |name, changes| job(name, pod_spec([container("main", "true")]).with(changes));
    let claim =
        json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});

    #[rustfmt::skip]
    let in_open = [
        (unschedulable_job("no-node"), "didn't match Pod's node affinity/selector"),
        (with_pod("no-claim", claim), r#"persistentvolumeclaim "data" not found"#),
        (with_pod("no-account", json!({"serviceAccountName": "robot"})), r#"serviceaccount "robot" not found"#),
    ];
    let in_full = [(with_pod("refused", json!({})), "exceeded quota: few-pods")];
    concurrently(["open", "full"], |which| match which {
        "open" => each_fails(&open, "schedule-timeout", "ScheduleTimeout", &in_open),
        _ => each_fails(&full, "schedule-timeout", "ScheduleTimeout", &in_full),
    });
}

#[test]
fn a_cron_job_that_forbids_overlap_runs_again_after_a_timeout() {
    let cases = [
        ("start-timeout", "StartTimeout", "secret"),
        ("schedule-timeout", "ScheduleTimeout", "node"),
        ("schedule-timeout", "ScheduleTimeout", "quota"),
    ];
    concurrently(cases, |(key, reason, lacking)| {
        let ns = Namespace::enabled("forbid");
        let working = pod_spec([container("main", "true")]);
        let broken = match lacking {
            "secret" => pod_spec([unstartable("main")]),
            "node" => unschedulable_job("")["spec"]["template"]["spec"].take(),
            _ => {
                ns.limit_pods(0);
                working.clone()
            }
        };
        let forbid = json!({"spec": {"concurrencyPolicy": "Forbid", "suspend": true}});
        ns.create(&cron_job("nightly", broken).with(forbid).annotated(key, "5s"));
        // A missed run starts at once, which saves waiting for the next minute.
        let earlier = Timestamp::now() - SignedDuration::from_mins(2);
        let missed = json!({"status": {"lastScheduleTime": earlier.to_string()}});
        ns.patch("cronjob", "nightly/status", &missed);
        ns.patch("cronjob", "nightly", &json!({"spec": {"suspend": false}}));
        // A change before the run is on record makes Kubernetes lose it, and back off for minutes.
        ns.wait_for("cronjob", "nightly", "to record its first run", |cron_job| {
            cron_job.time("/status/lastScheduleTime") > earlier
        });
        let first = eventually("the first run", || ns.list("job", "").pop());
        let repaired = working.with(json!({"nodeSelector": null}));
        let template = json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": repaired}}}}});
        ns.patch("cronjob", "nightly", &template);

        assert_eq!(ns.wait_for_job(first.name(), "Failed")["reason"], reason);

        if lacking == "quota" {
            ns.delete("resourcequota", "few-pods");
        }
        ns.wait_for("cronjob", "nightly", "to succeed", |cron_job| {
            !cron_job.text("/status/lastSuccessfulTime").is_empty()
        });
    });
}

#[test]
fn job_timeout_is_the_deadline_of_a_job_that_has_none() {
    let ns = Namespace::enabled("job-timeout");
    ns.change(&json!({}).annotated("job-timeout", "5s"));
    let endless = |name| job(name, pod_spec([container("main", SERVE)]));
    until("the webhook to see the annotation", || {
        !ns.dry_run(&endless("probe"))["spec"]["activeDeadlineSeconds"].is_null()
    });
    let deadline = |job: Value| ns.create(&job)["spec"]["activeDeadlineSeconds"].as_i64();

    let own = json!({"spec": {"activeDeadlineSeconds": 3600}});
    assert_eq!(deadline(endless("own").with(own)), Some(3600));
    assert_eq!(deadline(endless("longer").annotated("job-timeout", "1h30m")), Some(5400));
    assert_eq!(deadline(endless("off").annotated("job-timeout", "off")), None);
    assert_eq!(deadline(endless("inherits")), Some(5));

    assert_eq!(ns.wait_for_job("inherits", "Failed")["reason"], "DeadlineExceeded");
    for name in ["own", "longer", "off"] {
        assert!(!ns.is_failing(name), "{name} failed");
    }
}
