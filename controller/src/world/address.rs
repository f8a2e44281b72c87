//! Reads no more of an object than its metadata.

use std::borrow::Cow;

use serde::Deserialize;

/// Which object some JSON is. It is cheap to read, and most objects need no more.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Address<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) name: Cow<'a, str>,
    pub(crate) uid: &'a str,
    pub(crate) resource_version: &'a str,
}

impl<'a> Address<'a> {
    pub(crate) fn of(json: &'a str) -> Self {
        metadata(json).unwrap_or_default()
    }
}

/// The metadata in an object's JSON.
pub(crate) fn metadata<'a, M: Deserialize<'a>>(json: &'a str) -> serde_json::Result<M> {
    #[derive(Deserialize)]
    struct Object<M> {
        metadata: M,
    }
    serde_json::from_str::<Object<M>>(json).map(|object| object.metadata)
}
