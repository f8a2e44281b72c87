//! The promises of draining that rest on the arrival window, and so need a quiet cluster.

use lastcall_tests::{
    Install, Manifest, Namespace, Object, Value,
    draining::{draining, quitting_worker, server, serving},
    eventually, json,
    manifest::{container, container_without_command},
};

/// So long that waiting it out fails the test.
const ENDLESS: u32 = 3600;

/// A script that appends the time to `/host/FILE`.
fn stamp(file: &str) -> String {
    format!("read -r now _ </proc/uptime; echo $now >>/host/{file}")
}

/// Waits for the `index`th time in a file that [`stamp`] writes, in seconds.
fn stamped(ns: &Namespace, file: &str, index: usize) -> f64 {
    eventually(&format!("time {index} in {file}"), || {
        std::fs::read_to_string(ns.host_folder().join(file)).ok()?.lines().nth(index)?.parse().ok()
    })
}

#[test]
fn a_drain_hook_outlives_its_process_only_with_lastcall() {
    let _quiet = Install::take();
    let (with, without) = (Namespace::enabled("hook-outlives"), Namespace::plain("hook-dies"));
    for ns in [&with, &without] {
        ns.create(&ns.draining_pod(30, [quitting_worker(), server("peer")]));
    }
    for ns in [&with, &without] {
        ns.wait_until_started(&["worker", "peer"]);
        ns.ready_pod("");
    }

    assert_eq!(with.drain(), ["worker quit", "worker drained", "peer stopped"]);

    let mut journal = without.drain();
    journal.sort();
    assert_eq!(journal, ["peer stopped", "worker quit"]);
}

/// A server whose drain is a request to itself, answered after two seconds.
fn with_http_hook(make: fn(&str, &str) -> Value, name: &str, port: u16) -> Value {
    let script = format!(
        "mkdir -p /tmp/cgi-bin; cd /tmp/cgi-bin
         printf '%s\\n' '#!/bin/sh' '{}' 'echo; echo done' >drain; chmod +x drain
         httpd -p {port} -h /tmp; {}",
        draining(name, 2),
        serving(name),
    );
    make(name, &script).with(
        json!({"lifecycle": {"preStop": {"httpGet": {"port": port, "path": "/cgi-bin/drain"}}}}),
    )
}

#[test]
fn eleven_different_containers_all_drain_before_any_is_stopped() {
    let _quiet = Install::take();
    let ns = Namespace::enabled("eleven");
    let unwrapped = |name| container_without_command(name, &serving(name));
    let sleep_hook = json!({"lifecycle": {"preStop": {"sleep": {"seconds": 2}}}});
    let containers = [
        server("exec").pre_stop(&draining("exec", 1)),
        server("exec-slow").pre_stop(&draining("exec-slow", 5)),
        unwrapped("exec-unwrapped").pre_stop(&draining("exec-unwrapped", 4)),
        with_http_hook(container, "http", 8001),
        with_http_hook(container_without_command, "http-unwrapped", 8002),
        server("sleep").with(sleep_hook.clone()),
        unwrapped("sleep-unwrapped").with(sleep_hook),
        server("none"),
        unwrapped("none-unwrapped"),
        server("read-only").with(json!({"securityContext": {"readOnlyRootFilesystem": true}})),
        server("starved")
            .pre_stop(&draining("starved", 1))
            .with(json!({"resources": {"limits": {"cpu": "10m"}}})),
    ];
    let names = containers.each_ref().map(|each| each.text("/name"));
    let own_user = |(each, user): (&Value, u32)| {
        each.clone().with(json!({"securityContext": {"runAsUser": user}}))
    };
    let pod = ns.draining_pod(170, containers.iter().zip((0..).step_by(1000)).map(own_user));
    assert_eq!(ns.apply(pod), "");
    ns.wait_until_started(&names);
    ns.ready_pod("");

    let journal = ns.drain();

    let first_stop = journal.iter().position(|line| line.ends_with("stopped")).unwrap();
    let (before, after) = journal.split_at(first_stop);
    for name in ["exec", "exec-slow", "exec-unwrapped", "http", "http-unwrapped", "starved"] {
        assert!(before.contains(&format!("{name} drained")), "{name} was cut short: {journal:?}");
    }
    for name in names {
        assert!(after.contains(&format!("{name} stopped")), "{name} got no signal: {journal:?}");
    }
}

#[test]
fn a_crash_outside_a_drain_waits_for_no_hook_and_no_peer() {
    let _quiet = Install::take();
    let ns = Namespace::enabled("crash");
    let crashes_once =
        "[ ! -e /host/crashed ] || { echo flaky restarted >>/host/journal; exec sleep 3600; }
        until [ -e /host/go ]; do sleep 0.2; done; touch /host/crashed; exit 1";
    let flaky =
        container("flaky", crashes_once).pre_stop("echo hooked >>/host/journal; sleep 3600");
    ns.create(&ns.draining_pod(ENDLESS, [flaky, server("peer")]));
    ns.wait_until_started(&["peer"]);

    ns.touch("go");

    let journal = eventually("the restart", || Some(ns.journal()).filter(|lines| lines.len() > 1));
    assert_eq!(journal, ["peer started", "flaky restarted"]);
}

#[test]
fn a_liveness_restart_waits_only_the_arrival_window_and_the_next_drain_is_correct() {
    let _quiet = Install::take();
    let ns = Namespace::enabled("liveness");
    let script = serving("probed")
        .replace("trap '", &format!("rm -f /host/sick; trap '{}; ", stamp("signalled")));
    let probe = json!({"exec": {"command": ["test", "!", "-e", "/host/sick"]}, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 1});
    let probed = container("probed", &script)
        .pre_stop(&stamp("hooked"))
        .with(json!({"livenessProbe": probe}));
    let containers = [
        probed,
        server("slow").pre_stop(&draining("slow", 6)),
        container_without_command("unwrapped", &serving("unwrapped")),
    ];
    ns.create(&ns.draining_pod(ENDLESS, containers));
    ns.wait_until_started(&["probed", "slow", "unwrapped"]);

    ns.touch("sick");

    let delay = stamped(&ns, "signalled", 0) - stamped(&ns, "hooked", 0);
    assert!((2.0..60.0).contains(&delay), "the restart was held up for {delay:.1}s");
    eventually("the restart", || {
        ns.journal().iter().filter(|line| *line == "probed started").nth(1).map(drop)
    });
    assert_eq!(ns.journal_without_starts(), ["probed stopped"]);

    let mut journal = ns.drain();
    journal[2..].sort();
    assert_eq!(
        journal[1..],
        ["slow drained", "probed stopped", "slow stopped", "unwrapped stopped"]
    );
}
