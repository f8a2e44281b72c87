//! What the breaker remembers, and how that is stored.

use jiff::Timestamp;
use lastcall_policy::config;
use lastcall_workloads::time::after;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const KEY: &str = "state.json";
const VERSION: u32 = 1;

/// What the ConfigMap holds.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    version: u32,
    /// Whether cleanup has stopped.
    pub open: bool,
    /// The latest destructive actions, oldest first.
    pub actions: Vec<Entry>,
}

/// One destructive action.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Entry {
    /// When.
    pub at: Timestamp,
    /// On which Deployment, as `NAMESPACE/NAME`.
    pub deployment: String,
}

impl State {
    /// What cannot be read counts as open.
    pub(super) fn of(config_map: Option<&Value>) -> Self {
        let stored = config_map
            .and_then(|object| serde_json::from_str::<Self>(object["data"][KEY].as_str()?).ok());
        (stored.filter(|state| state.version == VERSION)).unwrap_or(Self {
            version: VERSION,
            open: config_map.is_some(),
            actions: Vec::new(),
        })
    }

    /// The ConfigMap's `data`.
    pub(super) fn to_data(&self) -> serde_json::Result<Value> {
        Ok(json!({KEY: serde_json::to_string(self)?}))
    }

    pub(super) fn counting(&self, entry: Entry, limits: config::Breaker) -> Self {
        let mut actions = self.actions.clone();
        actions.retain(|earlier| entry.at < after(earlier.at, limits.window));
        actions.push(entry);
        Self { version: VERSION, open: actions.len() >= limits.limit, actions }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(text: &str) -> State {
        State::of(Some(&json!({"data": {KEY: text}})))
    }

    #[test]
    fn format_1_opens_and_is_what_is_written() {
        let text = r#"{"version":1,"open":false,"actions":[{"at":"2026-01-02T03:04:05Z","deployment":"shop/worker"}]}"#;
        assert_eq!(stored(text).to_data().unwrap(), json!({"state.json": text}));
    }

    #[test]
    fn a_missing_state_is_closed_and_an_unreadable_one_is_open() {
        assert!(!State::of(None).open);
        assert!(stored("{").open);
        assert!(stored(r#"{"version":2,"open":false,"actions":[]}"#).open);
    }

    #[test]
    fn it_opens_with_the_fifth_action_in_ten_minutes() {
        let is_open_after = |minutes: &[i64]| {
            let entries = minutes.iter().map(|minute| Entry {
                at: Timestamp::from_second(minute * 60).unwrap(),
                deployment: String::new(),
            });
            entries
                .fold(State::of(None), |state, entry| {
                    state.counting(entry, config::Breaker::default())
                })
                .open
        };
        assert!(!is_open_after(&[0, 1, 2, 3]));
        assert!(is_open_after(&[0, 1, 2, 3, 9]));
        assert!(!is_open_after(&[0, 1, 2, 3, 10]));
    }
}
