//! How soon a main starts once its sidecar is ready: with `wait-for-sidecars`, and written by hand.

use std::{
    thread,
    time::{Duration, Instant},
};

use lastcall_tests::{
    Cmd, Manifest, Namespace, json,
    manifest::{container, job},
};

use crate::{
    jobs::Lifeline,
    report::{Report, Target::AtMost},
    samples::Samples,
    scaled,
};

const GAP: Duration = Duration::from_millis(1250);

pub fn measure(report: &mut Report) {
    let (namespace, pairs) = (&Namespace::enabled("order"), scaled(24));
    let mut samples = [Samples::default(), Samples::default()];
    thread::scope(|scope| {
        let start = |turn: usize| {
            thread::sleep(GAP);
            // Each way's turns cover the probe's period evenly.
            let listens_after = 2.0 + (turn / 2) as f64 / pairs as f64;
            scope.spawn(move || {
                time(namespace, &format!("job-{turn}"), turn % 2 == 1, listens_after)
            })
        };
        for (turn, thread) in Vec::from_iter((0..2 * pairs).map(start)).into_iter().enumerate() {
            samples[turn % 2].push(thread.join().expect("time a Job"));
        }
    });
    let native = report.median("sidecar ready to main started, native sidecar", &samples[0], "s");
    let ours = report.median("sidecar ready to main started, wait-for-sidecars", &samples[1], "s");
    report.check("wait-for-sidecars / native sidecar", ours / native, "×", AtMost(1.0));
}

fn time(namespace: &Namespace, name: &str, is_ours: bool, listens_after: f64) -> f64 {
    let [main, sidecar] = ["main", "sidecar"].map(|pipe| {
        let path = namespace.host_folder().join(format!("{name}-{pipe}"));
        Cmd::new("mkfifo").arg(&path).run();
        Lifeline::follow(path)
    });
    let serve = format!(
        "trap exit TERM; sleep {listens_after}; httpd -f -p 8080 3>/host/{name}-sidecar & wait"
    );
    let mut spec = namespace.pod_spec([
        container("main", &format!(": >/host/{name}-main")),
        container("vault-agent", &serve),
    ]);
    let probe = json!({"tcpSocket": {"port": 8080}});
    if is_ours {
        spec["containers"][1]["readinessProbe"] = probe;
    } else {
        let startup = probe.with(json!({"periodSeconds": 1, "failureThreshold": 600}));
        let native = spec["containers"].as_array_mut().expect("a list").remove(1);
        spec["initContainers"] =
            json!([native.with(json!({"restartPolicy": "Always", "startupProbe": startup}))]);
    }
    namespace.create(&job(name, spec).annotated("wait-for-sidecars", &is_ours.to_string()));
    let ready: Instant = sidecar.next();
    (main.next() - ready).as_secs_f64()
}
