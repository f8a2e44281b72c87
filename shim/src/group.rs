//! Lists of containers that are written once for a pod, where each hook would otherwise repeat them.

/// One such list. `install` stores it, and the other command lines refer to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// The main containers.
    Mains,
    /// Those that drain under the shim.
    Wrapped,
    /// Those that drain with only a hook.
    Unwrapped,
}

impl Group {
    /// Every group.
    pub const ALL: [Self; 3] = [Self::Mains, Self::Wrapped, Self::Unwrapped];

    /// What stands for it in a list of names, and the name of its file. No container has an `@`.
    pub fn reference(self) -> &'static str {
        match self {
            Self::Mains => "@mains",
            Self::Wrapped => "@wrapped",
            Self::Unwrapped => "@unwrapped",
        }
    }

    /// The argument of `install` that stores it.
    pub fn argument(self, members: &[&str]) -> String {
        format!("{}={}", self.reference(), members.join(","))
    }
}
