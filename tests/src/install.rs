//! Looks at the installed lastcall, which any test may do.

use serde_json::Value;

use crate::{Object, api, eventually, kubectl};

/// The namespace, and the name, of the release.
pub const NAMESPACE: &str = "lastcall";
/// How the user names of lastcall's service accounts begin, for the audit log.
pub const SERVICE_ACCOUNTS: &str = "system:serviceaccount:lastcall:";

/// The pods of the `webhook` or the `controller`, terminating ones too.
pub fn pods(component: &str) -> Vec<Value> {
    api::list(NAMESPACE, "pod", &format!("app.kubernetes.io/component={component}"))
}

/// The logs of all pods of a component.
pub fn logs(component: &str) -> String {
    kubectl(&format!("-n {NAMESPACE} logs --tail -1 -l app.kubernetes.io/component={component}"))
        .run()
}

/// What one of lastcall's pods serves on `/metrics`, if it answers.
pub fn scrape(pod: &Value) -> Option<String> {
    let port = &pod.named("/spec/containers/0/ports", "metrics")["containerPort"];
    let (code, body) =
        api::http_get(&format!("{}:{port}", pod.text("/status/podIP")), "/metrics").ok()?;
    (code == 200).then_some(body)
}

/// A metric, summed over a component's pods and the series that have all of `labels`, such as
/// `action="job-removed"`.
pub fn metric(component: &str, name: &str, labels: &[&str]) -> f64 {
    pods(component).iter().filter_map(scrape).map(|page| sum(&page, name, labels)).sum()
}

/// The same for one page of metrics.
pub fn sum(page: &str, name: &str, labels: &[&str]) -> f64 {
    page.lines()
        .filter(|line| line.split(['{', ' ']).next() == Some(name))
        .filter(|line| labels.iter().all(|label| line.contains(label)))
        .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
        .sum()
}

/// Waits for a controller pod that leads, and returns it.
#[track_caller]
pub fn leader() -> Value {
    eventually("a leader", || {
        pods("controller").into_iter().find(|pod| {
            pod["metadata"]["deletionTimestamp"].is_null()
                && scrape(pod).is_some_and(|page| sum(&page, "lastcall_leader", &[]) > 0.0)
        })
    })
}
