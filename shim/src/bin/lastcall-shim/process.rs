//! Child processes, each the leader of its own process group.

use std::{
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitStatus, Stdio},
};

use lastcall_shim::Invocation;

use crate::{
    Shim,
    events::Events,
    family,
    log::log,
    program::Program,
    sys::{self, Pid},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(Pid);

impl Process {
    /// Starts the container's command, which takes over the terminal if there is one.
    pub fn command(program: &Program, events: &Events) -> io::Result<Self> {
        let (mut command, program) = (Command::new(program.name()), program.clone());
        sys::prepare_child(&mut command, events.inherited_mask(), sys::has_terminal());
        sys::exec_with(&mut command, move || program.exec());
        Self::start(&mut command)
    }

    /// Starts one of the [`tasks`](crate::tasks). A failure is logged.
    pub fn task(shim: &Shim, task: &Invocation, events: &Events) -> Option<Self> {
        let mut command = task_command(shim, task);
        sys::prepare_child(&mut command, events.inherited_mask(), false);
        Self::start(&mut command)
            .inspect_err(|error| log!("cannot run {}: {error}", shim.0.display()))
            .ok()
    }

    fn start(command: &mut Command) -> io::Result<Self> {
        command.process_group(0).spawn().map(|child| Self(child.id() as Pid))
    }

    /// Signals the process alone, as the kubelet does: it may want to stop its children in order.
    pub fn signal(self, signal: i32) {
        family::send(self.0, signal);
    }

    /// The same for a sidecar's stop signal, which must not end at a shell that ignores it.
    pub fn stop(self, signal: i32) {
        family::send_through(self.0, signal);
    }

    pub fn kill_group(self) {
        let _ = sys::kill(-self.0, libc::SIGKILL);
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
        let _ = sys::kill(-group, libc::SIGCONT);
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
}
