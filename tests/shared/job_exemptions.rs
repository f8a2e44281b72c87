//! The Jobs that no timeout fails.

use std::time::Duration;

use jiff::Timestamp;
use lastcall_tests::{
    AWAIT_GO, Manifest, Namespace, Object, Value, api, concurrently, holds_for, json,
    manifest::{container, job, pod, pod_spec},
    stuck::{unschedulable_job, unstartable, unstartable_job},
    until,
};

/// A container that notes its pod's name, and works until the go-ahead.
fn working(name: &str) -> Value {
    container(name, &format!("echo $HOSTNAME >>/host/journal; {AWAIT_GO}"))
}

/// Gives these Jobs timeouts that are long past, and shows that they outlast a Job that is not exempt.
/// The timeouts come last, so that a slow node cannot fail a Job on its way to the state under test.
#[track_caller]
fn are_spared(ns: &Namespace, names: &[&str]) {
    for name in names {
        ns.annotate_job(name, "start-timeout", "1s");
        ns.annotate_job(name, "schedule-timeout", "1s");
    }
    outlast_a_witness(ns, names);
}

#[track_caller]
fn outlast_a_witness(ns: &Namespace, names: &[&str]) {
    ns.create(&unschedulable_job("witness").annotated("schedule-timeout", "3s"));
    ns.wait_for_job("witness", "Failed");
    holds_for(Duration::from_secs(3), &format!("{names:?} are spared"), || {
        !names.iter().any(|name| ns.is_failing(name))
    });
}

#[track_caller]
fn wait_until_it_works(ns: &Namespace, name: &str) {
    until(&format!("{name} to work"), || ns.journal().iter().any(|line| line.starts_with(name)));
}

#[track_caller]
fn wait_until_held(ns: &Namespace, job: &str, container: &str) {
    until(&format!("{job}/{container} to be held"), || {
        ns.pods_of(job).iter().any(|pod| {
            let reason = pod.container_status(container).text("/state/waiting/reason");
            ["CreateContainerConfigError", "ErrImagePull", "ImagePullBackOff"].contains(&reason)
        })
    });
}

fn gated() -> Value {
    json!({"spec": {"template": {"spec": {"schedulingGates": [{"name": "example.com/wait"}]}}}})
}

fn ungated() -> Value {
    json!({"spec": {"schedulingGates": null}})
}

#[test]
fn a_main_that_works_or_is_done_is_never_failed_for_its_sidecar() {
    let ns = Namespace::enabled("exempt-sidecar");
    let unpullable = container("vault-agent", "true").with(json!({"image": "localhost/absent:1"}));
    let names = ["shim", "controller"];
    for name in names {
        let spec = ns.pod_spec([working("main"), unpullable.clone()]);
        // The stop-delay keeps the pod Pending for a while after its main is done.
        let work = job(name, spec).annotated("stop-delay", "8s");
        ns.create(&work.annotated("stop-timeout", "1s").annotated("strategy", name));
    }
    for name in names {
        wait_until_it_works(&ns, name);
        wait_until_held(&ns, name, "vault-agent");
        assert_eq!(ns.pod_of(name).phase(), "Pending");
    }

    are_spared(&ns, &names);

    ns.touch("go");
    for name in names {
        ns.wait_for_job(name, "Complete");
    }
    assert_eq!(ns.journal().len(), names.len());
}

#[test]
fn a_long_init_container_is_not_a_failure_to_start() {
    let ns = Namespace::enabled("exempt-init");
    let mut spec = ns.pod_spec([working("init")]);
    spec["initContainers"] = spec["containers"].take();
    spec["containers"] = json!([container("main", "true")]);
    ns.create(&job("migrate", spec));
    wait_until_it_works(&ns, "migrate");

    are_spared(&ns, &["migrate"]);

    ns.touch("go");
    ns.wait_for_job("migrate", "Complete");
}

#[test]
fn a_job_with_some_work_running_or_done_is_not_failed_for_its_other_pods() {
    let ns = Namespace::enabled("exempt-partial");
    let names = ["running", "done"];
    let mains = [working("main"), container("main", "echo done >>/host/journal")];
    for (name, main) in names.into_iter().zip(mains) {
        let two = json!({"spec": {"completions": 2, "parallelism": 2}});
        let spec = ns.pod_spec([main]);
        ns.create(&job(name, spec).with(two).with(gated()));
        until("both pods", || ns.pods_of(name).len() == 2);
        let pods = ns.pods_of(name);
        let broken = format!("set image pod/{} main=localhost/absent:1", pods[1].name());
        ns.kubectl(&broken).run();
        for pod in pods {
            ns.patch("pod", pod.name(), &ungated());
        }
    }
    for name in names {
        wait_until_it_works(&ns, name);
        wait_until_held(&ns, name, "main");
    }
    ns.wait_for("job", "done", "to count a success", |job| job["status"]["succeeded"] == 1);

    are_spared(&ns, &names);
}

#[test]
fn a_job_that_lost_its_working_pod_is_not_failed_for_a_refusal() {
    let ns = Namespace::enabled("exempt-evicted");
    let ignore_disruptions = json!({"spec": {"podFailurePolicy": {"rules": [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
    ]}}});
    let spec = ns.pod_spec([working("main")]).with(json!({"terminationGracePeriodSeconds": 1}));
    ns.create(&job("work", spec).with(ignore_disruptions));
    wait_until_it_works(&ns, "work");
    let pod = ns.pod_of("work");
    ns.limit_pods(0);
    ns.evict(pod.name());
    ns.wait_gone("pod", pod.name());
    ns.wait_for_event("work", "FailedCreate");

    are_spared(&ns, &["work"]);
}

#[test]
fn a_job_that_is_suspended_gated_or_opted_out_is_not_failed() {
    let ns = Namespace::enabled("exempt-waiting");
    ns.create(&unstartable_job("suspended").with(json!({"spec": {"suspend": true}})));
    ns.create(&unstartable_job("gated").with(gated()));
    ns.create(&unstartable_job("opted-out").labelled("enabled", "false"));
    ns.pod_of("gated");
    wait_until_held(&ns, "opted-out", "main");

    are_spared(&ns, &["suspended", "gated", "opted-out"]);
}

#[test]
fn each_timeout_covers_its_own_causes_and_can_be_switched_off() {
    let ns = Namespace::enabled("exempt-off");
    ns.change(&json!({}).annotated("start-timeout", "1s"));
    ns.create(&unschedulable_job("no-node"));
    ns.create(&unstartable_job("off").annotated("start-timeout", "off"));
    ns.create(&unstartable_job("mistyped").annotated("start-timeout", "5hh"));
    ns.create(&unstartable_job("inherits"));
    wait_until_held(&ns, "off", "main");
    wait_until_held(&ns, "mistyped", "main");
    ns.annotate_job("off", "schedule-timeout", "1s");

    assert_eq!(ns.wait_for_job("inherits", "Failed")["reason"], "StartTimeout");
    outlast_a_witness(&ns, &["no-node", "off", "mistyped"]);
}

#[test]
fn a_job_that_another_controller_manages_is_not_failed() {
    let ns = Namespace::enabled("exempt-managed");
    let elsewhere = json!({"spec": {"managedBy": "example.com/queue"}});
    let managed = ns.create(&unstartable_job("managed").with(elsewhere));
    if managed["spec"]["managedBy"].is_null() {
        // Before 1.32 the API server drops the field, so the Job is an ordinary one.
        let version = api::get("/version").unwrap();
        assert!(version.text("/minor").parse::<u32>().unwrap() < 32);
        ns.annotate_job("managed", "start-timeout", "1s");
        ns.wait_for_job("managed", "Failed");
        return;
    }
    // What that controller would do.
    let owner = json!({
        "apiVersion": "batch/v1", "kind": "Job", "name": "managed",
        "uid": managed["metadata"]["uid"], "controller": true,
    });
    let labels = &managed["spec"]["template"]["metadata"]["labels"];
    let metadata = json!({"metadata": {"labels": labels, "ownerReferences": [owner]}});
    ns.create(&pod("managed-0", pod_spec([unstartable("main")])).with(metadata));
    let started =
        json!({"status": {"startTime": managed["metadata"]["creationTimestamp"], "active": 1}});
    ns.patch("job", "managed/status", &started);
    wait_until_held(&ns, "managed", "main");

    are_spared(&ns, &["managed"]);
}

#[test]
fn a_job_that_is_resumed_ungated_or_scaled_up_gets_its_full_timeout() {
    const TIMEOUT: Duration = Duration::from_secs(15);
    let cases = [
        ("resumed", "start-timeout"),
        ("resumed", "schedule-timeout"),
        ("resumed-without-quota", "schedule-timeout"),
        ("scaled-up-without-quota", "schedule-timeout"),
        ("ungated", "start-timeout"),
        ("ungated", "schedule-timeout"),
    ];
    concurrently(cases, |(how, key)| {
        let ns = Namespace::enabled("full-timeout");
        let suspend = |on: bool| ns.patch("job", "work", &json!({"spec": {"suspend": on}}));
        let mut work = match key {
            "start-timeout" => unstartable_job("work"),
            _ => unschedulable_job("work"),
        };
        match how {
            "ungated" => work = work.with(gated()),
            "resumed-without-quota" => ns.limit_pods(0),
            "scaled-up-without-quota" => {
                ns.limit_pods(0);
                work = work.with(json!({"spec": {"parallelism": 0}}));
            }
            _ => {}
        }
        ns.create(&work);
        if how.starts_with("resumed") {
            ns.wait_for("job", "work", "to start", |job| !job["status"]["startTime"].is_null());
            suspend(true);
            ns.wait_for("job", "work", "to be suspended", |job| {
                job.condition("Suspended").is_some()
            });
        }
        ns.annotate_job("work", key, &TIMEOUT.as_secs().to_string());
        holds_for(TIMEOUT, "the Job waits", || !ns.is_failing("work"));

        let released = Timestamp::now();
        match how {
            "ungated" => ns.patch("pod", ns.pod_of("work").name(), &ungated()),
            "scaled-up-without-quota" => {
                ns.patch("job", "work", &json!({"spec": {"parallelism": 1}}))
            }
            _ => suspend(false),
        };

        ns.wait_for_job("work", "Failed");
        let outcome = ns.get("job", "work").unwrap().written("outcome");
        assert_eq!(outcome["action"], key);
        // Kubernetes rounds its own times down to the second.
        let waited = outcome.time("/at").duration_since(released);
        assert!(waited.as_secs_f64() > TIMEOUT.as_secs_f64() - 1.0, "only {waited:#}");
    });
}
