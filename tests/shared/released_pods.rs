//! Pods as format 1 wrote them end properly under this controller and this shim.

use lastcall_tests::{
    Manifest, Namespace, Object, Value, json,
    manifest::{SERVE, container, container_without_command, job, pod_spec},
};

const SHIM: &str = "/.lastcall/lastcall-shim";

/// A Job whose pods are as format 1's webhook left them, with these containers using the shim.
fn admitted(name: &str, mut containers: [Value; 2], using_shim: &[usize]) -> Value {
    let mount = json!([{"name": "lastcall-shim", "mountPath": "/.lastcall"}]);
    for &index in using_shim {
        containers[index]["volumeMounts"] = mount.clone();
    }
    let mut spec = pod_spec(containers);
    if !using_shim.is_empty() {
        spec["volumes"] = json!([{"name": "lastcall-shim", "emptyDir": {"medium": "Memory"}}]);
        spec["initContainers"] = json!([{
            "name": "lastcall-shim", "image": "localhost/lastcall:dev", "volumeMounts": mount,
            "command": ["/lastcall-shim", "install", "/.lastcall"],
        }]);
    }
    job(name, spec).with(json!({"spec": {"template": json!({}).labelled("managed", "true")}}))
}

#[test]
fn pods_that_format_1_admitted_end_with_their_mains_result() {
    let ns = Namespace::plain("format-1");
    let wrapped = |name: &str, options: &str, script: &str| {
        let ours = format!("{SHIM} run --name={name} {options} -- sh -c");
        let command: Vec<_> = ours.split_whitespace().chain([script]).collect();
        container(name, "").with(json!({"command": command}))
    };
    let sidecar = "--role=sidecar --main=main --termination-log=/dev/termination-log";
    let quit = json!([SHIM, "quit", "--request=POST http://127.0.0.1:9646/quitquitquit"]);
    let exporter = lastcall_tests::ladder::exporter()
        .with(json!({"lifecycle": {"preStop": {"exec": {"command": quit}}}}));
    let proxy = || container_without_command("istio-proxy", SERVE);
    let shimmed = [wrapped("main", "", "true"), wrapped("vault-agent", sidecar, SERVE)];
    let once = json!({"spec": {"backoffLimit": 0}});
    let jobs = [
        (admitted("shimmed", shimmed, &[0, 1]), "Complete", ""),
        (admitted("hooked", [container("main", "sleep 2"), exporter], &[1]), "Complete", "phase"),
        (admitted("plain", [container("main", "true"), proxy()], &[]), "Complete", "phase"),
        (
            admitted("failed", [container("main", "false"), proxy()], &[]).with(once),
            "Failed",
            "deadline",
        ),
    ];
    for (job, ..) in &jobs {
        ns.create(job);
        ns.pod_of(job.name());
    }

    ns.change(&json!({}).labelled("enabled", "true"));

    for (job, result, method) in &jobs {
        ns.wait_for_job(job.name(), result);
        assert_eq!(ns.pod_of(job.name()).written("outcome").text("/method"), *method);
    }
    ns.wait_until_nothing_runs();
    assert_eq!(ns.list("pod", "").len(), jobs.len());
}
