//! Which method each sidecar gets, and what is done to the mains beside it.
#![allow(clippy::unwrap_used, clippy::panic)]

use lastcall_policy::{Config, Plan, Settings, Source, method::Method, model::Pod};
use serde_json::{Value, json};

fn merged(mut base: Value, more: &Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// The plan for a main and a sidecar `side`, each with these fields beside the usual ones.
fn plan(main: &Value, sidecar: &Value, spec: &Value, strategy: &str, limit: Option<u32>) -> Plan {
    let containers = [
        merged(json!({"name": "work", "image": "work:1", "command": ["run"]}), main),
        merged(json!({"name": "side", "image": "side:1"}), sidecar),
    ];
    let pod: Pod = serde_json::from_value(json!({
        "metadata": {"annotations": {"lastcall.dev/sidecars": "side", "lastcall.dev/strategy": strategy}},
        "spec": merged(json!({"restartPolicy": "Never", "containers": containers}), spec),
    }))
    .unwrap();
    Plan::in_job(&pod, limit, &Settings::read(&pod.metadata, Source::Pod), &Config::default())
}

#[test]
fn a_sidecar_gets_the_first_rung_that_is_safe() {
    use Method::{Ask, Phase, Replace, Wrap};
    let (none, retries) = (json!({}), json!({"restartPolicy": "OnFailure"}));
    let https = json!({"postStart": {"httpGet": {"port": 1, "scheme": "HTTPS"}}});
    let shared = json!({"shareProcessNamespace": true});
    for (sidecar, spec, limit, method) in [
        (json!({"command": ["run"]}), &none, 1, Wrap),
        (json!({"command": ["/init"]}), &none, 1, Phase),
        (json!({}), &none, 1, Replace),
        (json!({}), &retries, 1, Phase),
        (json!({}), &retries, 2, Replace),
        (json!({"imagePullPolicy": "Always"}), &none, 1, Phase),
        (json!({"image": "registry:5000/side"}), &none, 1, Phase),
        (json!({"image": "side:latest@sha256:00"}), &none, 1, Phase),
        (json!({"image": "side@sha256:00"}), &none, 1, Replace),
        (json!({"image": "side", "imagePullPolicy": "Never"}), &none, 1, Replace),
        (json!({"image": "locust_exporter"}), &retries, 1, Ask),
        (json!({"image": "locust_exporter:1", "lifecycle": https}), &none, 1, Replace),
        (
            json!({"image": "locust_exporter:1", "lifecycle": {"stopSignal": "SIGINT"}}),
            &none,
            1,
            Replace,
        ),
        (json!({"image": "cloud-sql-proxy:2", "args": ["--quitquitquit"]}), &none, 1, Replace),
        (json!({"image": "fluent-bit:3"}), &none, 1, Replace),
        (json!({"image": "fluent-bit:3"}), &retries, 6, Ask),
        (json!({"image": "fluent-bit"}), &none, 1, Ask),
        (json!({"image": "fluent-bit"}), &shared, 1, Phase),
        (json!({"image": "aws-for-fluent-bit"}), &none, 1, Phase),
    ] {
        let plan = plan(&none, &sidecar, spec, "auto", Some(limit));
        assert_eq!(plan.containers[1].method, Some(method), "{sidecar} {spec} {limit}");
        assert_eq!(plan.needs_image(), method != Phase, "{sidecar} {spec} {limit}");
    }
}

#[test]
fn a_main_is_supervised_only_where_it_must_be_and_else_left_to_the_controllers_word() {
    let (none, retries) = (json!({}), json!({"restartPolicy": "OnFailure"}));
    let host_ipc = json!({"hostIPC": true});
    for (main, spec, expected) in [
        (json!({}), &none, "exec"),
        (json!({"command": ["/init"]}), &none, "exec"),
        (json!({}), &retries, "run"),
        (json!({"command": ["/init"]}), &retries, "word"),
        (json!({"command": []}), &none, "word"),
        (json!({}), &host_ipc, "word"),
        (json!({"securityContext": {"privileged": true}}), &none, "word"),
        (json!({"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}), &none, "word"),
        (json!({"command": ["sh", "-c", "exec /bin/unshare -Ui run"]}), &none, "word"),
    ] {
        let plan = plan(&main, &json!({"command": ["run"]}), spec, "auto", None);
        let found = match (&plan.containers[0], &plan.why_not_watched) {
            (work, None) if work.execs => "exec",
            (work, None) if work.wrapped => "run",
            (work, Some(_)) if !work.wrapped => "word",
            other => panic!("{other:?}"),
        };
        assert_eq!((found, plan.containers[1].method), (expected, Some(Method::Wrap)), "{main}");
    }
}

#[test]
fn a_pod_that_asks_for_windows_gets_no_linux_image() {
    let requiring = |key: &str, operator: &str, values: &[&str]| {
        let terms =
            json!([{"matchExpressions": [{"key": key, "operator": operator, "values": values}]}]);
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}})
    };
    let (os, build) = ("kubernetes.io/os", "node.kubernetes.io/windows-build");
    let either = requiring(os, "In", &["linux", "windows"]);
    for (spec, is_windows) in [
        (json!({"nodeSelector": {"beta.kubernetes.io/os": "windows"}}), true),
        (json!({"nodeSelector": {build: "10.0.20348"}}), true),
        (requiring(os, "In", &["windows"]), true),
        (requiring(os, "NotIn", &["linux"]), true),
        (requiring(build, "Exists", &[]), true),
        (either.clone(), true),
        (merged(either, &json!({"nodeSelector": {os: "linux"}})), false),
        (requiring(os, "NotIn", &["windows"]), false),
        (requiring(build, "DoesNotExist", &[]), false),
    ] {
        let plan = plan(&json!({}), &json!({"command": ["run"]}), &spec, "auto", None);
        assert_eq!(plan.needs_image(), !is_windows, "{spec}");
    }
}

#[test]
fn a_pod_that_mounts_the_shims_folder_gets_no_shim_however_it_spells_it() {
    let taken = ["/.lastcall", "/.lastcall/", ".lastcall", "//.lastcall/pod", "/./.lastcall"];
    let free = ["/", "/.lastcalls", "/data/.lastcall"];
    for path in taken.into_iter().chain(free) {
        let main = json!({"volumeMounts": [{"name": "data", "mountPath": path}]});
        let plan = plan(&main, &json!({"command": ["run"]}), &json!({}), "auto", None);
        assert_eq!(plan.needs_shim(), free.contains(&path), "{path}");
    }
}

#[test]
fn native_moves_all_but_injected_sidecars_and_names_the_injectors_switch() {
    let none = json!({});
    let moved = plan(&none, &none, &none, "native", None);
    assert_eq!((moved.containers[1].method, moved.problems.len()), (Some(Method::Native), 0));

    let injected = plan(&none, &json!({"name": "istio-proxy"}), &none, "native", None);
    assert_eq!(injected.containers[1].method, Some(Method::Phase));
    let warning = injected.problems.last().unwrap().to_string();
    assert!(warning.contains("sidecar.istio.io/nativeSidecar"), "{warning}");
    assert!(!moved.needs_image() && !injected.needs_image());
}
