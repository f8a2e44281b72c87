//! `ask`: stops a sidecar whose command cannot be wrapped, from a process beside it.
//!
//! Nothing here can change the sidecar's exit code, so it gets only what it is known to answer
//! with 0. If that has no effect, the controller takes over.

use std::{io, os::unix::process::CommandExt, process::Stdio, thread::sleep, time::Duration};

use lastcall_shim::{Ask, Invocation, Request, Stop};

use crate::{
    Shim,
    events::Events,
    family, http,
    log::{self, log, seconds},
    process,
    sidecar::SHORTEST_LIFE,
    state::State,
    sys::{self, Signals},
    tasks,
    work::Work,
};

/// How often to try a server that does not listen yet.
const RETRY: Duration = Duration::from_millis(100);

/// The postStart hook. A failure would get the container killed, so only its own hook can fail it.
pub fn post_start(shim: &Shim, ask: &Ask) -> u8 {
    // It gets none of this hook's streams: the runtime waits for those to close.
    let mut waiter = process::task_command(shim, &Invocation::Wait(Box::new(ask.clone())));
    if let Err(error) = waiter.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    {
        log!("cannot wait beside {}: {error}", ask.name);
    }
    ask.post_start.as_ref().map_or(0, tasks::hook)
}

/// The process that the hook leaves behind. It dies with the container.
pub fn wait(shim: &Shim, ask: &Ask) -> u8 {
    if ask.own_pid_namespace {
        log::redirect_to(1);
    }
    let result = await_work(shim, ask).and_then(|is_ours| match is_ours {
        true => stop(shim, ask),
        false => Ok(()),
    });
    result.inspect_err(|error| log!("cannot stop {}: {error}", ask.name)).is_err().into()
}

/// Waits out the work and the delay. Returns false if the kubelet has begun to stop the container.
fn await_work(shim: &Shim, ask: &Ask) -> io::Result<bool> {
    let (born, sidecar) = (sys::now(), &ask.sidecar);
    let mut events = Events::new(Signals::only(libc::SIGCHLD))?;
    let state = State::open(shim, &ask.name);
    let mut work = Work::watch(shim, &state, &sidecar.mains, ask.retries, &mut events);
    while !work.is_over() {
        work.await_semaphores();
        events.wait(None);
    }
    if !sidecar.delay.is_zero() {
        log!("the work is over: stopping {} in {}", ask.name, seconds(sidecar.delay));
        sleep(sidecar.delay);
    }
    if let Stop::Signal(_) = sidecar.stop {
        sleep((born + SHORTEST_LIFE).saturating_sub(sys::now()));
    }
    Ok(state.own().arrived < Some(born))
}

fn stop(shim: &Shim, Ask { name, sidecar, own_pid_namespace, .. }: &Ask) -> io::Result<()> {
    let deadline = sys::now().saturating_add(sidecar.timeout);
    if let Some(hook) = &sidecar.hook {
        log!("the work is over: running the preStop hook of {name}");
        let status = process::task_command(shim, &Invocation::Hook(hook.clone())).status()?;
        if !status.success() {
            log!("the preStop hook of {name} failed: {status}");
        }
    }
    log!("the work is over: stopping {name} with {}", sidecar.stop);
    match &sidecar.stop {
        Stop::Request(request) => send(request, deadline),
        Stop::Signal(signal) if *own_pid_namespace => family::signal(1, signal.number()),
        Stop::Signal(_) => Err(io::Error::other("PID 1 is not its process")),
    }
}

/// A short main can end before the sidecar listens.
fn send(request: &Request, deadline: Duration) -> io::Result<()> {
    loop {
        match http::connect(request.address) {
            Err(_) if sys::now() < deadline => sleep(RETRY),
            connected => return tasks::send_quit(&connected?, request),
        }
    }
}
