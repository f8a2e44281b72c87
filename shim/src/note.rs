//! What the shim leaves in a container's termination message, for the controller to read.

/// Where a container's termination message is, unless its spec says otherwise.
pub const TERMINATION_LOG: &str = "/dev/termination-log";

const HIDDEN: &str = "; reporting 0, so that the main containers decide the result";
const CANNOT_RUN: &str = "lastcall: cannot run ";

/// The sidecar `name` has exited with `code`, and its container reports 0.
pub fn hidden(name: &str, code: u8) -> String {
    format!("sidecar {name} exited with code {code}{HIDDEN}")
}

/// The code in a [`hidden`] note.
pub fn hidden_code(message: &str) -> Option<u8> {
    message.rsplit_once(HIDDEN)?.0.rsplit(' ').next()?.parse().ok()
}

/// The command was never started.
pub fn cannot_run(cause: &str) -> String {
    format!("{CANNOT_RUN}{cause}")
}

/// The cause in a [`cannot_run`] note.
pub fn why_not_run(message: &str) -> Option<&str> {
    message.strip_prefix(CANNOT_RUN)
}
