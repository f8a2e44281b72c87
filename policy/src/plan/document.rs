//! The `plan` annotation. It informs people and scripts, and no action of lastcall's rests on it.

use serde::Serialize;

use super::{ContainerPlan, Plan, Stopper};
use crate::{duration, method::Method};

/// A plan, as it is written down.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Document<'a> {
    version: u32,
    /// `shim` if the shim stops every sidecar, `controller` if it does not, `none` with no sidecar.
    pub strategy: &'static str,
    /// Whether containers wait for each other to drain.
    pub drain: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    wait_for_sidecars: bool,
    /// The pod's containers, with those that are made native last.
    pub containers: Vec<ContainerDocument<'a>>,
}

/// One container's part of a [`Document`].
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerDocument<'a> {
    /// The container's name.
    pub name: &'a str,
    /// `main` or `sidecar`.
    pub role: &'static str,
    /// Why it has that role.
    pub why: String,
    /// Who stops it: `shim` or `controller`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<&'static str>,
    /// Why that is not the shim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_not_shim: Option<&'a str>,
    /// How it is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    /// Why that is by the pod's phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_not_replace: Option<&'a str>,
    /// What it is sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<String>,
    /// How long it may flush first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_delay: Option<String>,
}

impl Plan {
    /// This plan, as it is written down.
    pub fn document(&self) -> Document<'_> {
        let (moved, others): (Vec<_>, Vec<_>) =
            self.containers.iter().partition(|it| it.is_native());
        let in_order = others.into_iter().chain(&self.natives).chain(moved);
        let containers: Vec<_> = in_order.map(ContainerPlan::document).collect();
        let is_used = |name: &&str| containers.iter().any(|c| c.strategy == Some(*name));
        let strategy = ["controller", "shim"].into_iter().find(is_used).unwrap_or("none");
        Document {
            version: 1,
            strategy,
            drain: self.drain,
            wait_for_sidecars: self.is_ordered,
            containers,
        }
    }

    /// The value of the `plan` annotation.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.document()).unwrap_or_default()
    }
}

impl ContainerPlan {
    fn document(&self) -> ContainerDocument<'_> {
        let (strategy, why_not_shim) = match &self.stopper {
            Some(Stopper::Shim) => (Some("shim"), None),
            Some(Stopper::Controller(why)) => (Some("controller"), Some(why.as_str())),
            None => (None, None),
        };
        let stop = || match &self.stop {
            Some(stop) if self.honours_stop() => stop.to_string(),
            _ if self.is_stopped_by_shim() => "SIGTERM".to_owned(),
            _ => "its image's stop signal".to_owned(),
        };
        ContainerDocument {
            name: &self.name,
            role: self.role.name(),
            why: self.role.to_string(),
            strategy,
            why_not_shim,
            method: self.method,
            why_not_replace: (self.why_not_replace.as_deref())
                .filter(|_| self.method == Some(Method::Phase)),
            stop: self.role.is_sidecar().then(stop),
            stop_delay: (!self.delay.is_zero() && !self.is_native())
                .then(|| duration::show(self.delay)),
        }
    }
}
