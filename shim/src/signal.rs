//! Signals by name. The numbers are Linux's, whichever system reads the manifest.

use std::{fmt, str::FromStr};

use crate::ParseError;

/// The real-time signals as programs see them: the C library keeps 32 and 33 for itself.
const RTMIN: u8 = 34;
const RTMAX: u8 = 64;

/// A Linux signal. Parses from `SIGQUIT`, `quit`, `3` or `SIGRTMIN+3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal(u8);

impl Signal {
    /// What the kubelet sends unless the image names another.
    pub const TERM: Self = Self(15);

    /// The standard signals, in the order of their numbers from 1.
    #[rustfmt::skip]
    pub const NAMES: &[&str] = &[
        "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE",
        "SIGKILL", "SIGUSR1", "SIGSEGV", "SIGUSR2", "SIGPIPE", "SIGALRM", "SIGTERM", "SIGSTKFLT",
        "SIGCHLD", "SIGCONT", "SIGSTOP", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGURG", "SIGXCPU",
        "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO", "SIGPWR", "SIGSYS",
    ];

    /// The number that `kill` takes.
    pub fn number(self) -> i32 {
        self.0.into()
    }

    fn all() -> impl Iterator<Item = Self> {
        (1..=Self::NAMES.len() as u8).chain(RTMIN..=RTMAX).map(Self)
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            RTMIN => f.write_str("SIGRTMIN"),
            RTMAX => f.write_str("SIGRTMAX"),
            number if number > RTMIN => write!(f, "SIGRTMIN+{}", number - RTMIN),
            number => f.write_str(Self::NAMES[usize::from(number) - 1]),
        }
    }
}

impl FromStr for Signal {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        let upper = text.to_ascii_uppercase();
        let name = format!("SIG{}", upper.strip_prefix("SIG").unwrap_or(&upper));
        let number = text.parse::<u8>().ok();
        Self::all()
            .find(|signal| number == Some(signal.0) || signal.to_string() == name)
            .ok_or_else(|| ParseError(format!("{text:?} is not a signal")))
    }
}
