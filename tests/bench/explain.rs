//! `lastcall explain` on the largest inputs within its limits.

use std::{fs, process::Command, time::Instant};

use lastcall_tests::{
    Manifest, Value,
    cluster::repository,
    manifest::{container, pod, pod_spec},
};

use crate::{
    report::{Report, Target::AtMost},
    scaled,
};

pub fn measure(report: &mut Report) {
    let with = |count| pod_spec((0..count).map(|n| container(&format!("worker-{n}"), "true")));
    let draining = pod("draining", with(256)).annotated("drain", "true");
    time(report, "--diff, a draining pod of 256 containers", &draining, &["--diff"], 0);
    let misspell = |pod: Value, n| pod.annotated(&format!("unknown-{n}"), "true");
    time(report, "4,000 unknown keys", &(0..4000).fold(pod("misspelt", with(1)), misspell), &[], 1);
}

fn time(report: &mut Report, name: &str, manifest: &Value, flags: &[&str], code: i32) {
    let file = tempfile::NamedTempFile::new().expect("create a temporary file");
    fs::write(&file, manifest.to_string()).expect("write the manifest");
    let mut explain = Command::new(repository().join("dist/lastcall"));
    explain.args(["explain", "-f"]).arg(file.path()).args(flags).env("KUBECONFIG", "/dev/null");
    let seconds = (0..scaled(5)).map(|_| {
        let began = Instant::now();
        let output = explain.output().expect("start dist/lastcall");
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        began.elapsed().as_secs_f64()
    });
    let median = report.median(name, &seconds.collect(), "s");
    report.check("the same", median, "s", AtMost(1.0));
}
