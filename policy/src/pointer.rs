//! JSON pointers, in which a key must stay one step whatever it holds.

/// A key as one step of a pointer.
pub fn step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The keys that a pointer's steps stand for.
pub fn keys(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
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
