//! How a sidecar learns that the work is over. Any one of three signs will do:
//!
//! - A supervised main leaves its exit in the [`State`].
//! - A main with no supervisor holds a [`Semaphore`], which the kernel releases when it exits.
//! - The controller annotates the pod, and the kubelet writes the annotation to a file.
//!
//! A semaphore outlasts `exec`, and is no descriptor or child that the command could come across,
//! close or kill. One that has been removed says nothing, and leaves the matter to the controller.

use std::{fs, path::PathBuf, thread};

use lastcall_shim::{UID_FILE, WORK_OVER_FILE};

use crate::{
    Shim,
    events::Events,
    log::log,
    program::Program,
    state::State,
    sys::{self, Semaphore},
};

/// What the kubelet reports for a command that the runtime cannot find.
const START_ERROR: u8 = 128;
/// What runc exits with when the kernel refuses the command.
const EXEC_ERROR: u8 = 1;

/// `exec`: marks this main as running, and becomes its command.
pub fn exec(shim: &Shim, name: &str, program: &Program) -> u8 {
    if let Err(error) = Semaphore::hold().and_then(|held| State::publish(shim, name, held)) {
        log!("cannot mark {name} as running: {error}; its sidecars wait for the controller");
    }
    let Err(error) = program.exec();
    if program.find().is_ok() {
        program.failed(&error);
        return EXEC_ERROR;
    }
    program.never_ran(&error);
    START_ERROR
}

pub struct Work<'a> {
    state: &'a State,
    mains: &'a [String],
    retries: bool,
    pod_folder: PathBuf,
    awaited: Vec<Semaphore>,
}

impl<'a> Work<'a> {
    /// Has `events` wake on the signs that are files.
    pub fn watch(
        shim: &Shim,
        state: &'a State,
        mains: &'a [String],
        retries: bool,
        events: &mut Events,
    ) -> Self {
        let pod_folder = shim.pod_folder();
        events.watch(state.folder());
        events.also_watch(&pod_folder);
        Self { state, mains, retries, pod_folder, awaited: Vec::new() }
    }

    pub fn is_over(&self) -> bool {
        let has_ended = |main: &String| match self.state.semaphore(main) {
            Some(semaphore) => semaphore.is_released(),
            None => self.state.of(main).work_is_over(self.retries),
        };
        (!self.mains.is_empty() && self.mains.iter().all(has_ended)) || self.is_said_to_be_over()
    }

    /// A pod that is made from another's manifest has its annotation too, but not its UID.
    fn is_said_to_be_over(&self) -> bool {
        let read = |file: &str| fs::read_to_string(self.pod_folder.join(file)).unwrap_or_default();
        let uid = read(UID_FILE);
        !uid.is_empty() && read(WORK_OVER_FILE).contains(&uid)
    }

    /// Has a released semaphore wake this process. `poll` cannot wait for one, so a thread does.
    pub fn await_semaphores(&mut self) {
        for semaphore in self.mains.iter().filter_map(|main| self.state.semaphore(main)) {
            if self.awaited.contains(&semaphore) {
                continue;
            }
            self.awaited.push(semaphore);
            let wait = move || {
                semaphore.await_release();
                let _ = sys::kill(sys::own_pid(), libc::SIGCHLD);
            };
            if let Err(error) = thread::Builder::new().spawn(wait) {
                log!("cannot wait for a main container: {error}; waiting for the controller");
            }
        }
    }
}
