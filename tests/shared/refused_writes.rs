//! An object whose writes fail backs off by itself, is reported, and holds up no other.

use std::time::Instant;

use jiff::Timestamp;
use lastcall_tests::{
    AuditLog, Manifest, Namespace, Object, eventually,
    install::{self, SERVICE_ACCOUNTS},
    json,
    manifest::{container, job, pod_spec},
    stuck::{job_with_sidecar, unschedulable_job},
    until,
    webhook::rules,
};

const ATTEMPTS: usize = 5;

/// Puts refuser.py in the way of every write by lastcall to the namespace's Jobs and pods.
fn start_refuser(ns: &Namespace) {
    let webhook = ns.start_webhook(json!({
        "name": "refuser", "image": "localhost/injector:1",
        "command": ["python3", "-c", include_str!("refuser.py")],
    }));
    let by_lastcall = format!("request.userInfo.username.startsWith('{SERVICE_ACCOUNTS}')");
    let only =
        json!({"name": "by-lastcall", "expression": format!("{by_lastcall} || request.dryRun")});
    let webhook = (webhook.with(rules("*", "*", &["jobs", "jobs/status", "pods/status"])))
        .with(json!({"timeoutSeconds": 30, "matchConditions": [only]}));
    ns.register("Validating", &ns.name, webhook);
    until("the refuser to refuse", || {
        ns.try_dry_run(&unschedulable_job("code-418")).is_some_and(|(code, _)| code == 418)
    });
}

/// When each write to an object came that got the status `code`.
fn refusals(audit: &AuditLog, ns: &Namespace, name: &str, code: u16) -> Vec<Timestamp> {
    let writes = audit.writes_in(ns);
    let refused = writes.iter().filter(|write| {
        write["objectRef"]["name"] == name && write["responseStatus"]["code"] == code
    });
    refused.map(|write| write.time("/requestReceivedTimestamp")).collect()
}

#[test]
fn an_object_whose_writes_fail_backs_off_alone_and_is_reported() {
    let ns = Namespace::enabled("refused");
    start_refuser(&ns);
    let audit = AuditLog::from_now();

    // This one looks like an ordinary conflict at first.
    ns.create(&unschedulable_job("code-409").annotated("schedule-timeout", "1s"));
    // One of each write that ends a Job: a condition, a pod's phase and a delete.
    let codes = [403, 422, 429, 500, 503];
    let mut refused = Vec::from(codes.map(|code| (format!("code-{code}"), code)));
    for (name, _) in &refused {
        ns.create(&unschedulable_job(name).annotated("schedule-timeout", "1s"));
    }
    ns.create(&job_with_sidecar("code-403-sidecar").annotated("strategy", "controller"));
    ns.create(&job("code-403-ttl", pod_spec([container("main", "true")])));
    ns.annotate_job("code-403-ttl", "ttl-after-finished", "1s");
    refused.push((ns.pod_of("code-403-sidecar").name().into(), 403));
    refused.push(("code-403-ttl".into(), 403));

    for (name, _) in &refused {
        let message = ns.wait_for_event(name, "WriteFailed");
        assert!(message.contains("not on a Friday"), "{message}");
    }
    until("the metric to count them", || {
        install::metric("controller", "lastcall_failing_objects", &[]) >= refused.len() as f64
    });

    let created = Instant::now();
    ns.create(&unschedulable_job("bystander").annotated("schedule-timeout", "1s"));
    ns.create(&job_with_sidecar("passer-by"));
    ns.wait_for_event("bystander", "ScheduleTimeout");
    println!("a Job with a 1 s timeout was failed after {:.1?}", created.elapsed());
    ns.wait_for_job("passer-by", "Complete");

    let mut pokes = 0;
    for (name, code) in &refused {
        let times = eventually(&format!("{ATTEMPTS} attempts on {name}"), || {
            // An object that keeps changing must not be tried any sooner for it.
            pokes += 1;
            ns.patch(
                "job",
                "code-403",
                &json!({"metadata": {"labels": {"poke": pokes.to_string()}}}),
            );
            Some(refusals(&audit, &ns, name, *code)).filter(|times| times.len() >= ATTEMPTS)
        });
        let pauses: Vec<_> =
            (times.windows(2)).map(|pair| pair[1].duration_since(pair[0]).as_secs_f64()).collect();
        println!("{name} was tried again after {pauses:.1?} s");
        // Load can only lengthen a pause, so each has a floor, and the floors double.
        for (pause, floor) in pauses.iter().zip([0.25, 0.5, 1.0, 2.0]) {
            assert!(*pause >= floor, "{name}: {pauses:?}");
        }
    }

    for code in codes {
        ns.touch(&format!("relent-{code}"));
    }
    for code in codes {
        ns.wait_for_job(&format!("code-{code}"), "Failed");
    }
    ns.wait_for_job("code-403-sidecar", "Complete");
    ns.wait_gone("job", "code-403-ttl");
    ns.wait_for_event("code-409", "WriteFailed");
}
