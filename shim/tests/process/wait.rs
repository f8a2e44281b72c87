//! Waiting for what should happen, and for what should not.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

const DEADLINE: Duration = Duration::from_secs(60);

pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < DEADLINE, "timed out waiting for {what}");
        sleep(Duration::from_millis(5));
    }
}

/// Gives something that must not happen the time to happen.
pub fn settle() {
    sleep(Duration::from_millis(300));
}
