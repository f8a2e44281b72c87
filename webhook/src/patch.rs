//! JSON Patch operations, written so that each applies to the object it was made for.

use lastcall_policy::{model::Map, pointer::step};
use serde::Serialize;

/// Room for the patch that adds the shim to a usual pod.
const USUAL_BYTES: usize = 2 << 10;

/// A JSON Patch, kept in its serialized form.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patch(Vec<u8>);

#[derive(Serialize)]
struct Operation<'a, T> {
    op: &'static str,
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<T>,
}

impl Patch {
    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The patch as a JSON array.
    pub fn to_json(&self) -> Vec<u8> {
        [b"[", self.0.as_slice(), b"]"].concat()
    }

    fn push(&mut self, op: &'static str, path: &str, value: Option<impl Serialize>) {
        self.write(&Operation { op, path, value });
    }

    fn write(&mut self, operation: &impl Serialize) {
        if self.is_empty() {
            self.0.reserve(USUAL_BYTES);
        } else {
            self.0.push(b',');
        }
        // Writing to memory fails only for maps whose keys are not text, and there are none here.
        let _infallible = serde_json::to_writer(&mut self.0, operation);
    }

    /// Sets a field whose parent exists, whether or not the field does.
    pub(crate) fn set(&mut self, path: &str, value: impl Serialize) {
        self.push("add", path, Some(value));
    }

    /// Removes something that exists.
    pub(crate) fn remove(&mut self, path: &str) {
        self.push("remove", path, None::<()>);
    }

    /// Moves something that exists.
    pub(crate) fn relocate(&mut self, from: &str, path: &str) {
        self.write(&serde_json::json!({"op": "move", "from": from, "path": path}));
    }

    /// Adds to the end of a list that has `length` items, and may be missing if it has none.
    pub(crate) fn append(&mut self, path: &str, length: usize, item: impl Serialize) {
        match length {
            0 => self.set(path, [item]),
            _ => self.set(&format!("{path}/-"), item),
        }
    }

    /// Adds to the front of such a list.
    pub(crate) fn prepend(&mut self, path: &str, length: usize, item: impl Serialize) {
        match length {
            0 => self.set(path, [item]),
            _ => self.set(&format!("{path}/0"), item),
        }
    }

    /// Makes a list hold `wanted` among the items that are ours. `current` has an entry for each
    /// item, which is `None` for those of others.
    pub(crate) fn keep_ours<K: PartialEq + Copy, T: Serialize>(
        &mut self,
        path: &str,
        current: &[Option<K>],
        wanted: &[K],
        item: impl Fn(K) -> T,
    ) {
        let mut length = current.len();
        for (index, ours) in current.iter().enumerate().rev() {
            if ours.is_some_and(|key| !wanted.contains(&key)) {
                self.remove(&format!("{path}/{index}"));
                length -= 1;
            }
        }
        for &key in wanted.iter().filter(|&&key| !current.contains(&Some(key))) {
            self.append(path, length, item(key));
            length += 1;
        }
    }

    /// Makes the labels or annotations at `path`, which now are `current`, hold `entries`.
    pub(crate) fn set_entries(&mut self, path: &str, current: &Map, entries: &[(&str, &str)]) {
        if current.is_empty() {
            let map: std::collections::BTreeMap<_, _> = entries.iter().copied().collect();
            return self.set(path, map);
        }
        for (key, value) in entries {
            if current.get(*key).is_none_or(|current| current != value) {
                self.set(&format!("{path}{}", step(key)), value);
            }
        }
    }

    /// Removes a label or annotation, if it is there.
    pub(crate) fn remove_entry(&mut self, path: &str, current: &Map, key: &str) {
        if current.contains_key(key) {
            self.remove(&format!("{path}{}", step(key)));
        }
    }
}
