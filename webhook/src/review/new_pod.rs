//! The most frequent review, read in one pass where a [`Review`](super::Review) would take two.

use lastcall_policy::model::Pod;
use serde::Deserialize;

use super::Envelope;

/// The request of such a review. Its private fields only make any other fail to parse.
#[derive(Deserialize)]
pub(crate) struct NewPod<'a> {
    pub(crate) uid: &'a str,
    pub(crate) namespace: &'a str,
    pub(crate) object: Pod,
    #[serde(rename = "kind")]
    _kind: PodKind,
    #[serde(rename = "operation")]
    _operation: Create,
}

#[derive(Deserialize)]
#[serde(tag = "kind")]
enum PodKind {
    Pod {
        #[serde(rename = "group")]
        _group: Core,
    },
}

#[derive(Deserialize)]
enum Core {
    #[serde(rename = "")]
    Core,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Create {
    Create,
}

impl<'a> NewPod<'a> {
    /// `None` for anything else. That costs little, since the kind comes before the object.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        Some(serde_json::from_str::<Envelope<Self>>(text).ok()?.request)
    }
}
