//! The names of lastcall's labels and annotations.

/// What every key starts with.
pub const PREFIX: &str = "lastcall.dev/";

/// The name under which lastcall owns the fields that it writes.
pub const FIELD_MANAGER: &str = "lastcall";

/// Label: opts a namespace in, or a workload out.
pub const ENABLED: &str = "lastcall.dev/enabled";
/// Annotation: containers that are sidecars, beside those the catalogue knows.
pub const SIDECARS: &str = "lastcall.dev/sidecars";
/// Label: this Job is a console, or this pod belongs to one. Also the name of the scheduling gate.
pub const CONSOLE: &str = "lastcall.dev/console";
/// Annotation: why a console was opened.
pub const REASON: &str = "lastcall.dev/reason";

/// Written label: lastcall handled this Job or Pod at admission.
pub const MANAGED: &str = "lastcall.dev/managed";
/// Written annotation: the completion plan.
pub const PLAN: &str = "lastcall.dev/plan";
/// Written annotation: what the controller did.
pub const OUTCOME: &str = "lastcall.dev/outcome";
/// Written annotation: why a workload failed.
pub const EVIDENCE: &str = "lastcall.dev/evidence";
/// Written annotation: the controller has seen a pod's work end.
pub const WORK_OVER: &str = "lastcall.dev/work-over";
/// Written annotation: who opened a console.
pub const CONSOLE_USER: &str = "lastcall.dev/console-user";
/// Written annotation: the UID of a console's one pod.
pub const CONSOLE_POD: &str = "lastcall.dev/console-pod";

// What is known about a revision is kept in labels, because Kubernetes copies annotations back and
// forth between a Deployment and its ReplicaSets.

/// Written revision label: when this revision was found healthy, in Unix seconds.
pub const HEALTHY: &str = "lastcall.dev/healthy";
/// Written revision label: the most restarts that one of its pods had by then. They do not count.
pub const OLD_RESTARTS: &str = "lastcall.dev/old-restarts";
/// Written revision label: when lastcall warned that it will clean up, in Unix seconds.
pub const FAILING_SINCE: &str = "lastcall.dev/failing-since";
/// Written ControllerRevision label: it holds a deleted Deployment.
pub const SAVED: &str = "lastcall.dev/saved";

/// Written pod condition: the postStart hook of the container in its message has not returned.
pub const HOOK_RUNNING: &str = "lastcall.dev/hook-running";

/// Every key that lastcall writes by itself.
pub const WRITTEN: [&str; 11] = [
    MANAGED,
    PLAN,
    OUTCOME,
    EVIDENCE,
    WORK_OVER,
    CONSOLE_USER,
    CONSOLE_POD,
    HEALTHY,
    OLD_RESTARTS,
    FAILING_SINCE,
    SAVED,
];
