//! Waiting for conditions, and waiting side by side.

use std::{
    fmt::Debug,
    thread,
    time::{Duration, Instant},
};

/// Generous, because the tests share two cores with the cluster.
const DEADLINE: Duration = Duration::from_secs(180);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Waits until `probe` gives a value. `what` completes "gave up waiting for".
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    within(DEADLINE, what, probe)
}

/// Waits until `condition` holds.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()));
}

/// [`eventually`] with a deadline of its own.
#[track_caller]
pub fn within<T>(deadline: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(50);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < deadline, "gave up waiting for {what} after {deadline:?}");
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Checks that `condition` stays true, which is the only way to show that something does not happen.
#[track_caller]
pub fn holds_for(period: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        let elapsed = start.elapsed();
        assert!(condition(), "after {elapsed:?} it is no longer true that {what}");
        if elapsed >= period {
            return;
        }
        thread::sleep(2 * LONGEST_PAUSE);
    }
}

/// Runs the independent cases of one test at once, and fails with the names of all that failed.
#[track_caller]
pub fn concurrently<C: Debug + Send>(cases: impl IntoIterator<Item = C>, check: impl Fn(C) + Sync) {
    let failed: Vec<String> = thread::scope(|scope| {
        let start = |case: C| {
            let name: String = format!("{case:?}").chars().take(80).collect();
            let thread = thread::Builder::new().name(name.clone());
            (name, thread.spawn_scoped(scope, || check(case)).expect("start a thread"))
        };
        let running: Vec<_> = cases.into_iter().map(start).collect();
        running
            .into_iter()
            .filter_map(|(name, thread)| thread.join().is_err().then_some(name))
            .collect()
    });
    assert!(failed.is_empty(), "these cases failed: {}", failed.join(", "));
}
