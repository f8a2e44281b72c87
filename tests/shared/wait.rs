//! `lastcall wait`.

use lastcall_tests::{
    AWAIT_GO, Background, Manifest, Namespace, Object, Value,
    failing::{crash_loop, crasher},
    json,
    manifest::{SERVE, container, deployment, job, pod_spec},
    stuck::{job_with_sidecar, unschedulable_job},
    until,
};

fn once(name: &str, script: &str) -> Value {
    job(name, pod_spec([container("main", script)])).with(json!({"spec": {"backoffLimit": 0}}))
}

#[test]
fn a_viewer_gets_the_jobs_own_result_where_lastcall_does_not_act() {
    let ns = Namespace::plain("wait");
    let viewer = ns.user_with("viewer", "--clusterrole view");
    until("the role to take effect", || viewer.lastcall("restore").output().code == Some(0));
    let ours = json!({"metadata": {"labels": {"step": "migrate"}}});
    ns.create(&once("good", "true").with(ours.clone()));
    ns.create(&once("bad", "echo no such table >/dev/termination-log; exit 3").with(ours));
    ns.create(&once("late", SERVE).with(json!({"spec": {"activeDeadlineSeconds": 3}})));
    ns.create(&once("absent", "").with(json!({"spec": {"template": {"spec": {"containers": [container("main", "").with(json!({"command": ["/absent"]}))]}}}})));

    viewer.lastcall("wait job/good").says(0, &["job/good is complete"]);
    viewer.lastcall("wait job bad").says(3, &["exited with code 3", "message: no such table"]);
    viewer.lastcall("wait job/late").says(124, &["DeadlineExceeded"]);
    viewer.lastcall("wait job/absent").says(125, &["could not start", "/absent"]);
    viewer.lastcall("wait -f -").stdin(once("bad", "")).says(3, &["job/bad has failed"]);
    let report = viewer.lastcall("wait -l step=migrate -o json").report();
    let bad = report.named("/objects", "bad");
    assert_eq!((&report["exitCode"], report.items("/objects").len()), (&json!(3), 2));
    assert_eq!(
        (bad.text("/result"), bad.text("/evidence/containers/0/message")),
        ("failed", "no such table")
    );
    for (wrong, cause) in [
        ("job/other", "there is no job/other"),
        ("pod/a", "is not one of job"),
        ("-l a=b", "no job in the namespace"),
    ] {
        viewer.lastcall(&format!("wait {wrong}")).says(2, &[cause]);
    }
}

#[test]
fn it_says_what_it_waits_for_and_gives_up_when_told_to() {
    let (ns, full) = (Namespace::plain("wait"), Namespace::plain("wait"));
    full.limit_pods(0);
    full.create(&once("quota", "true"));
    ns.create(&unschedulable_job("node"));
    ns.create(&job_with_sidecar("sidecar"));
    ns.create(&job(
        "image",
        pod_spec([container("main", "true").with(json!({"image": "Not An Image"}))]),
    ));

    ns.lastcall("wait job/image job/node --fail-fast")
        .says(125, &["InvalidImageName", "job/node has not ended"]);
    until("the cluster to answer within the timeout", || {
        let said = ns.lastcall("wait job/node --fail-fast --timeout 5s").says(124, &[]);
        said.contains("a node for pod node-")
    });
    for (ns, name, obstacle) in
        [(&full, "quota", "exceeded quota"), (&ns, "sidecar", "the sidecar istio-proxy")]
    {
        ns.lastcall(&format!("wait job/{name} --timeout 1s")).says(124, &[]);
        let mut wait = Background::start(ns.lastcall(&format!("wait job/{name}")));
        wait.wait_for(obstacle);
        ns.delete("job", name);
        assert_eq!(wait.code(), Some(125));
    }
}

#[test]
fn logs_show_each_line_once_across_retries_and_a_ttl_of_zero_hides_nothing() {
    lastcall_tests::concurrently(["Never", "OnFailure"], |policy| {
        let ns = Namespace::enabled("wait");
        let script = format!(
            "echo try >>/host/journal; n=$(wc -l </host/journal); echo same; {AWAIT_GO}; echo same; echo run$n; sleep 2; [ $n = 2 ]"
        );
        let spec = ns.pod_spec([container("main", &script), container("vault-agent", SERVE)]);
        ns.create(
            &job("retried", spec.with(json!({"restartPolicy": policy})))
                .with(json!({"spec": {"ttlSecondsAfterFinished": 0}})),
        );
        let mut wait = Background::start(ns.lastcall("wait job/retried --logs"));
        wait.wait_for("same");
        ns.touch("go");

        assert_eq!(wait.code(), Some(0));
        let printed = wait.printed();
        let lines = Vec::from_iter(printed.lines().filter(|line| !line.starts_with("lastcall: ")));
        assert_eq!(lines, ["same", "same", "run1", "same", "same", "run2"]);
    });
}

#[test]
fn a_rollout_is_waited_for_until_it_is_complete_or_has_failed() {
    let ns = Namespace::plain("wait");
    for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
        ns.create(
            &deployment(&kind.to_lowercase(), pod_spec([container("app", SERVE)]))
                .with(json!({"kind": kind})),
        );
        ns.create(&crash_loop(&format!("bad-{}", kind.to_lowercase())).with(json!({"kind": kind})));
    }
    let stalled = deployment("stalled", pod_spec([crasher().with(container("app", SERVE))]));
    ns.create(&stalled.with(json!({"spec": {"progressDeadlineSeconds": 3}})));

    for kind in ["deployment", "statefulset", "daemonset"] {
        ns.lastcall(&format!("wait {kind}/{kind}")).says(0, &["is rolled out"]);
        ns.ready_pod(&format!("app={kind}"));
        ns.lastcall(&format!("wait {kind}/bad-{kind}")).says(7, &["keeps crashing"]);
    }
    ns.lastcall("wait deployment/stalled").says(124, &["progressDeadlineSeconds"]);
}
