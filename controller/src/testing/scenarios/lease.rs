//! Leader election.

use super::*;

#[tokio::test(start_paused = true)]
async fn a_leader_that_cannot_renew_stops_before_another_may_take_over() {
    let server = cluster([]);
    let mut replica = Replica::start(&server);
    replica.run_for(5).await;
    assert!(replica.leads());
    server.fail("PUT leases", Fault::Refused(500), ALWAYS);
    replica.run_for(10).await;
    assert!(!replica.leads());
    server.put(held_pod("report"));
    replica.run_for(60).await;
    assert_eq!(codes(&server, "PATCH"), [] as [u16; 0]);

    server.heal();
    replica.run_for(5).await;
    assert_eq!(server.get("Pod", "report").unwrap()["status"]["phase"], "Succeeded");
}

#[tokio::test(start_paused = true)]
async fn a_standby_takes_over_from_a_frozen_leader_which_then_does_nothing() {
    let server = cluster([finished_job("report")]);
    let (mut first, mut second) =
        (Replica::start(&server), Replica::with(&server, "second", json!({})));
    first.run_for(1).await;
    second.run_for(14).await;
    assert!(!second.leads());
    second.run_for(3).await;
    assert!(second.leads());

    first.run_for(3).await;
    assert!(!first.leads());
    assert_eq!(codes(&server, "DELETE jobs"), [200]);
}

#[tokio::test(start_paused = true)]
async fn a_standby_never_takes_a_lease_that_is_being_renewed() {
    let server = cluster([]);
    let (mut first, mut second) =
        (Replica::start(&server), Replica::with(&server, "second", json!({})));
    first.run_for(1).await;
    server.fail("PUT leases", Fault::ReplyLost, 2);
    tokio::join!(first.run_for(120), second.run_for(120));
    assert_eq!((first.leads(), second.leads()), (true, false));
    assert_eq!(server.requests("GET namespaces").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_leader_whose_lease_was_taken_stops_at_its_next_renewal() {
    let server = cluster([]);
    let mut replica = Replica::start(&server);
    replica.run_for(1).await;
    server.change("Lease", "lease", json!({"spec": {"holderIdentity": "second"}}));
    replica.run_for(2).await;
    assert!(!replica.leads());
}
