//! Names and kinds, as they are typed on a command line.

use lastcall_policy::model::is_name;

/// Each kind that a command takes, and its short name.
const KINDS: [(&str, &str); 5] = [
    ("cronjob", "cj"),
    ("deployment", "deploy"),
    ("job", "job"),
    ("pod", "po"),
    ("statefulset", "sts"),
];

/// Reads an object's name, which will go into a URL.
pub fn name(text: &str) -> Result<String, String> {
    let wrong = "a name holds only lowercase letters, digits, '-' and '.'";
    is_name(text).then(|| text.to_owned()).ok_or_else(|| wrong.to_owned())
}

/// The singular of a kind, in any of the spellings that kubectl takes.
pub fn kind(text: &str) -> Option<&'static str> {
    let text = text.to_ascii_lowercase();
    let word = match text.split_once('.') {
        Some((word, _)) if text.ends_with(".apps") || text.ends_with(".batch") => word,
        _ => &text,
    };
    let singular = word.strip_suffix('s').unwrap_or(word);
    KINDS.into_iter().find(|&(kind, short)| kind == singular || short == word).map(|(kind, _)| kind)
}

/// Reads `NAME` or `KIND/NAME`, for a command that takes one kind only.
pub fn name_of(only: &str, text: &str) -> Result<String, String> {
    match text.split_once('/') {
        Some((typed, _)) if kind(typed) != Some(only) => Err(format!("write {only}/NAME, or NAME")),
        Some((_, own)) => name(own),
        None => name(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_read_as_kubectl_reads_them() {
        for (typed, meant) in [
            ("Jobs", Some("job")),
            ("job.batch", Some("job")),
            ("po", Some("pod")),
            ("cronjobs.batch", Some("cronjob")),
            ("deploy", Some("deployment")),
            ("deployments.v1.apps", Some("deployment")),
            ("sts", Some("statefulset")),
            ("job.yaml", None),
            ("service", None),
        ] {
            assert_eq!(kind(typed), meant, "{typed}");
        }
    }

    #[test]
    fn the_one_kind_of_a_command_may_be_left_out() {
        for typed in ["a.b", "job/a.b", "job.batch/a.b"] {
            assert_eq!(name_of("job", typed).as_deref(), Ok("a.b"));
        }
        for typed in ["pod/a", "job/", "job/..", "job/a/status", "a?watch=1"] {
            assert!(name_of("job", typed).is_err(), "{typed}");
        }
    }
}
