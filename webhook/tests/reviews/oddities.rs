//! Pods with restart rules, signed arguments, very many containers or very many bytes.

use serde_json::{Value, json};

use crate::client::{Client, review};

fn pod(containers: impl IntoIterator<Item = Value>) -> Value {
    let spec = json!({"restartPolicy": "Never", "containers": Vec::from_iter(containers)});
    json!({"kind": "Pod", "metadata": {}, "spec": spec})
}

fn container(name: &str) -> Value {
    json!({"name": name, "command": ["run"]})
}

fn draining(count: usize) -> Value {
    let mut pod = pod((0..count).map(|number| container(&format!("worker-{number}"))));
    pod["metadata"]["annotations"]["lastcall.dev/drain"] = "true".into();
    pod
}

#[tokio::test]
async fn a_rule_that_restarts_all_containers_rules_out_the_shim_and_a_console() {
    let client = Client::new("");
    let mut pod = pod([container("main"), container("daprd")]);
    let rules = json!([{"action": "RestartAllContainers"}]);
    pod["spec"]["initContainers"] =
        json!([{"name": "a", "restartPolicy": "Always", "restartPolicyRules": rules}]);
    assert_eq!(client.create(&pod).await.unwrap(), pod);

    let console = json!({
        "kind": "Job", "metadata": {"labels": {"lastcall.dev/console": "true"}},
        "spec": {"template": {"metadata": {}, "spec": pod["spec"]}},
    });
    assert!(
        client.create(&console).await.unwrap_err().contains("restartPolicyRules must be unset")
    );
}

#[tokio::test]
async fn a_hook_that_a_resize_can_run_is_not_taken_for_a_deletion() {
    let mut pod = draining(2);
    let restarts = json!([{"resourceName": "memory", "restartPolicy": "RestartContainer"}]);
    pod["spec"]["containers"][0]["resizePolicy"] = restarts;
    let admitted = Client::new("").create(&pod).await.unwrap();
    let is_certain =
        |index: usize| admitted["spec"]["containers"][index].to_string().contains("--certain");
    assert_eq!([0, 1].map(is_certain), [false, true]);
}

#[tokio::test]
async fn arguments_that_an_injector_has_signed_are_never_changed() {
    let client = Client::new("");
    let mut signed = client.create(&pod([container("main"), container("daprd")])).await.unwrap();
    let main = &mut signed["spec"]["containers"][0];
    main["args"] =
        std::mem::replace(&mut main["command"], json!(["/azure-keyvault/azure-keyvault-env"]));
    assert_eq!(client.create(&signed).await.unwrap(), signed);
}

#[tokio::test]
async fn the_drain_patch_grows_in_proportion_to_the_containers() {
    let client = Client::new("");
    let mut sizes = Vec::new();
    for count in [20, 200] {
        let admitted = client.create(&draining(count)).await.unwrap();
        assert_eq!(client.create(&admitted).await.unwrap(), admitted);
        sizes.push(admitted.to_string().len());
    }
    assert!(sizes[1] <= 10 * sizes[0], "{sizes:?}");
}

#[tokio::test]
async fn a_patch_that_etcd_could_not_store_is_not_sent() {
    let mut large = draining(200);
    large["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": "x".repeat(1_350_000)}]);
    let response = Client::new("").ask("/mutate", &review(&large)).await;
    assert!(response["patch"].is_null() && response["warnings"].to_string().contains("etcd"));
}

#[tokio::test]
async fn a_copy_loses_the_outcome_and_the_deadline_that_ended_its_original() {
    let mut copy = pod([container("main")]);
    let outcome = json!({"version": 1, "action": "sidecars-stopped", "at": "2026-01-01T00:00:00Z", "reason": "", "method": "deadline"});
    copy["metadata"]["annotations"]["lastcall.dev/outcome"] = outcome.to_string().into();
    copy["spec"]["activeDeadlineSeconds"] = 1.into();
    let admitted = Client::new("").create(&copy).await.unwrap().to_string();
    assert!(!admitted.contains("outcome") && !admitted.contains("activeDeadline"), "{admitted}");
}
