//! Arithmetic on times that come from outside, which must not overflow.

use std::time::Duration;

use jiff::Timestamp;
use lastcall_policy::duration::between;

/// The moment that is `wait` later than `start`.
pub(crate) fn after(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// `first`, doubled `times` times, and at most `longest`.
pub(crate) fn doubled(first: Duration, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(times)).min(longest)
}

/// A moment as Kubernetes writes it: to the second.
pub(crate) fn stamp(moment: Timestamp) -> String {
    format!("{moment:.0}")
}

/// When to look again at what was due at `due`: the longer it has been overdue, the more rarely.
pub(crate) fn later_again(due: Timestamp, now: Timestamp) -> Timestamp {
    due.max(after(now, between(due, now).clamp(Duration::from_secs(3), Duration::from_secs(300))))
}

/// The wait after one more failure: from half a second to two minutes, and never quite the same.
pub(crate) fn backoff(earlier_failures: u32) -> Duration {
    let wait = doubled(Duration::from_millis(500), earlier_failures, Duration::from_secs(120));
    wait.mul_f64(1.0 + fastrand::f64() / 5.0)
}
