//! Steady admission requests, to see whether any is missed or refused.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use lastcall_tests::{
    Manifest, Namespace, Object, Value, api, json,
    manifest::{container, job, pod, pod_spec},
};

const PAUSE: Duration = Duration::from_millis(100);

fn post(ns: &Namespace, manifest: &Value, query: &str) -> Result<Value, String> {
    let path = api::collection(&ns.name, manifest.text("/kind")) + query;
    match api::request("POST", &path, Some(manifest)) {
        Ok((201, body)) => Ok(serde_json::from_str(&body).unwrap()),
        failure => Err(format!("refused: {failure:?}")),
    }
}

/// Creates and removes a pod, which an outage lets through without its shim.
pub fn admit_pod(ns: &Namespace) -> Result<(), String> {
    let spec = pod_spec([container("main", "true"), container("vault-agent", "true")]);
    // Never scheduled, so that it costs the node nothing and is deleted at once.
    let spec = spec.with(json!({"schedulerName": "nobody"}));
    let created = post(ns, &pod(&format!("probe-{}", fastrand::u64(..)), spec), "")?;
    ns.delete("pod", created.name());
    (created.has_shim().then_some(())).ok_or("a pod was missed".into())
}

/// Tries a console, which an outage refuses, and a pod.
pub fn admit(ns: &Namespace) -> Result<(), String> {
    let console = job("probe", pod_spec([container("main", "true")])).labelled("console", "true");
    post(ns, &console, "?dryRun=All")?;
    admit_pod(ns)
}

/// Runs `disturb` under steady requests, all of which must reach the webhook.
#[track_caller]
pub fn assert_none_lost(ns: &Namespace, during: &str, disturb: impl FnOnce()) {
    /// Ends the requests also when `disturb` panics.
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    let (is_over, start) = (AtomicBool::new(false), Instant::now());
    let results = thread::scope(|scope| {
        let requests = scope.spawn(|| {
            let mut results = Vec::new();
            loop {
                let is_last = is_over.load(Relaxed);
                results.push(admit(ns).map_err(|cause| (start.elapsed(), cause)));
                if is_last {
                    return results;
                }
                thread::sleep(PAUSE);
            }
        });
        let stop = Stop(&is_over);
        disturb();
        drop(stop);
        requests.join().unwrap()
    });
    let lost: Vec<_> = results.iter().filter_map(|it| it.as_ref().err()).collect();
    let (tried, took) = (results.len(), start.elapsed());
    println!("{during}: {tried} pods and consoles each in {took:.0?}, {} lost", lost.len());
    assert!(lost.is_empty(), "during {during}: {lost:#?}");
}
