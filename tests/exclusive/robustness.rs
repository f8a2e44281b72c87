//! The controller is quiet when idle, silent without its lease, and restarted when it stalls.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use lastcall_tests::{
    AuditLog, Install, Manifest, Namespace, Object, Value, api, holds_for,
    install::{self, NAMESPACE, SERVICE_ACCOUNTS},
    json,
    manifest::{SERVE, container, deployment, job, pod_spec},
    stuck::{job_with_sidecar, unschedulable_job, unstartable_job},
    until,
};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/lastcall/leases/lastcall-controller";

/// lastcall's writes, other than to its lease.
fn writes(audit: &AuditLog) -> Vec<Value> {
    let mut writes = audit.writes_by(SERVICE_ACCOUNTS);
    writes.retain(|write| write["objectRef"]["resource"] != "leases");
    writes
}

fn wait_until_nobody_leads() {
    until("the controller to give up the lead", || {
        install::metric("controller", "lastcall_leader", &[]) == 0.0
    });
}

#[test]
fn an_idle_cluster_causes_no_writes_but_the_lease() {
    let _install = Install::take();
    let ns = Namespace::enabled("idle");
    let audited = Namespace::with_labels("idle-audit", json!({"lastcall.dev/enabled": "audit"}));
    let serving = || pod_spec([container("main", SERVE)]);
    ns.create(&job_with_sidecar("complete"));
    ns.create(&unschedulable_job("failed").annotated("schedule-timeout", "1s"));
    ns.create(&unstartable_job("waiting"));
    ns.create(&job("mistyped", serving()).annotated("start-timeout", "soon"));
    ns.create(&deployment("healthy", serving()).annotated("failed-for", "1s"));
    audited.create(&job_with_sidecar("stuck"));
    audited.create(&unschedulable_job("overdue").annotated("schedule-timeout", "1s"));
    ns.wait_for_job("complete", "Complete");
    ns.wait_for_job("failed", "Failed");
    ns.wait_for_event("mistyped", "InvalidSetting");
    audited.wait_for_event(audited.pod_of("stuck").name(), "SidecarsStopped");
    audited.wait_for_event("overdue", "ScheduleTimeout");
    until("the revision to be marked as healthy", || {
        !ns.list("replicaset", "lastcall.dev/healthy").is_empty()
    });
    ns.wait_for("pod", ns.pod_of("complete").name(), "to stop", |pod| {
        pod.exit_code("istio-proxy").is_some()
    });

    let audit = AuditLog::from_now();
    std::thread::sleep(Duration::from_secs(30));

    assert_eq!(writes(&audit), [Value::Null; 0]);
    let renewals = audit.writes_by(SERVICE_ACCOUNTS).len();
    println!("in 30 s: {renewals} writes, all to the lease");
    assert!(renewals > 0, "the audit log misses lastcall's writes");
}

/// Jobs that fall due one after another for `seconds`, so that a controller at work keeps writing.
fn steady_work(ns: &Namespace, seconds: u32) {
    for n in 1..=seconds {
        let timeout = n.to_string();
        ns.create(&unschedulable_job(&format!("due-{n}")).annotated("schedule-timeout", &timeout));
    }
    ns.wait_for_job("due-1", "Failed");
}

#[test]
fn a_controller_whose_lease_is_taken_stops_writing_until_it_has_it_back() {
    let _install = Install::take();
    let ns = Namespace::enabled("lease-taken");
    let hold = |holder: &str, seconds: u32| {
        let now = format!("{:.6}", Timestamp::now());
        let spec =
            json!({"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": now});
        api::write("PATCH", LEASE, &json!({"spec": spec}));
    };
    install::leader();

    let taken = Instant::now();
    hold("another", 90);
    wait_until_nobody_leads();
    println!("the controller gave up the lead after {:.1?}", taken.elapsed());
    let audit = AuditLog::from_now();
    ns.create(&unschedulable_job("overdue").annotated("schedule-timeout", "1s"));
    holds_for(Duration::from_secs(6), "lastcall writes nothing", || writes(&audit).is_empty());
    assert_eq!(api::get(LEASE).unwrap()["spec"]["holderIdentity"], "another");

    hold("another", 1);
    ns.wait_for_job("overdue", "Failed");
}

#[test]
fn a_controller_that_cannot_renew_its_lease_stops_writing_before_it_expires() {
    let _install = Install::take();
    let ns = Namespace::enabled("lease-expired");
    let audit = AuditLog::from_now();
    steady_work(&ns, 22);

    let withdrawn = Withdrawn::binding("rolebindings");
    wait_until_nobody_leads();
    let lease = api::get(LEASE).unwrap();
    let duration =
        SignedDuration::from_secs(lease["spec"]["leaseDurationSeconds"].as_i64().unwrap());
    let expiry = lease.time("/spec/renewTime") + duration;
    ns.create(&unschedulable_job("overdue").annotated("schedule-timeout", "1s"));
    until("the lease to be long expired", || {
        Timestamp::now() > expiry + SignedDuration::from_secs(4)
    });

    let last_write = writes(&audit).last().unwrap().time("/requestReceivedTimestamp");
    println!("the last write came {:#} before the expiry", expiry.duration_since(last_write));
    assert!(last_write < expiry);
    assert!(!ns.is_failing("overdue"));
    drop(withdrawn);
    install::leader();
    ns.create(&unschedulable_job("afterwards").annotated("schedule-timeout", "1s"));
    ns.wait_for_job("afterwards", "Failed");
}

#[test]
fn a_controller_that_makes_no_progress_fails_its_liveness_probe() {
    let install = Install::take();
    install.upgrade(json!({"controller": {"stallTimeout": "15s"}}));
    let leader = install::leader();
    let is_alive = || {
        let address = format!("{}:8080", leader.text("/status/podIP"));
        api::http_get(&address, "/healthz").is_ok_and(|(code, _)| code == 200)
    };
    holds_for(Duration::from_secs(18), "having nothing to do is no stall", is_alive);

    // Each watch soon ends by itself, and the next is refused.
    let withdrawn = Withdrawn::binding("clusterrolebindings");
    let cut = Instant::now();

    until("/healthz to fail", || !is_alive());
    println!("/healthz failed {:.0?} after the right to watch was withdrawn", cut.elapsed());
    until("the kubelet to see it", || {
        api::list(NAMESPACE, "event", "").iter().any(|event| {
            event["involvedObject"]["name"] == leader.name()
                && event.text("/message").starts_with("Liveness probe failed: HTTP probe failed")
        })
    });
    drop(withdrawn);
    let ns = Namespace::enabled("after-stall");
    ns.create(&unschedulable_job("work").annotated("schedule-timeout", "1s"));
    ns.wait_for_job("work", "Failed");
}

/// The rights that one of the controller's bindings gives are gone until this is dropped.
struct Withdrawn {
    path: String,
    subjects: Value,
}

impl Withdrawn {
    fn binding(resource: &str) -> Self {
        let scope = if resource == "rolebindings" { "namespaces/lastcall/" } else { "" };
        let path =
            format!("/apis/rbac.authorization.k8s.io/v1/{scope}{resource}/lastcall-controller");
        let subjects = api::get(&path).expect("the binding exists")["subjects"].take();
        // Under Helm's name, because Helm 4 refuses to change a field that someone else has set.
        let path = format!("{path}?fieldManager=helm");
        api::write("PATCH", &path, &json!({"subjects": []}));
        Self { path, subjects }
    }
}

impl Drop for Withdrawn {
    fn drop(&mut self) {
        let restored = api::request("PATCH", &self.path, Some(&json!({"subjects": self.subjects})));
        if !matches!(restored, Ok((200, _))) {
            eprintln!("could not restore {}: {restored:?}", self.path);
        }
    }
}
