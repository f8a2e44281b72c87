//! The circuit breaker counts what took effect, and nothing else.

use super::*;

fn failing(count: usize, cleanup: &str) -> ApiServer {
    cluster((0..count).flat_map(|number| failing_deployment(&format!("web-{number}"), cleanup)))
}

async fn counted(server: &ApiServer) -> (usize, bool) {
    let state = crate::breaker::read(server.client(), "lastcall", "breaker").await.unwrap();
    (state.actions.len(), state.open)
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_keeps_failing_is_not_counted_and_leaves_one_save_and_an_event() {
    let server = failing(1, "delete");
    server.fail("DELETE deployments", Fault::Refused(500), ALWAYS);
    let mut replica = Replica::start(&server);
    replica.run_for(300).await;
    assert!(server.requests("DELETE deployments").len() > 5);
    assert_eq!(counted(&server).await, (0, false));
    assert_eq!(
        (server.all("ControllerRevision").len(), server.events("WriteFailed").len()),
        (1, 1)
    );

    server.heal();
    replica.run_for(125).await;
    assert_eq!((server.all("Deployment").len(), server.all("ControllerRevision").len()), (0, 1));
    assert_eq!(counted(&server).await, (1, false));
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_whose_reply_is_lost_is_counted() {
    for cleanup in ["rollback", "scale-to-zero", "delete"] {
        let server = failing(1, cleanup);
        server.fail("PATCH deployments", Fault::ReplyLost, 1);
        server.fail("DELETE deployments", Fault::ReplyLost, 1);
        Replica::start(&server).run_for(60).await;
        assert_eq!(counted(&server).await, (1, false), "{cleanup}");
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_destroyed_while_the_count_cannot_be_stored() {
    let server = failing(1, "delete");
    server.fail("POST configmaps", Fault::Refused(500), ALWAYS);
    Replica::start(&server).run_for(300).await;
    assert_eq!((server.all("Deployment").len(), server.events("WriteFailed").len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn it_opens_at_the_limit_and_stays_open_for_the_next_leader() {
    let server = failing(7, "delete");
    Replica::start(&server).run_for(60).await;
    assert_eq!((server.all("Deployment").len(), counted(&server).await), (2, (5, true)));
    Replica::with(&server, "second", json!({})).run_for(1800).await;
    assert_eq!((server.all("Deployment").len(), server.events("BreakerOpen").len()), (2, 1));
}

fn tenants(counts: &[usize]) -> ApiServer {
    ApiServer::holding(counts.iter().enumerate().flat_map(|(tenant, &count)| {
        let name = format!("tenant-{tenant}");
        let all = (0..count)
            .flat_map(move |it| failing_deployment(&format!("web-{tenant}-{it}"), "delete"));
        [namespace(&name, "true")].into_iter().chain(all.map(move |it| it.within(&name)))
    }))
}

#[tokio::test(start_paused = true)]
async fn a_namespace_that_reaches_its_own_limit_is_stopped_and_reset_alone() {
    let server = tenants(&[9, 1]);
    let config = json!({"deployments": {"breaker": {"perNamespace": 3}}});
    let mut replica = Replica::with(&server, "first", config);
    replica.run_for(60).await;
    assert_eq!((server.all("Deployment").len(), counted(&server).await), (6, (2, false)));
    assert!(server.events("BreakerOpen")[0].contains(r#"{"data":{"stopped.tenant-0":null}}"#));

    server.change("ConfigMap", "breaker", json!({"data": {"stopped.tenant-0": null}}));
    replica.run_for(60).await;
    assert_eq!(server.all("Deployment").len(), 4);
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_many_namespaces_still_stops_them_all() {
    let server = tenants(&[2; 8]);
    let config = json!({"deployments": {"breaker": {"perNamespace": 1}}});
    Replica::with(&server, "first", config).run_for(60).await;
    assert_eq!((server.all("Deployment").len(), counted(&server).await), (11, (5, true)));
}
