//! The time of day, and how long to wait after a failure.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::Timestamp;

#[cfg(not(test))]
pub(crate) fn now() -> Timestamp {
    Timestamp::now()
}

/// In tests it follows tokio's clock, which they pause.
#[cfg(test)]
pub(crate) fn now() -> Timestamp {
    thread_local!(static START: tokio::time::Instant = tokio::time::Instant::now());
    Timestamp::constant(1_800_000_000, 0) + START.with(tokio::time::Instant::elapsed)
}

/// The wait after one more failure: from half a second to two minutes, with jitter.
pub(crate) fn backoff(earlier_failures: u32) -> Duration {
    let waits = ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_jitter();
    let mut waits = waits.with_max_delay(Duration::from_secs(60)).without_max_times().build();
    waits.nth(earlier_failures.min(8) as usize).unwrap_or_default()
}
