//! What lastcall finds when it is first installed is worked off at a pace.

use jiff::Timestamp;
use lastcall_tests::{
    AuditLog, Install, Manifest, Namespace, Object, json,
    manifest::{container, job, pod_spec},
    stuck::{job_with_sidecar, unschedulable_job, unstartable_job},
    until,
};

const PER_MINUTE: u32 = 30;

#[test]
fn a_first_install_releases_stuck_jobs_at_the_set_pace_and_removes_finished_ones() {
    let install = Install::take();
    install.uninstall();
    let ns = Namespace::enabled("backlog");
    let finished = job("finished", pod_spec([container("main", "true")]));
    ns.create(&finished.annotated("ttl-after-finished", "1s"));
    let mut stuck = Vec::new();
    for n in 0..3 {
        let jobs = [
            (job_with_sidecar(&format!("sidecar-{n}")), "Complete"),
            (unstartable_job(&format!("secret-{n}")), "Failed"),
            (unschedulable_job(&format!("node-{n}")), "Failed"),
        ];
        stuck.extend(jobs.map(|(job, result)| (ns.create(&job).name().to_owned(), result)));
    }
    ns.wait_for_job("finished", "Complete");
    for n in 0..3 {
        ns.wait_for_main(&format!("sidecar-{n}"));
    }
    let audit = AuditLog::from_now();

    install.upgrade(json!({
        "backlog": {"perMinute": PER_MINUTE},
        "defaults": {"start-timeout": "1s", "schedule-timeout": "1s"},
    }));

    for (name, result) in &stuck {
        ns.wait_for_job(name, result);
    }
    ns.wait_gone("job", "finished");
    until("its pod to be gone", || ns.pods_of("finished").is_empty());

    let releases = first_writes(&audit, &ns);
    assert_eq!(releases.len(), stuck.len());
    let took = releases[stuck.len() - 1].duration_since(releases[0]).as_secs_f64();
    let pace = 60.0 * (stuck.len() - 1) as f64 / took;
    println!("{} Jobs were released in {took:.1} s, {pace:.1} a minute", stuck.len());
    // The margin is for a first write that was slow to arrive. The default pace is twice this one.
    assert!(pace < 1.25 * f64::from(PER_MINUTE), "{releases:?}");
}

#[test]
fn one_namespaces_backlog_does_not_hold_up_anothers() {
    let _install = Install::take();
    let [crowded, quiet] = ["crowded", "quiet"].map(Namespace::plain);
    let impatient = |name: &str, time| unschedulable_job(name).annotated("schedule-timeout", time);
    let names = Vec::from_iter((0..60).map(|number| format!("job-{number}")));
    names.iter().for_each(|name| drop(crowded.create(&impatient(name, "1s"))));
    let failed = || crowded.list("job", "").iter().filter(|job| job.is_failing()).count();
    let enable = json!({}).labelled("enabled", "true");
    until("every Job to have a pod", || crowded.list("pod", "").len() == names.len());
    // It is the youngest, so that "oldest first" alone would put it last.
    quiet.create(&impatient("lone", "2s"));
    let youngest = quiet.pod_of("lone").time("/metadata/creationTimestamp");
    until("all to be overdue", || Timestamp::now().duration_since(youngest).as_secs() >= 3);

    crowded.change(&enable);
    until("the backlog to be begun", || failed() > 0);
    quiet.change(&enable);
    until("the lone Job to fail", || quiet.is_failing("lone"));

    assert!(failed() < 45, "it waited for {} of the others", failed());
}

/// When lastcall first changed each Job or pod, in order.
fn first_writes(audit: &AuditLog, ns: &Namespace) -> Vec<Timestamp> {
    let mut seen = std::collections::HashSet::new();
    let writes = audit.writes_in(ns);
    let firsts = writes.iter().filter(|write| {
        write["verb"] == "patch"
            && write["responseStatus"]["code"] == 200
            && seen.insert(write.text("/objectRef/name").to_owned())
    });
    firsts.map(|write| write.time("/requestReceivedTimestamp")).collect()
}
