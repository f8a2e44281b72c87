//! `run`: a small init around a container's command.
//!
//! It forwards signals, reaps orphans and tells the other containers that this one is alive. It
//! exits with the command, unless the container's drain hook is running: the hook would die with
//! the container, so the supervisor stays until it is gone.

use std::{
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    process::Command,
};

use lastcall_shim::{Role, Run, Signal};

use crate::{
    Shim,
    events::Events,
    log::log,
    process::{self, Process},
    sidecar::Stopper,
    state::State,
    sys::{self, Signals},
};

pub fn run(shim: &Shim, run: &Run, program: &OsStr, args: &[OsString]) -> u8 {
    let mut command = Command::new(program);
    command.args(args);
    let mut events = match Events::new(Signals::all()) {
        Ok(events) => events,
        Err(error) => {
            log!("cannot receive signals: {error}; running {program:?} unsupervised");
            return process::failed_to_start(program, &command.exec());
        }
    };
    sys::adopt_orphans();
    let state = State::open(shim, &run.name);
    state.start();
    let stopper = match &run.role {
        Role::Sidecar(sidecar) => {
            events.watch(state.folder());
            Some(Stopper::new(shim, run, sidecar, &state))
        }
        Role::Main | Role::Peer { .. } => None,
    };

    let mut supervisor = Supervisor { run, state: &state, events, stopper, signalled: false };
    let code = match Process::command(&mut command, &supervisor.events) {
        Ok(child) => supervisor.supervise(child),
        Err(error) => process::failed_to_start(program, &error),
    };
    supervisor.finish(code)
}

struct Supervisor<'a> {
    run: &'a Run,
    state: &'a State,
    events: Events,
    stopper: Option<Stopper<'a>>,
    /// Someone has signalled the container. An image may name any signal as its stop signal.
    signalled: bool,
}

impl Supervisor<'_> {
    /// Returns the command's exit code.
    fn supervise(&mut self, child: Process) -> u8 {
        loop {
            let deadline = self.stopper.as_mut().and_then(|s| s.advance(child, &self.events));
            for signal in self.events.wait(deadline) {
                self.signalled |= signal.deliberate;
                self.forward(child, signal.number);
            }
            let mut exit = None;
            for (process, code) in process::reap() {
                if process == child {
                    exit = Some(code);
                } else if let Some(stopper) = &mut self.stopper {
                    stopper.reaped(process, code);
                }
            }
            if let Some(code) = exit {
                return code;
            }
        }
    }

    fn forward(&mut self, child: Process, signal: i32) {
        let stop = stop_signal(&self.run.role).number();
        let signal = if signal == libc::SIGTERM { stop } else { signal };
        child.signal(signal);
        if let Some(stopper) = self.stopper.as_mut().filter(|_| signal == stop) {
            stopper.yield_to_kubelet();
        }
    }

    /// Returns the container's exit code.
    fn finish(mut self, code: u8) -> u8 {
        let code = self.stopper.take().map_or(code, |stopper| stopper.finish(code));
        let own = self.state.own();
        if own.present {
            self.outlive_drain_hook();
        }
        // After a failed liveness probe the kubelet restarts a container whatever its exit code.
        let may_restart = self.run.retries && (self.signalled || own.arrived.is_some());
        if !may_restart {
            self.state.exit(code);
        }
        code
    }

    fn outlive_drain_hook(&mut self) {
        self.state.command_gone();
        self.events.watch(self.state.folder());
        while self.state.own().present {
            self.events.wait(None);
            process::reap().for_each(drop);
        }
    }
}

/// What the command gets in place of SIGTERM.
fn stop_signal(role: &Role) -> Signal {
    match role {
        Role::Peer { signal: Some(signal) } => *signal,
        Role::Sidecar(sidecar) => sidecar.stop.signal(),
        Role::Main | Role::Peer { signal: None } => Signal::TERM,
    }
}
