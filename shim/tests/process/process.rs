//! Processes that a test has started.

use std::{
    fs::{self, File},
    io::Write,
    process::{Child, Command},
};

use tempfile::NamedTempFile;

use crate::wait::{eventually, settle};

pub fn kill(signal: &str, pid: &str) {
    let status = Command::new("sh").args(["-c", &format!("kill -{signal} {pid}")]).status();
    assert!(status.unwrap().success());
}

/// Waits for a process to die that is no child of the test, and so may stay a zombie.
pub fn await_death(pid: &str) {
    let stat = format!("/proc/{pid}/stat");
    eventually("a death", || fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
}

/// A running shim, killed when dropped.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = || File::options().append(true).open(log.path()).unwrap();
        let child = command.stdout(output()).stderr(output()).spawn().unwrap();
        Self { child, log }
    }

    pub fn pid(&self) -> String {
        self.child.id().to_string()
    }

    pub fn signal(&self, signal: &str) {
        kill(signal, &self.pid());
    }

    pub fn type_in(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into()
    }

    pub fn await_log(&self, text: &str) {
        eventually(&format!("{text:?} in the log"), || self.log().contains(text));
    }

    #[track_caller]
    pub fn assert_logged(&self, text: &str) {
        assert!(self.log().contains(text), "no {text:?} in:\n{}", self.log());
    }

    #[track_caller]
    pub fn assert_exits(&mut self, code: i32) {
        eventually("an exit", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.log());
    }

    #[track_caller]
    pub fn assert_stays(&mut self) {
        settle();
        assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.log());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
