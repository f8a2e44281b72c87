//! The series that name workloads.

use super::*;

const SERIES: &str = "lastcall_workload_trouble{";

#[tokio::test(start_paused = true)]
async fn at_the_cap_each_namespace_keeps_a_series_and_the_rest_are_counted() {
    let crowd = (0..5).flat_map(|number| overdue_job(&format!("a{number}"), "ErrImagePull"));
    let other = overdue_job("z", "ErrImagePull")
        .map(|it| it.with(json!({"metadata": {"namespace": "zoo"}})));
    let server = ApiServer::holding(
        crowd.chain(other).chain([namespace("shop", "audit"), namespace("zoo", "audit")]),
    );
    let mut replica = Replica::with(&server, "first", json!({"metrics": {"maxWorkloads": 2}}));
    replica.run_for(10).await;
    assert_eq!(replica.samples(SERIES), [""; 0]);

    replica.run_for(10).await;
    let zoo = r#"lastcall_workload_trouble{workload_namespace="zoo",kind="Job",name="z",reason="cannot-start"} 1"#;
    assert!(replica.samples(SERIES).len() == 2 && replica.samples(zoo).len() == 1);
    assert_eq!(replica.samples("lastcall_workload_trouble_dropped 4").len(), 1);
    assert_eq!(replica.samples("lastcall_namespace_actions_total{").len(), 2);

    server.put(namespace("zoo", "false"));
    (1..5).for_each(|number| server.remove("Job", &format!("a{number}")));
    server.change("Job", "a0", json!({"spec": {"suspend": true}}));
    replica.run_for(2).await;
    assert_eq!(replica.samples(SERIES), [""; 0]);
    assert_eq!(replica.samples("lastcall_namespace_actions_total{").len(), 1);
}
