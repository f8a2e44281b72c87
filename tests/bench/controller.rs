//! The controller's memory and speed, as the real API server fills with Jobs and pods.
//!
//! This part stops Kubernetes' own controllers and writes the pods itself, so it spends the cluster.

use std::{mem::ManuallyDrop, ops::Range, thread};

use lastcall_tests::{AuditLog, Namespace, Object, Value, cluster, install, json, until};

use crate::{
    process::Process,
    reaction::{CONTROLLER, Reaction},
    report::{Report, Target::AtMost},
    scaled, workload,
};

const WRITERS: usize = 6;

pub fn measure(report: &mut Report) {
    let namespaces = |count, make: fn(&str) -> Namespace| {
        ManuallyDrop::new(Vec::from_iter((0..scaled(count)).map(|_| make("team"))))
    };
    let (enabled, plain) = (namespaces(100, Namespace::enabled), namespaces(20, Namespace::plain));
    cluster::stop_controllers();
    let (few, many, others) = (scaled(1000), scaled(10_000), scaled(20_000));
    let controller = Process::of_pod(&install::leader());
    let webhooks = Vec::from_iter(install::pods("webhook").iter().map(Process::of_pod));
    let peak = |report: &mut Report, jobs, name: &str| {
        let cpu = relist(controller, jobs);
        report.figure(&format!("CPU for a relist, {name}"), cpu, "s");
        report.figure(&format!("peak memory, {name}"), controller.peak_mib(), "MiB");
        let webhook = webhooks.iter().map(|replica| replica.peak_mib());
        report.figure("the same of a webhook replica", webhook.fold(0.0, f64::max), "MiB");
        controller.peak_mib()
    };

    let alone = Reaction::measure(&enabled[0]);
    peak(report, 0, "empty cluster");
    spread(0..few, &enabled, add_job);
    let small = peak(report, few, &format!("{few} Jobs and as many pods"));
    let before = controller.cpu_seconds();
    spread(few..many, &enabled, add_job);
    controller.wait_until_idle();
    let micros = (controller.cpu_seconds() - before) / (many - few) as f64 * 1e6;
    report.figure("CPU to follow a new Job and its pod", micros, "µs");
    let crowded = Reaction::measure(&enabled[0]);
    let large = peak(report, many, &format!("{many} Jobs and as many pods"));
    report.check("the controller at full size", large, "MiB", AtMost(64.0));
    report.check("ten times the objects / the tenth", large / small, "×", AtMost(10.0));
    let each = (large - small) * 1024.0 / (many - few) as f64;
    report.figure("peak memory per further Job and its pod", each, "KiB");
    let size = enabled[0].list("pod", "")[0].to_string().len();
    report.figure("size of a pod", size as f64 / 1e3, "kB");

    spread(0..others, &plain, add_foreign_pod);
    let largest = peak(report, many, &format!("and {others} pods not opted in"));
    report.check("added by those", largest - large, "MiB", AtMost(16.0));

    let alone = alone.report(report, "empty cluster");
    let crowded = crowded.report(report, &format!("{many} Jobs"));
    report.check("stuck pod seen to patch sent, p99", crowded, "ms", AtMost(100.0));
    report.check("the same / on the empty cluster", crowded / alone, "×", AtMost(2.0));
}

/// Adds the objects with these numbers, evenly over the namespaces.
fn spread(numbers: Range<usize>, namespaces: &[Namespace], add: fn(&Namespace, &str)) {
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            let own = numbers.clone().skip(writer).step_by(WRITERS);
            let add = move |n| add(&namespaces[n % namespaces.len()], &format!("reports-{n}"));
            scope.spawn(move || own.for_each(add));
        }
    });
}

fn add_job(namespace: &Namespace, name: &str) {
    workload::run(namespace, &workload::job(name));
}

/// A pod of the kind that lastcall would end if its namespace opted in, which is the worst case.
fn add_foreign_pod(namespace: &Namespace, name: &str) {
    let job = json!({"metadata": {"name": name, "uid": name}});
    namespace.create(&workload::pod(&job, 1));
}

/// Makes the controller list everything again while it holds `jobs` Jobs and as many pods.
/// Returns the CPU seconds that this took it.
fn relist(controller: Process, jobs: usize) -> f64 {
    let cached = || install::metric("controller", "lastcall_cached_objects", &[]);
    until("the controller to hold every object", || cached() >= 2.0 * jobs as f64);
    let (log, before) = (AuditLog::from_now(), controller.cpu_seconds());
    cluster::compact();
    until("the controller to list Jobs and pods again", || {
        let requests = log.requests_by(CONTROLLER);
        let has_listed = |resource| requests.iter().any(|request| lists(request, resource));
        has_listed("jobs") && has_listed("pods")
    });
    controller.wait_until_idle();
    install::leader();
    controller.cpu_seconds() - before
}

fn lists(request: &Value, resource: &str) -> bool {
    let is_list =
        request["verb"] == "list" || request.text("/requestURI").contains("sendInitialEvents=true");
    is_list
        && request["objectRef"]["resource"] == resource
        && request["responseStatus"]["code"] == 200
}
