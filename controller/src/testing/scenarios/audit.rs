//! Audit mode writes Events, and nothing else.

use lastcall_policy::Config;
use lastcall_workloads::{Index, rules};

use super::*;
use crate::{clock, survey::Survey};

/// Work for every rule.
fn workloads() -> Vec<Value> {
    let [_, stray] = console("stray");
    let orphan = json!({"metadata": {"ownerReferences": null, "labels": {"job-name": "stray"}}});
    let saved =
        json!({"version": 1, "action": "deployment-deleted", "at": ago(9_000_000), "reason": ""});
    let save = json!({"data": {"version": 1, "outcome": saved, "deployment": object("Deployment", "old")}});
    let cleanups = ["rollback", "scale-to-zero", "delete"];
    let singles = [
        held_pod("held"),
        finished_job("finished"),
        stray.with(orphan),
        object("ControllerRevision", "save").labelled("saved", "true").with(save),
    ];
    (singles.into_iter())
        .chain(console("shell"))
        .chain(overdue_job("stuck", "ErrImagePull"))
        .chain(cleanups.into_iter().flat_map(|cleanup| failing_deployment(cleanup, cleanup)))
        .collect()
}

/// The plurals of the kinds that are written to.
async fn written(label: &str, config: Value) -> Vec<String> {
    let server = ApiServer::holding(workloads().into_iter().chain([namespace("shop", label)]));
    Replica::with(&server, "first", config).run_for(600).await;
    let writes = ["POST", "PUT", "PATCH", "DELETE"].iter().flat_map(|verb| server.requests(verb));
    let kinds = writes.map(|write| write.line.split([' ', '/']).nth(1).unwrap().to_owned());
    std::collections::BTreeSet::from_iter(kinds).into_iter().collect()
}

#[tokio::test(start_paused = true)]
async fn no_rule_writes_in_audit_mode() {
    assert_eq!(written("audit", json!({})).await, ["events", "leases"]);
    assert_eq!(written("true", json!({"audit": true})).await, ["events", "leases"]);
    let all = "configmaps controllerrevisions deployments events jobs leases pods replicasets";
    assert_eq!(written("true", json!({})).await.join(" "), all);
}

/// A new rule fails this until [`workloads`] has work for it.
#[tokio::test(start_paused = true)]
async fn the_workloads_give_every_rule_something_to_do() {
    let survey = Survey::take(cluster(workloads()).client(), None, &Config::default()).await;
    let (shop, later) =
        (&survey.unwrap().namespaces["shop"], clock::now() + jiff::Span::new().hours(1));
    for (position, rule) in rules::ALL.iter().enumerate() {
        let mut uids = Index::uids(shop, rule.kind).chain([&shop.uid]);
        assert!(
            uids.any(|uid| !(rule.decide)(shop, uid, later).effects.is_empty()),
            "rule {position}"
        );
    }
}
