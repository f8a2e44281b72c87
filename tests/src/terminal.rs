//! A pseudo-terminal with a program in it, as a person would have.

use std::{
    fs::File,
    io::{Read, Write},
    process::Child,
};

use rustix::{
    fs::{Mode, OFlags},
    process::{Pid, Signal, kill_process},
    pty::{self, OpenptFlags},
    termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize},
};

use crate::{Cmd, eventually, until};

/// The program is killed on drop, and the screen is printed if the test is failing.
pub struct Terminal {
    /// The person's end.
    keyboard: File,
    /// The program's end, held so that its modes can be read after the program has gone.
    device: File,
    modes_before: String,
    child: Child,
    screen: Vec<u8>,
    /// How much of the screen earlier waits have matched.
    matched: usize,
}

impl Terminal {
    /// Starts `command` on a controlling terminal of 24 rows and 80 columns.
    pub fn start(command: Cmd) -> Self {
        let open = || {
            let keyboard =
                pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
            pty::unlockpt(&keyboard)?;
            rustix::fs::fcntl_setfl(&keyboard, OFlags::NONBLOCK)?;
            let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
            let device = rustix::fs::open(pty::ptsname(&keyboard, [])?, flags, Mode::empty())?;
            rustix::io::Result::Ok((File::from(keyboard), File::from(device)))
        };
        let (keyboard, device) = open().expect("open a pseudo-terminal");
        set_size(&keyboard, 24, 80);
        let modes_before = modes(&device);
        let stream = || device.try_clone().expect("share the terminal");
        let command = command.into_command();
        let child = (Cmd::new("setsid").arg("--ctty").into_command())
            .arg(command.get_program())
            .args(command.get_args())
            .stdin(stream())
            .stdout(stream())
            .stderr(stream())
            .spawn();
        Self {
            child: child.expect("start the program"),
            keyboard,
            device,
            modes_before,
            screen: Vec::new(),
            matched: 0,
        }
    }

    /// Presses keys. Enter is `\r`.
    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).expect("type");
    }

    /// Everything that has been shown.
    pub fn screen(&mut self) -> String {
        // This ends with WouldBlock, and keeps what it has read.
        let _ = self.keyboard.read_to_end(&mut self.screen);
        String::from_utf8_lossy(&self.screen).into_owned()
    }

    /// Waits for a text to be shown after the one that was last waited for.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        self.matched += eventually(&format!("{text:?} on the terminal"), || {
            Some(self.screen().get(self.matched..)?.find(text)? + text.len())
        });
    }

    /// Waits until the program has put the terminal in raw mode.
    #[track_caller]
    pub fn wait_until_raw(&mut self) {
        let cooked = LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG;
        until("the terminal to be raw", || {
            tcgetattr(&self.device).is_ok_and(|now| !now.local_modes.intersects(cooked))
        });
    }

    /// Resizes the window.
    pub fn resize(&self, rows: u16, columns: u16) {
        set_size(&self.keyboard, rows, columns);
    }

    /// Sends the program SIGTERM.
    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).expect("send a signal");
    }

    /// Waits for the program's exit code. It must leave the terminal as it found it.
    #[track_caller]
    pub fn code(&mut self) -> Option<i32> {
        let status = eventually("the program to exit", || {
            self.screen();
            self.child.try_wait().ok()?
        });
        assert_eq!(modes(&self.device), self.modes_before);
        status.code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the terminal showed:\n{:?}", self.screen());
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn modes(device: &File) -> String {
    format!("{:?}", tcgetattr(device).expect("read the terminal's modes"))
}

fn set_size(terminal: &File, ws_row: u16, ws_col: u16) {
    let size = Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 };
    tcsetwinsize(terminal, size).expect("set the terminal's size");
}
