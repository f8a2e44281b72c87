//! The parts of a status that are read, under their Kubernetes names.

use jiff::Timestamp;
use lastcall_policy::model::{Meta, Owner};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Object<Spec: Default, Status: Default> {
    pub(super) metadata: Meta,
    pub(super) spec: Spec,
    pub(super) status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    r#type: String,
    pub(super) status: String,
    pub(super) reason: String,
    pub(super) message: String,
    pub(super) last_transition_time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
pub(super) struct Conditions(Vec<Condition>);

impl Conditions {
    pub(super) fn get(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == name)
    }

    pub(super) fn holding(&self, name: &str) -> Option<&Condition> {
        self.get(name).filter(|condition| condition.status == "True")
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodStatus {
    pub(super) phase: String,
    pub(super) message: String,
    pub(super) reason: String,
    pub(super) conditions: Conditions,
    pub(super) container_statuses: Vec<ContainerStatus>,
    pub(super) init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ContainerStatus {
    pub(super) name: String,
    pub(super) restart_count: u32,
    pub(super) started: bool,
    pub(super) state: ContainerState,
    pub(super) last_state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ContainerState {
    pub(super) waiting: Option<StateDetail>,
    pub(super) running: Option<StateDetail>,
    pub(super) terminated: Option<StateDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct StateDetail {
    pub(super) reason: String,
    pub(super) message: String,
    pub(super) exit_code: i32,
    pub(super) started_at: Option<Timestamp>,
    pub(super) finished_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct JobStatus {
    pub(super) conditions: Conditions,
    pub(super) start_time: Option<Timestamp>,
    pub(super) succeeded: u32,
    pub(super) failed: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WorkloadStatus {
    pub(super) conditions: Conditions,
    pub(super) observed_generation: i64,
    pub(super) update_revision: Option<String>,
    pub(super) desired_number_scheduled: Option<i64>,
    pub(super) replicas: i64,
    #[serde(alias = "updatedNumberScheduled")]
    pub(super) updated_replicas: i64,
    #[serde(alias = "numberAvailable")]
    pub(super) available_replicas: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CronJobStatus {
    pub(super) active: Vec<Owner>,
    pub(super) last_schedule_time: Option<Timestamp>,
}
