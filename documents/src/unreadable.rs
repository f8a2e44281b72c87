//! The error of this crate.

use std::fmt;

/// Why an input could not be read.
#[derive(Debug, thiserror::Error)]
pub struct Unreadable {
    /// The line at fault, where one is.
    pub line: Option<u64>,
    /// The cause.
    pub cause: String,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "line {line}: {}", self.cause),
            None => out.write_str(&self.cause),
        }
    }
}
