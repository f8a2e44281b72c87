//! Which Deployments count as failed. The actions share one circuit breaker, so they are tested
//! among the exclusive tests.

use lastcall_tests::{
    Manifest, Namespace, Object,
    failing::{crash_loop, crasher, impatient},
    json,
    manifest::{SERVE, container, pod_spec},
    stuck::unstartable,
    until,
};

#[test]
fn every_kind_of_failure_is_caught_and_named() {
    let ns = Namespace::enabled("caught");
    let app = |script| container("app", script);
    let init = json!({"initContainers": [container("migrate", "exit 3")]});
    let glutton = app("exec dd if=/dev/zero of=/dev/null bs=200M")
        .with(json!({"resources": {"limits": {"memory": "32Mi"}}}));
    let unpullable = app(SERVE).with(json!({"image": "localhost/absent:1"}));
    let volume = json!({"volumes": [{"name": "keys", "secret": {"secretName": "no-keys"}}]});
    let mounting =
        app(SERVE).with(json!({"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]}));
    let cases = [
        ("crash", pod_spec([crasher()]), "exit code 7, restart count"),
        ("init", pod_spec([app(SERVE)]).with(init), "container migrate of pod"),
        ("oom", pod_spec([glutton]), "OOMKilled"),
        ("image", pod_spec([unpullable]), "localhost/absent:1"),
        ("secret", pod_spec([unstartable("app")]), r#"secret "absent" not found"#),
        ("volume", pod_spec([mounting]).with(volume), r#"secret "no-keys" not found"#),
        ("blink", pod_spec([app("sleep 2; exit 1")]), "exit code 1"),
    ];
    for (name, spec, _) in &cases {
        ns.create(&impatient(name, spec.clone()));
    }
    ns.ready_pod("app=blink");

    for (name, _, cause) in cases {
        let message = ns.wait_for_event(name, "DeploymentFailed");
        assert!(message.contains(cause), "{name}: {message}");
        assert_eq!(
            ns.get("deployment", name).unwrap()["spec"]["replicas"],
            1,
            "the default is to report"
        );
    }
}

#[test]
fn a_deployment_that_has_not_failed_is_never_acted_on() {
    let ns = Namespace::enabled("spared");
    let ready_unless_told = json!({"readinessProbe": {
        "exec": {"command": ["test", "!", "-e", "/host/unready"]}, "periodSeconds": 1, "failureThreshold": 1,
    }});
    let never_ready = json!({"readinessProbe": {"tcpSocket": {"port": 1}}});
    let recovers = format!("echo >>/host/runs; [ $(wc -l </host/runs) -gt 2 ] || exit 1; {SERVE}");
    let only_one = format!("mkdir /host/first || exit 1; {SERVE}");
    let long_init = json!({"initContainers": [container("warm", SERVE)]});
    let spared = [
        impatient("recovered", ns.pod_spec([container("app", &recovers).with(ready_unless_told)])),
        impatient("one-bad", ns.pod_spec([container("app", &only_one)]))
            .with(json!({"spec": {"replicas": 2}})),
        impatient("slow", pod_spec([container("app", SERVE).with(never_ready)])),
        impatient("slow-init", pod_spec([container("app", SERVE)]).with(long_init)),
        crash_loop("paused"),
        crash_loop("zero").with(json!({"spec": {"replicas": 0}})),
        crash_loop("opted-out").labelled("enabled", "false"),
        crash_loop("mistyped").annotated("max-restarts", "0").annotated("failed-for", "4 seks"),
    ];
    for deployment in &spared {
        ns.create(deployment);
    }
    ns.wait_for_event("paused", "DeploymentFailed");
    ns.patch("deployment", "paused", &json!({"spec": {"paused": true}}));
    ns.wait_until_healthy("one-bad", 1);
    ns.wait_until_healthy("recovered", 1);
    assert_eq!(ns.ready_pod("app=recovered").container_status("app")["restartCount"], 2);
    ns.touch("unready");
    until("the recovered pod to be unready", || {
        ns.list("pod", "app=recovered")[0].condition("Ready").is_none()
    });

    let names: Vec<&str> = spared.iter().map(Object::name).collect();
    for name in &names {
        ns.set_cleanup(name, "delete");
    }
    ns.stay_as_they_are(&names);
    assert_eq!(ns.events("DeploymentFailing"), [] as [lastcall_tests::Value; 0]);
    assert!(ns.wait_for_event("mistyped", "InvalidSetting").contains("failed-for"));
}

#[test]
fn a_bad_rollout_is_only_reported_while_the_old_revision_serves() {
    let ns = Namespace::enabled("rollout");
    let actions = ["delete", "scale-to-zero"];
    for action in actions {
        ns.apply(
            impatient(action, pod_spec([container("app", SERVE)])).labelled("cleanup", action),
        );
    }
    for action in actions {
        ns.ready_pod(&format!("app={action}"));
        ns.apply(crash_loop(action).labelled("cleanup", action));
    }
    for action in actions {
        let message = ns.wait_for_event(action, "DeploymentFailed");
        assert!(message.contains("an older revision still serves"), "{message}");
    }
    ns.stay_as_they_are(&actions);
}
