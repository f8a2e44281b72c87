//! How soon the controller ends a pod that is stuck.

use std::{collections::HashMap, thread, time::Duration};

use jiff::Timestamp;
use lastcall_tests::{AuditLog, Manifest, Namespace, Object, install};

use crate::{report::Report, samples::Samples, scaled, workload};

/// The controller's user, in the audit log.
pub const CONTROLLER: &str = "system:serviceaccount:lastcall:lastcall-controller";

/// The times of some hundred pods, one after the other, in milliseconds.
pub struct Reaction {
    /// From seeing the pod to sending the patch, as the controller counted it: each bucket's upper
    /// bound, and how many were at or below it.
    buckets: Vec<(f64, f64)>,
    /// From sending the status that makes the pod stuck until the API server has the patch.
    round_trips: Samples,
}

impl Reaction {
    pub fn measure(namespace: &Namespace) -> Self {
        let (log, before) = (AuditLog::from_now(), buckets());
        let mut stuck_at: HashMap<_, _> = (0..scaled(500)).map(|_| stick(namespace)).collect();
        let added = |(after, before): ((f64, f64), (f64, f64))| (after.0, after.1 - before.1);
        let buckets = buckets().into_iter().zip(before).map(added).collect();

        let patches = log.writes_by(CONTROLLER).into_iter();
        let round_trips = patches
            .filter(|write| write["objectRef"]["subresource"] == "status")
            .filter_map(|patch| {
                let stuck_at = stuck_at.remove(patch.text("/objectRef/name"))?;
                let took = patch.time("/requestReceivedTimestamp").duration_since(stuck_at);
                Some(took.as_millis_f64())
            })
            .collect();
        assert!(stuck_at.is_empty(), "no patch was logged for {stuck_at:?}");
        Self { buckets, round_trips }
    }

    /// Reports the figures, and returns the controller's own p99.
    pub fn report(&self, report: &mut Report, when: &str) -> f64 {
        let name = format!("status written to patch received, {when}");
        report.median(&name, &self.round_trips, "ms");
        report.figure("the same, p99", self.round_trips.quantile(0.99), "ms");
        let name = format!("stuck pod seen to patch sent, {when}, median");
        report.figure(&name, self.quantile(0.5), "ms");
        report.figure("the same, p99", self.quantile(0.99), "ms");
        self.quantile(0.99)
    }

    /// Interpolates within a bucket, as Prometheus does.
    fn quantile(&self, share: f64) -> f64 {
        let rank = share * self.buckets.last().map_or(0.0, |(_, all)| *all);
        let mut below = (0.0, 0.0);
        for &(bound, count) in &self.buckets {
            if count >= rank && count > 0.0 {
                return below.0 + (bound - below.0) * (rank - below.1) / (count - below.1);
            }
            below = (bound, count);
        }
        panic!("the controller counted no reaction");
    }
}

/// Gets one pod stuck, waits for the controller to end it, and removes it.
fn stick(namespace: &Namespace) -> (String, Timestamp) {
    let job = format!("stuck-{}", fastrand::u32(..));
    // A shim would be given its stop timeout first.
    let unshimmed = workload::job(&job).annotated("strategy", "controller");
    let pod = workload::run(namespace, &unshimmed);
    let (status, stuck_at) = (workload::status(true), Timestamp::now());
    workload::report_status(namespace, &pod, &status);
    // A read at once would compete with the controller for the two cores.
    thread::sleep(Duration::from_millis(20));
    namespace.wait_for("pod", &pod, "to be ended", |pod| pod.phase() == "Succeeded");
    namespace.delete("pod", &pod);
    namespace.delete("job", &job);
    (pod, stuck_at)
}

fn buckets() -> Vec<(f64, f64)> {
    let page = install::scrape(&install::leader()).expect("read the controller's metrics");
    let bucket = |line: &str| {
        let rest = line.strip_prefix("lastcall_reaction_seconds_bucket{le=\"")?;
        let (seconds, count) = rest.split_once("\"} ")?;
        Some((seconds.parse::<f64>().ok()? * 1e3, count.parse().ok()?))
    };
    page.lines().filter_map(bucket).collect()
}
