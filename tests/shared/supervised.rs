//! Where the shim stays above a command, the stop signal still reaches the program.

use lastcall_tests::{
    Manifest, Namespace, Object, concurrently, json,
    ladder::{flushing, main},
    manifest::{container, job, pod},
};

#[test]
fn a_command_that_has_changed_its_user_gets_its_signal() {
    let ns = Namespace::enabled("drop-user");
    let sidecar = json!({
        "name": "vault-agent", "image": "localhost/probe:1", "command": ["/probe", "drop"],
        "securityContext": {"capabilities": {"drop": ["ALL"], "add": ["SETUID", "SETGID"]}},
    });
    ns.create(&pod("work", ns.pod_spec([main("true"), sidecar])));
    ns.wait_for_log("work", "vault-agent", "dropped");
    ns.touch("work");
    ns.wait_for_log("work", "vault-agent", "got SIGTERM");
}

#[test]
fn a_program_behind_a_shell_or_in_a_pipeline_flushes() {
    concurrently(["; true", " | cat"], |tail| {
        let ns = Namespace::enabled("behind-shell");
        let sidecar = container("vault-agent", &format!("sh -c \"$SERVER\"{tail}"))
            .with(json!({"env": [{"name": "SERVER", "value": flushing("server", 2)}]}));
        ns.create(&job("work", ns.pod_spec([main("true"), sidecar])));
        let pod = ns.completes_honestly("work").remove(0);
        ns.wait_for_log(pod.name(), "vault-agent", "server flushed");
    });
}

#[test]
fn a_stop_delay_holds_when_a_draining_pod_is_deleted_or_reaches_its_deadline() {
    concurrently(["deleted", "deadline"], |end| {
        let ns = Namespace::enabled("drain-delay");
        let work = "trap 'echo last line >/host/log; exit' TERM; echo main started >>/host/journal; sleep 3600 & wait";
        let ship = "trap exit TERM; echo shipper started >>/host/journal
                    until [ -s /host/log ]; do sleep 0.2; done; sleep 2 & wait; cat /host/log >>/host/journal
                    sleep 3600 & wait";
        let spec = ns.pod_spec([container("main", work), container("vault-agent", ship)]);
        ns.create(&pod("pod", spec).annotated("drain", "true").annotated("stop-delay", "10s"));
        ns.wait_until_started(&["main", "shipper"]);
        match end {
            "deleted" => ns.delete("pod", "pod"),
            _ => drop(ns.patch("pod", "pod", &json!({"spec": {"activeDeadlineSeconds": 1}}))),
        }
        ns.wait_for_journal("last line");
    });
}
