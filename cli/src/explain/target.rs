//! `KIND/NAME`, in the spellings that kubectl takes.

use std::fmt;

use lastcall_controller::api::Kind;

use crate::names;

/// One live object, as the user named it.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub kind: Kind,
    pub name: String,
}

impl Target {
    /// Reads `job/report`, or `job` and `report`.
    pub fn parse(words: &[String]) -> Result<Self, String> {
        let text = words.join("/");
        let (kind, name) = text.split_once('/').unwrap_or((&text, ""));
        let kind = match names::kind(kind) {
            Some("pod") => Kind::Pod,
            Some("job") => Kind::Job,
            Some("cronjob") => Kind::CronJob,
            Some("deployment") => Kind::Deployment,
            _ => {
                return Err(format!(
                    "{text:?} is not pod/NAME, job/NAME, cronjob/NAME or deployment/NAME\n\
                     For a file, use -f. For another kind, pipe `kubectl get KIND NAME -o yaml` \
                     into `lastcall explain -f -`."
                ));
            }
        };
        if name.is_empty() {
            return Err(format!("name one, as in {}/NAME", singular(kind)));
        }
        let name = names::name(name).map_err(|cause| format!("{name:?}: {cause}"))?;
        Ok(Self { kind, name })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", singular(self.kind), self.name)
    }
}

fn singular(kind: Kind) -> String {
    kind.name().to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<String, String> {
        let words: Vec<String> = text.split(' ').map(str::to_owned).collect();
        Target::parse(&words).map(|target| target.to_string())
    }

    #[test]
    fn takes_one_word_or_two() {
        for text in ["cronjob/a.b", "cj a.b"] {
            assert_eq!(parsed(text).as_deref(), Ok("cronjob/a.b"));
        }
    }

    #[test]
    fn a_name_cannot_reach_another_path() {
        for text in ["job/", "job/..", "job/a/status", "job/a?watch=1", "job/a job/b"] {
            assert!(parsed(text).is_err(), "{text}");
        }
    }
}
