//! The controller's verdicts, with what lastcall does about each and when.

use std::fmt::Display;

use jiff::Timestamp;
use lastcall_controller::{
    duties::{console, deployment, sidecars, start, ttl},
    facts::{Facts, Job},
    world::Namespace,
};
use lastcall_policy::{
    Mode,
    duration::{between, roughly},
    settings::Cleanup,
};
use serde::Serialize;

use crate::{output::listed, release::Search};

/// One duty's view of one object.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    /// What lastcall does in that namespace, if anything.
    pub mode: Option<Mode>,
    /// The controller's own words.
    pub verdict: String,
    pub since: Option<Timestamp>,
    /// When the controller acts, or would.
    pub due: Option<Timestamp>,
    /// What it will do or would do, and when, as the end of "lastcall ...".
    pub next: Option<String>,
}

impl Finding {
    /// `job/report`.
    pub fn object(&self) -> String {
        format!("{}/{}", self.kind.to_lowercase(), self.name)
    }
}

/// Puts the verdicts in one namespace into words.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub namespace: &'a Namespace,
    pub search: &'a Search,
    pub now: Timestamp,
}

impl Judge<'_> {
    /// A verdict from which nothing follows.
    pub fn finding<T: Facts>(&self, object: &T, verdict: impl Display) -> Finding {
        Finding {
            namespace: self.namespace.name.to_string(),
            kind: T::KIND.name(),
            name: object.head().name.to_string(),
            mode: self.namespace.mode.filter(|_| !self.search.is_absent()),
            verdict: verdict.to_string(),
            since: None,
            due: None,
            next: None,
        }
    }

    /// `object` is the pod, or the Job that it speaks for.
    pub fn sidecars(&self, object: &impl Facts, verdict: &sidecars::Verdict) -> Finding {
        let finding = self.finding(object, verdict);
        let sidecars::Verdict::Held(held) = verdict else {
            return finding;
        };
        let action = format!("stop {}", listed(&held.sidecars));
        let is_off = !self.search.config.duties.sidecars;
        let restraint = is_off.then_some("duties.sidecars is off");
        let mut finding = self.acting(finding, &action, (held.since, held.due), restraint);
        finding.next = finding.next.map(|next| format!("{next}, {}", held.means()));
        finding
    }

    pub fn start(&self, job: &Job, verdict: &start::Verdict) -> Finding {
        let mut finding = self.finding(job, verdict);
        let start::Verdict::Blocked(blocked @ start::Blocked { cause: Some(_), .. }) = verdict
        else {
            return finding;
        };
        let Some(due) = blocked.due else {
            let key = blocked.action.name();
            finding.since = Some(blocked.since);
            finding.next = Some(format!("does nothing ({key} is off)"));
            return finding;
        };
        let is_off = !self.search.config.duties.job_timeouts;
        let restraint = is_off.then_some("duties.jobTimeouts is off");
        self.acting(finding, "fail the Job", (blocked.since, due), restraint)
    }

    pub fn ttl(&self, job: &Job, verdict: &ttl::Verdict) -> Finding {
        let finding = self.finding(job, verdict);
        let ttl::Verdict::Expires { finished, due } = *verdict else {
            return finding;
        };
        let restraint = (!self.search.config.duties.job_ttl).then_some("duties.jobTtl is off");
        self.acting(finding, "remove the Job", (finished, due), restraint)
    }

    /// `None` for a Job that is no console. One that admission never gated has no verdict.
    pub fn console(&self, job: &Job) -> Option<Finding> {
        let mut stated = job.head.settings.iter().flat_map(|own| &own.stated);
        let is_labelled =
            stated.any(|own| own.key == "console" && own.value.eq_ignore_ascii_case("true"));
        let mut finding = match console::decide(job, self.namespace, self.now) {
            Some(verdict) => self.finding(job, verdict),
            None if is_labelled => self.finding(job, "not gated at admission, so it can run twice"),
            None => return None,
        };
        finding.since = Some(job.head.created);
        Some(finding)
    }

    pub fn deployment(&self, object: &impl Facts, verdict: &deployment::Verdict) -> Finding {
        let finding = self.finding(object, verdict);
        let deployment::Verdict::Failing(failure) = verdict else {
            return finding;
        };
        let revision = failure.last_healthy.unwrap_or_default();
        let action = match failure.action {
            Cleanup::Report => "report it".to_owned(),
            Cleanup::Rollback => format!("roll it back to revision {revision}"),
            Cleanup::ScaleToZero => "scale it to zero".to_owned(),
            Cleanup::Delete => "save and delete it".to_owned(),
        };
        let is_report = failure.action == Cleanup::Report;
        let restraints = [
            (!self.search.config.duties.deployments, "duties.deployments is off"),
            (!is_report && self.search.is_breaker_open(), "the breaker is open"),
            (failure.may_recover && failure.due <= self.now, "a running pod may yet recover"),
        ];
        let restraint = restraints.into_iter().find_map(|(holds, why)| holds.then_some(why));
        let mut finding = self.acting(finding, &action, (failure.since, failure.due), restraint);
        // A report changes nothing that would take the Deployment off this list.
        if is_report && failure.due <= self.now && restraint.or(self.restraint()).is_none() {
            finding.next = Some("only reports it".to_owned());
        }
        finding
    }

    fn acting(
        &self,
        finding: Finding,
        action: &str,
        (since, due): (Timestamp, Timestamp),
        restraint: Option<&'static str>,
    ) -> Finding {
        let when = match between(self.now, due) {
            wait if wait.as_secs() == 0 => "now".to_owned(),
            wait => format!("in {}", roughly(wait)),
        };
        let next = match self.restraint().or(restraint) {
            Some(why) => format!("would {action} {when} ({why})"),
            None => format!("will {action} {when}"),
        };
        Finding { since: Some(since), due: Some(due), next: Some(next), ..finding }
    }

    /// Why lastcall changes nothing at all in this namespace.
    fn restraint(&self) -> Option<&'static str> {
        match self.namespace.mode {
            _ if self.search.is_absent() => Some("not installed"),
            _ if self.search.config.excludes(&self.namespace.name) => Some("namespace excluded"),
            None => Some("namespace not enabled"),
            Some(Mode::Audit) => Some("audit mode"),
            Some(Mode::Enforce) => None,
        }
    }
}
