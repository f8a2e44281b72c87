//! One thing that is said about an object, as a log line and as an Event.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use lastcall_policy::{Mode, outcome::Action};
use serde_json::{Value, json};

use crate::{api::Target, facts::Console, time::stamp};

/// Something to say about an object.
pub(crate) struct Report {
    pub(crate) action: Action,
    pub(crate) target: Target,
    pub(crate) message: String,
    /// Reports with the same one are the same report, however their messages differ.
    pub(crate) identity: u64,
    /// The console that it is about, and the command's exit code.
    pub(crate) console: Option<(Box<Console>, Option<i32>)>,
}

impl Report {
    pub(crate) fn new(action: Action, target: &Target, message: String) -> Self {
        // Messages quote users and container runtimes, and are printed on terminals.
        let message = message.replace(char::is_control, " ");
        Self {
            action,
            target: target.clone(),
            message,
            identity: digest((action, &target.uid)),
            console: None,
        }
    }

    /// Tells this report from others of the same action about the same object.
    pub(crate) fn on(self, occasion: impl Hash) -> Self {
        Self { identity: digest((self.identity, occasion)), ..self }
    }

    /// What tells it from every other report.
    pub(super) fn identity_in(&self, mode: Mode) -> u64 {
        digest((self.identity, mode))
    }

    pub(super) fn log(&self, mode: Mode) {
        let console = self.console.as_ref().map(|(console, _)| console);
        tracing::info!(
            action = self.action.name(),
            mode = mode.name(),
            kind = self.target.kind.name(),
            namespace = self.target.namespace,
            name = self.target.name,
            user = console.map(|console| &*console.user),
            reason = console.map(|console| &*console.reason),
            command = console.map(|console| &*console.command),
            exit_code = self.console.as_ref().and_then(|(_, code)| *code),
            "{}",
            self.message,
        );
    }

    /// The Event. It is named after the identity, so that a new leader's repeat is refused as a duplicate.
    pub(super) fn event(&self, mode: Mode, instance: &str) -> Value {
        let (target, now) = (&self.target, stamp(Timestamp::now()));
        let name = format!("{}.{:016x}", target.stem(200), self.identity_in(mode));
        json!({
            "metadata": {"name": name, "namespace": target.namespace},
            "involvedObject": {
                "apiVersion": target.kind.api_version(),
                "kind": target.kind.name(),
                "namespace": target.namespace,
                "name": target.name,
                "uid": target.uid,
            },
            "type": if self.is_routine() { "Normal" } else { "Warning" },
            "reason": self.action.reason(),
            "message": self.message,
            "source": {"component": "lastcall"},
            "reportingComponent": "lastcall",
            "reportingInstance": instance,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        })
    }

    fn is_routine(&self) -> bool {
        use Action::{
            ConsoleEnded, ConsoleOpened, ConsoleStarted, JobRemoved, SavePruned, SidecarsStopped,
        };
        matches!(
            self.action,
            SidecarsStopped
                | JobRemoved
                | SavePruned
                | ConsoleOpened
                | ConsoleStarted
                | ConsoleEnded
        )
    }
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
