//! The `outcome` annotation: what the controller did to an object, when and why.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    keys,
    method::{Method, PhaseCause},
    model::Meta,
};

/// Something that the controller does. Its name is the reason of the Event that it leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Ended a pod whose work was over.
    SidecarsStopped,
    /// Failed a Job that could not start.
    StartTimeout,
    /// Failed a Job whose pod could not be scheduled or created.
    ScheduleTimeout,
    /// Removed a finished Job.
    JobRemoved,
    /// Warned that a Deployment will be cleaned up.
    DeploymentFailing,
    /// Reported a failed Deployment.
    DeploymentFailed,
    /// Returned a Deployment to its last healthy revision.
    DeploymentRolledBack,
    /// Scaled a Deployment to zero.
    DeploymentScaledToZero,
    /// Saved and deleted a Deployment.
    DeploymentDeleted,
    /// A person ran `lastcall restore`.
    DeploymentRestored,
    /// Removed an old save.
    SavePruned,
    /// Stopped cleaning up Deployments.
    BreakerOpen,
    /// Saw a new console.
    ConsoleOpened,
    /// Let a console's one pod be scheduled.
    ConsoleStarted,
    /// Saw a console's command exit, or its time run out.
    ConsoleEnded,
    /// Ended a console whose pod was lost.
    ConsoleAborted,
    /// Reported a wrong setting.
    InvalidSetting,
    /// Reported that its writes to an object keep failing.
    WriteFailed,
}

impl Action {
    /// Every action.
    pub const ALL: [Self; 18] = [
        Self::SidecarsStopped,
        Self::StartTimeout,
        Self::ScheduleTimeout,
        Self::JobRemoved,
        Self::DeploymentFailing,
        Self::DeploymentFailed,
        Self::DeploymentRolledBack,
        Self::DeploymentScaledToZero,
        Self::DeploymentDeleted,
        Self::DeploymentRestored,
        Self::SavePruned,
        Self::BreakerOpen,
        Self::ConsoleOpened,
        Self::ConsoleStarted,
        Self::ConsoleEnded,
        Self::ConsoleAborted,
        Self::InvalidSetting,
        Self::WriteFailed,
    ];

    /// `SidecarsStopped`: the form for Events and conditions.
    pub fn reason(self) -> String {
        format!("{self:?}")
    }

    /// `sidecars-stopped`: the form for annotations, logs and metrics.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

/// The `outcome` annotation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    version: u32,
    /// What was done.
    pub action: Action,
    /// When. It is exact to the nanosecond, so every outcome is a fresh value.
    pub at: Timestamp,
    /// Why.
    pub reason: String,
    /// How many times a pod has been told to end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    /// The pod that this is about. A copy of that pod has the annotation too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// How a pod was ended. Where it is missing, by its phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    /// Why that was by its phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<PhaseCause>,
    /// The Deployment revision that this is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
    /// The replicas that a Deployment had before it was scaled to zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i64>,
}

impl Outcome {
    /// An outcome in the current format.
    pub fn new(action: Action, at: Timestamp, reason: String) -> Self {
        let (attempt, uid, method, cause, revision, replicas) = Default::default();
        Self { version: 1, action, at, reason, attempt, uid, method, cause, revision, replicas }
    }

    /// The outcome that an object carries.
    pub fn of(meta: &Meta) -> Option<Self> {
        serde_json::from_str(meta.annotation(keys::OUTCOME)?).ok()
    }

    /// Whether it came with the manifest of another object.
    pub fn is_copied_to(&self, meta: &Meta) -> bool {
        match &self.uid {
            Some(uid) => *uid != meta.uid,
            None => meta.creation_timestamp.is_some_and(|created| self.at < created),
        }
    }

    /// The annotation's value.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_and_is_what_is_written() {
        let stored = r#"{"version":1,"action":"deployment-scaled-to-zero","at":"2026-01-02T03:04:05.000000006Z","reason":"why","revision":2,"replicas":3}"#;
        let annotations = [(keys::OUTCOME.to_owned(), stored.to_owned())].into();
        let outcome = Outcome::of(&Meta { annotations, ..Meta::default() }).unwrap();
        assert_eq!((outcome.action, outcome.replicas), (Action::DeploymentScaledToZero, Some(3)));
        assert_eq!(outcome.to_json(), stored);
    }
}
