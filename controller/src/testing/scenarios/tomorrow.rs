//! What Kubernetes 1.36 does, and the test cluster does not.

use super::*;

#[tokio::test(start_paused = true)]
async fn a_stopped_console_can_fail_although_suspension_removes_its_start_time() {
    let server = cluster(console("shell"));
    let mut replica = Replica::start(&server);
    replica.run_for(5).await;
    // The second time, Kueue removes it after lastcall's write.
    for _ in 0..2 {
        server.change(
            "Job",
            "shell",
            json!({"spec": {"suspend": true}, "status": {"startTime": null}}),
        );
        replica.run_for(5).await;
        let status = &server.get("Job", "shell").unwrap()["status"];
        assert_eq!(status["conditions"][0]["reason"], "ConsoleAborted");
        assert!(status["startTime"].is_string(), "{status}");
    }
    assert_eq!(server.events("ConsoleAborted").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_a_native_sidecar_can_restart_whole_is_left_alone() {
    let rules = json!([{"action": "RestartAllContainers"}]);
    let native = json!({"name": "watcher", "restartPolicy": "Always", "restartPolicyRules": rules});
    let server = cluster([held_pod("held").with(json!({"spec": {"initContainers": [native]}}))]);
    Replica::start(&server).run_for(60).await;
    assert_eq!(codes(&server, "PATCH"), [] as [u16; 0]);
}
