//! Guesses at sidecars that lastcall does not know. A guess is only ever printed, never acted on.

use lastcall_policy::{Settings, Source, keys, model::Container};
use serde::Serialize;

use crate::terminal::shell_word;

/// Words in the names and images of containers that serve another container.
const HELPERS: &str = "agent cloudsql collector dind envoy exporter filebeat fluent fluentbit \
    fluentd forwarder logger logshipper otel pgbouncer promtail proxy shipper sidecar statsd \
    telegraf tunnel";

/// Whether a container's name or image suggests that it is a sidecar.
pub fn looks_like_a_sidecar(container: &Container) -> bool {
    let image = container.image.rsplit('/').next().unwrap_or_default();
    let repository = image.split([':', '@']).next().unwrap_or_default();
    sounds_like_a_sidecar(&container.name) || sounds_like_a_sidecar(repository)
}

/// The same for a name alone.
pub fn sounds_like_a_sidecar(name: &str) -> bool {
    let mut words = name.split(['-', '_', '.']);
    words.any(|word| HELPERS.split(' ').any(|helper| helper == word))
}

/// The annotation that would make some containers sidecars.
#[derive(Clone, Debug, Serialize)]
pub struct Hint {
    /// The containers that lastcall takes for work.
    pub containers: Vec<String>,
    key: &'static str,
    value: String,
}

impl Hint {
    /// `None` for no containers. The value keeps the names that the one it replaces holds.
    pub fn new(containers: Vec<String>, settings: &Settings) -> Option<Self> {
        let names = settings.sidecar_names().iter().chain(&containers);
        let value = names.cloned().collect::<Vec<_>>().join(",");
        (!containers.is_empty()).then_some(Self { containers, key: keys::SIDECARS, value })
    }

    /// For a Job or pod that exists, and whose `mains` have exited.
    pub fn for_running(
        containers: Vec<String>,
        mains: &[&str],
        settings: &Settings,
    ) -> Option<Self> {
        let mut hint = Self::new(containers, settings)?;
        // A Job's template cannot be changed, and its `sidecars` beats the Job's.
        let mut stated = settings.stated.iter();
        if stated.any(|setting| setting.key == "sidecars" && setting.source == Source::Pod) {
            (hint.key, hint.value) = ("lastcall.dev/main-containers", mains.join(","));
        }
        Some(hint)
    }

    /// The argument for `kubectl annotate`.
    pub fn argument(&self) -> String {
        shell_word(&format!("{}={}", self.key, self.value))
    }

    /// The line to paste under `annotations:`.
    pub fn yaml(&self) -> String {
        format!("{}: {:?}", self.key, self.value)
    }
}
