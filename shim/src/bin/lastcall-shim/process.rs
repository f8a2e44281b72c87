//! Child processes, each the leader of its own process group.

use std::{
    ffi::OsStr,
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitStatus, Stdio},
};

use lastcall_shim::Invocation;

use crate::{
    Shim,
    events::Events,
    log::log,
    sys::{self, Pid},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(Pid);

impl Process {
    /// Starts the container's command, which takes over the terminal if there is one.
    pub fn command(command: &mut Command, events: &Events) -> io::Result<Self> {
        Self::start(command, events, sys::has_terminal())
    }

    /// Starts one of the [`tasks`](crate::tasks). A failure is logged.
    pub fn task(shim: &Shim, task: &Invocation, events: &Events) -> Option<Self> {
        Self::start(&mut task_command(shim, task), events, false)
            .inspect_err(|error| log!("cannot run {}: {error}", shim.0.display()))
            .ok()
    }

    fn start(command: &mut Command, events: &Events, take_terminal: bool) -> io::Result<Self> {
        sys::prepare_child(command.process_group(0), events.inherited_mask(), take_terminal);
        command.spawn().map(|child| Self(child.id() as Pid))
    }

    /// Signals the process alone, as the kubelet does: it may want to stop its children in order.
    pub fn signal(self, signal: i32) {
        sys::kill(self.0, signal);
    }

    pub fn kill_group(self) {
        sys::kill(-self.0, libc::SIGKILL);
        // It may have left its group.
        self.signal(libc::SIGKILL);
    }
}

pub fn task_command(shim: &Shim, task: &Invocation) -> Command {
    let mut command = Command::new(&shim.0);
    command.args(task.argv().iter().skip(1)).stdin(Stdio::null());
    command
}

/// Reaps the children that have ended, orphans too, and yields each with its exit code.
pub fn reap() -> impl Iterator<Item = (Process, u8)> {
    std::iter::from_fn(sys::next_changed_child).filter_map(|(pid, status)| {
        match status.stopped_signal() {
            Some(signal) => resume(pid, signal),
            None => return Some((Process(pid), exit_code(status))),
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
        sys::kill(-group, libc::SIGCONT);
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
}

/// Logs why a program did not start, and returns the code that a shell would.
pub fn failed_to_start(program: &OsStr, error: &io::Error) -> u8 {
    log!("cannot run {program:?}: {error}");
    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
}
