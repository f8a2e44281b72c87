//! Stops a supervised sidecar once the work is over, and decides what it reports.
//!
//! The steps are the delay, the sidecar's own preStop hook, its quit request, its signal, and
//! SIGKILL. The timeout covers everything after the delay, as a pod's grace period would.

use std::{fs::File, io::Write, time::Duration};

use lastcall_shim::{Invocation, Run, Sidecar, Stop, note};

use crate::{
    Shim,
    events::Events,
    log::{log, seconds},
    process::Process,
    state::State,
    sys,
    work::Work,
};

/// A sidecar that starts after the work is over gets this long to set up its signal handlers.
pub const SHORTEST_LIFE: Duration = Duration::from_secs(1);

/// The least time that a hook or a request leaves for the signal. The kubelet allows the same.
const SIGNAL_RESERVE: Duration = Duration::from_secs(2);

/// How long before the kubelet the shim kills a sidecar that has failed its probe. The kubelet's
/// SIGKILL would take the shim too, and the code 137 would fail the pod.
const HEAD_START: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum Step {
    /// The mains are at work.
    Waiting,
    Delay,
    /// The task is `None` once it has ended.
    Hook(Option<Process>),
    Quit(Option<Process>),
    Signalled,
    Killed,
    /// The kubelet began to stop the container first. Its hook must not run a second time.
    Yielded,
}

pub struct Stopper<'a> {
    shim: &'a Shim,
    run: &'a Run,
    sidecar: &'a Sidecar,
    state: &'a State,
    work: Work<'a>,
    delay: Duration,
    step: Step,
    /// The end of the delay, and after it the end of the timeout.
    deadline: Duration,
    /// When the kubelet sent its stop signal.
    stopped_by_kubelet: Option<Duration>,
}

impl<'a> Stopper<'a> {
    pub fn new(
        shim: &'a Shim,
        run: &'a Run,
        sidecar: &'a Sidecar,
        state: &'a State,
        events: &mut Events,
    ) -> Self {
        let work = Work::watch(shim, state, &sidecar.mains, run.retries, events);
        let delay = if work.is_over() { sidecar.delay.max(SHORTEST_LIFE) } else { sidecar.delay };
        let (step, deadline) = (Step::Waiting, Duration::ZERO);
        Self { shim, run, sidecar, state, work, delay, step, deadline, stopped_by_kubelet: None }
    }

    /// Takes every step that is due, and returns when the next one will be.
    pub fn advance(&mut self, child: Process, events: &Events) -> Option<Duration> {
        loop {
            let due = sys::now() >= self.deadline;
            self.step = match self.step {
                Step::Waiting | Step::Delay if self.state.own().arrived.is_some() => Step::Yielded,
                Step::Waiting if self.work.is_over() => self.begin_delay(),
                Step::Waiting => {
                    self.work.await_semaphores();
                    return None;
                }
                Step::Yielded => match self.kill_at() {
                    Some(moment) if moment <= sys::now() => self.kill(child),
                    later => return later,
                },
                Step::Killed => return None,
                Step::Hook(None) => self.ask_to_quit(child, events),
                Step::Quit(None) => self.signal(child),
                _ if !due => return Some(self.deadline),
                Step::Delay => self.run_hook(child, events),
                Step::Hook(Some(task)) | Step::Quit(Some(task)) => {
                    task.kill_group();
                    log!("the stop timeout of {} ran out before its signal", self.run.name);
                    self.signal(child)
                }
                Step::Signalled => self.kill(child),
            };
        }
    }

    /// Notes the end of a process other than the command.
    pub fn reaped(&mut self, process: Process, code: u8) {
        match self.step {
            Step::Hook(Some(task)) if task == process => {
                if code != 0 {
                    log!("the preStop hook of {} failed with code {code}", self.run.name);
                }
                self.step = Step::Hook(None);
            }
            Step::Quit(Some(task)) if task == process => self.step = Step::Quit(None),
            _ => {}
        }
    }

    /// When the sidecar is killed, once it has had its stop signal.
    pub fn kill_at(&self) -> Option<Duration> {
        match self.step {
            Step::Signalled | Step::Killed => Some(self.deadline),
            Step::Yielded if !self.run.retries => {
                let least = self.stopped_by_kubelet? + SIGNAL_RESERVE;
                Some(self.state.own().doomed?.max(least) - HEAD_START)
            }
            _ => None,
        }
    }

    /// The signal that the shim has sent by itself.
    pub fn signal_sent(&self) -> Option<i32> {
        matches!(self.step, Step::Signalled).then(|| self.sidecar.stop.signal().number())
    }

    pub fn yield_to_kubelet(&mut self) {
        self.stopped_by_kubelet.get_or_insert_with(sys::now);
        if let Step::Waiting | Step::Delay = self.step {
            self.step = Step::Yielded;
        }
    }

    /// Turns the command's exit code into the container's.
    pub fn finish(self, code: u8) -> u8 {
        match self.step {
            Step::Waiting | Step::Delay | Step::Yielded if code != 0 => {
                if self.run.retries && !self.work.is_over() {
                    return code;
                }
                self.record_hidden(code);
            }
            Step::Killed if self.stopped_by_kubelet.is_some() => self.record_hidden(code),
            Step::Hook(Some(task)) | Step::Quit(Some(task)) => task.kill_group(),
            _ => {}
        }
        0
    }

    fn begin_delay(&mut self) -> Step {
        self.deadline = sys::now().saturating_add(self.delay);
        if !self.delay.is_zero() {
            log!("the work is over: stopping {} in {}", self.run.name, seconds(self.delay));
        }
        Step::Delay
    }

    fn run_hook(&mut self, child: Process, events: &Events) -> Step {
        self.deadline = sys::now().saturating_add(self.sidecar.timeout);
        let Some(hook) = &self.sidecar.hook else {
            return self.ask_to_quit(child, events);
        };
        log!("the work is over: running the preStop hook of {}", self.run.name);
        Step::Hook(Process::task(self.shim, &Invocation::Hook(hook.clone()), events))
    }

    fn ask_to_quit(&mut self, child: Process, events: &Events) -> Step {
        let Stop::Request(request) = &self.sidecar.stop else {
            return self.signal(child);
        };
        log!("the work is over: stopping {} with {request}", self.run.name);
        Step::Quit(Process::task(self.shim, &Invocation::Quit(request.clone()), events))
    }

    fn signal(&mut self, child: Process) -> Step {
        let signal = self.sidecar.stop.signal();
        child.stop(signal.number());
        log!("the work is over: stopping {} with {signal}", self.run.name);
        if let Step::Hook(_) | Step::Quit(_) = self.step {
            self.deadline = self.deadline.max(sys::now() + SIGNAL_RESERVE);
        }
        Step::Signalled
    }

    fn kill(&self, child: Process) -> Step {
        child.kill_group();
        log!("{} did not stop in time: sent SIGKILL", self.run.name);
        Step::Killed
    }

    /// A failed sidecar would fail the pod, and the Job would run finished work again.
    fn record_hidden(&self, code: u8) {
        let name = &self.run.name;
        let message = note::hidden(name, code);
        log!("{message}");
        if let Some(path) = &self.sidecar.termination_log {
            let file = File::options().append(true).create(true).open(path);
            if let Err(error) = file.and_then(|mut file| writeln!(file, "lastcall: {message}")) {
                log!("cannot write the termination message to {path}: {error}");
            }
        }
    }
}
