//! Collects the children that have ended.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

use crate::sys::{self, Pid};

/// Reaps the children that have ended, orphans too, and yields each with its exit code.
pub fn reap() -> impl Iterator<Item = (Pid, u8)> {
    std::iter::from_fn(sys::next_changed_child).filter_map(|(pid, status)| {
        match status.stopped_signal() {
            Some(signal) => resume(pid, signal),
            None => return Some((pid, exit_code(status))),
        }
        None
    })
}

/// Undoes a suspension by the terminal. As PID 1 the command was immune to Ctrl-Z, and there is no
/// shell above it to bring it back.
fn resume(group: Pid, signal: i32) {
    let can_go_on = match signal {
        libc::SIGTSTP => true,
        libc::SIGTTIN | libc::SIGTTOU => sys::give_terminal(group).is_ok(),
        _ => false,
    };
    if can_go_on {
        let _ = sys::kill(-group, libc::SIGCONT);
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
}
