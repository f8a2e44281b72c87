//! The reasons for which a workload needs attention.

lastcall_policy::codes! {
    /// Why a workload needs attention.
    Trouble -> &'static str {
        /// Only sidecars keep a pod from ending, and their time is up.
        HeldBySidecar = "held-by-sidecar",
        /// A Job's work cannot start.
        CannotStart = "cannot-start",
        /// A Job's pod cannot be created or scheduled.
        CannotSchedule = "cannot-schedule",
        /// The current revision crashes, or cannot start.
        RolloutFailing = "rollout-failing",
        /// Admission refuses a CronJob's Jobs.
        RunsRefused = "runs-refused",
    }
}
