//! The pace at which overdue Jobs are failed.

use super::*;

fn overdue(count: usize, reason: &str) -> impl Iterator<Item = Value> {
    (0..count).flat_map(move |number| overdue_job(&format!("{reason}-{number}"), reason))
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_released_at_the_set_pace() {
    let server = cluster(overdue(5, "ErrImagePull"));
    Replica::with(&server, "first", json!({"backlog": {"perMinute": 6}})).run_for(120).await;
    assert_eq!(gaps(&server, "PATCH jobs"), [10; 4]);
}

#[tokio::test(start_paused = true)]
async fn jobs_that_are_only_slow_to_start_use_up_no_places() {
    let server = cluster(overdue(30, "ContainerCreating").chain(overdue(3, "ErrImagePull")));
    Replica::start(&server).run_for(3).await;
    assert_eq!(server.events("StartTimeout").len(), 3);
}

#[tokio::test(start_paused = true)]
async fn namespaces_take_turns() {
    let lone = overdue_job("lone", "ErrImagePull").map(|object| object.within("tiny"));
    let server =
        cluster(overdue(150, "ErrImagePull").chain(lone).chain([namespace("tiny", "true")]));
    Replica::start(&server).run_for(3).await;
    assert_eq!(codes(&server, "PATCH jobs/lone"), [200]);
    assert_eq!(server.requests("PATCH jobs").len(), 3);
}

#[tokio::test(start_paused = true)]
async fn what_falls_due_while_it_is_watched_does_not_wait_for_the_backlog() {
    let server = cluster(overdue(150, "ErrImagePull"));
    let mut replica = Replica::start(&server);
    replica.run_for(5).await;
    server.put(held_pod("fresh"));
    replica.run_for(1).await;
    assert_eq!(server.get("Pod", "fresh").unwrap()["status"]["phase"], "Succeeded");
}
