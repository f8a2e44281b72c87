//! The namespace's label switches both halves of lastcall on and off while they run.

use std::time::{Duration, Instant};

use lastcall_tests::{
    Manifest, Namespace, Object, Value, holds_for, install, json, stuck::unschedulable_job, until,
};

/// Tells every start of lastcall's containers from any other.
fn processes() -> Vec<Value> {
    let pods = ["webhook", "controller"].into_iter().flat_map(install::pods);
    pods.map(|pod| pod["status"]["containerStatuses"][0]["containerID"].clone()).collect()
}

#[test]
fn labelling_and_unlabelling_take_effect_without_a_restart() {
    let before = processes();
    let ns = Namespace::plain("relabel");
    let set_label = |value: Value| {
        let changed = Instant::now();
        ns.change(&json!({"metadata": {"labels": {"lastcall.dev/enabled": value}}}));
        until("admission to follow the label", || {
            ns.dry_run(&unschedulable_job("probe")).written("plan").is_null() == value.is_null()
        });
        println!("label {value}: admission followed after {:.1?}", changed.elapsed());
        changed
    };
    let enable_and_see_fail = |name| {
        let changed = set_label(json!("true"));
        ns.wait_for_event(name, "ScheduleTimeout");
        println!("{name} was failed {:.1?} after the label", changed.elapsed());
    };

    ns.create(&unschedulable_job("first").annotated("schedule-timeout", "1s"));
    holds_for(Duration::from_secs(4), "the Job is left alone", || !ns.is_failing("first"));
    enable_and_see_fail("first");

    // The controller has this Job's timer running when the label goes.
    ns.create(&unschedulable_job("second").annotated("schedule-timeout", "20s"));
    ns.pod_of("second");
    set_label(Value::Null);
    holds_for(Duration::from_secs(25), "the Job is left alone", || !ns.is_failing("second"));
    enable_and_see_fail("second");

    assert_eq!(processes(), before);
}
