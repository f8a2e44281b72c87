//! Does to the cluster what the script says.

use lastcall_tests::{Object, Value, api, cluster, eventually, install, json};

use super::{record::Record, script::Fault};

pub fn inflict(fault: Fault, record: &Record) {
    match fault {
        Fault::KillLeader => kill(&install::leader()),
        Fault::KillWebhooks => eventually("both webhook pods", || {
            Some(install::pods("webhook")).filter(|pods| {
                pods.len() == 2 && pods.iter().all(|pod| pod.condition("Ready").is_some())
            })
        })
        .iter()
        .for_each(kill),
        Fault::RestartApiServer => cluster::restart_api_server(),
        Fault::Compact => drop(compact(record)),
    }
}

/// SIGKILL comes first, because even a forced deletion gives a process time to hand its lease over.
fn kill(pod: &Value) {
    let path = api::path(install::NAMESPACE, "pod", pod.name());
    let running = eventually("the pod to report its container", || {
        api::get(&path).filter(|pod| pod.condition("Ready").is_some())
    });
    cluster::kill_container(running.text("/status/containerStatuses/0/containerID"));
    api::write("DELETE", &path, &json!({"gracePeriodSeconds": 0}));
}

/// Returns the leader's pod if it met a 410. It does not if the outage outlasts its lease or its
/// watches' patience, since it then lists afresh anyway.
pub fn compact(record: &Record) -> Option<Value> {
    let leader = install::leader();
    let log = || api::log(install::NAMESPACE, leader.name(), "controller");
    let before = eventually("the leader's log", log).lines().count();
    cluster::compact();
    let line = eventually("the leader to list again", || {
        let log = log()?;
        let is_fresh_start =
            |line: &&str| line.contains("listing again") || line.contains("lost the lease");
        log.lines().skip(before).find(is_fresh_start).map(String::from)
    });
    line.contains(r#""class":"expired""#).then(|| {
        record.note_expiry();
        leader
    })
}
