//! A program that a test talks to while it runs.

use std::{
    fs::{self, File},
    process::Child,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Cmd, eventually, until};

/// A command that runs beside the test, without a terminal. It is killed on drop.
pub struct Background {
    child: Child,
    output: tempfile::NamedTempFile,
}

impl Background {
    /// Starts it, with standard output and error together.
    pub fn start(command: Cmd) -> Self {
        let output = tempfile::NamedTempFile::new().expect("create a temporary file");
        let stream = || File::try_clone(output.as_file()).expect("share a file");
        let mut command = command.into_command();
        let child = command.stdout(stream()).stderr(stream()).spawn();
        Self { child: child.expect("start the command"), output }
    }

    /// What it has printed so far.
    pub fn printed(&self) -> String {
        fs::read_to_string(self.output.path()).expect("read the output")
    }

    /// Waits until it has printed a text.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        until(&format!("{text:?} in the output"), || self.printed().contains(text));
    }

    /// Sends it SIGINT.
    pub fn interrupt(&self) {
        self.send(Signal::INT);
    }

    /// Freezes it, as a laptop's sleep would.
    pub fn pause(&self) {
        self.send(Signal::STOP);
    }

    /// Lets it run on.
    pub fn resume(&self) {
        self.send(Signal::CONT);
    }

    fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("send a signal");
    }

    /// Waits for its exit code.
    #[track_caller]
    pub fn code(&mut self) -> Option<i32> {
        eventually("the command to exit", || self.child.try_wait().ok()?).code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the command printed:\n{}", self.printed());
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
