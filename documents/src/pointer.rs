//! JSON pointers, in which a key must stay one step whatever it holds.

use jsonptr::{Pointer, PointerBuf};

/// A key as one step of a pointer.
pub fn step(key: &str) -> String {
    PointerBuf::from_tokens([key]).to_string()
}

/// The keys that a pointer's steps stand for.
pub fn keys(pointer: &str) -> impl Iterator<Item = String> {
    Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens).map(|key| key.decoded().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_key_is_one_step() {
        let odd = ["lastcall.dev/plan", "~1", "a~/b", ""];
        assert!(keys(&odd.map(step).concat()).eq(odd));
    }
}
