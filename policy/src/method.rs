//! The ways to end a sidecar, best first.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a sidecar is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// The shim supervises its command.
    Wrap,
    /// The shim waits beside it, and asks it to exit.
    Ask,
    /// The controller changes its image to one that exits 0.
    Replace,
    /// The controller gives a pod whose work has failed a deadline, which keeps the sidecar's log.
    Deadline,
    /// The controller writes the pod's phase while the sidecar still runs.
    Phase,
    /// It is made a native sidecar, which Kubernetes stops.
    Native,
}

impl Method {
    /// The form for annotations and messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wrap => "wrap",
            Self::Ask => "ask",
            Self::Replace => "replace",
            Self::Deadline => "deadline",
            Self::Phase => "phase",
            Self::Native => "native",
        }
    }
}

/// Why the controller writes a pod's phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "`Display` says what each means")]
pub enum PhaseCause {
    Strategy,
    NotAdmitted,
    DoesNotFit,
    PullPolicy,
    BackoffLimit,
    Refused,
    NoEffect,
    CannotStart,
    SidecarFailed,
}

impl PhaseCause {
    /// Every cause.
    pub const ALL: [Self; 9] = [
        Self::Strategy,
        Self::NotAdmitted,
        Self::DoesNotFit,
        Self::PullPolicy,
        Self::BackoffLimit,
        Self::Refused,
        Self::NoEffect,
        Self::CannotStart,
        Self::SidecarFailed,
    ];

    /// `pull-policy`: the form for annotations and metrics.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

impl fmt::Display for PhaseCause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Strategy => "lastcall.dev/strategy says so",
            Self::NotAdmitted => "the pod was admitted without lastcall",
            Self::DoesNotFit => "the pod was admitted with no image to put in the sidecar's place",
            Self::PullPolicy => "the sidecar's imagePullPolicy is Always",
            Self::BackoffLimit => "one more restart could count against backoffLimit",
            Self::Refused => "the cluster refused or rewrote the change to the pod",
            Self::NoEffect => "the other ways had no effect",
            Self::CannotStart => "the sidecar cannot start",
            Self::SidecarFailed => "the sidecar's exit code would fail the pod",
        })
    }
}
