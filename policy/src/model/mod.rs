//! The few fields of Kubernetes objects that lastcall reads, under their Kubernetes names.
//!
//! These types are never written back: a round trip would drop every field that is not listed.
#![allow(missing_docs, reason = "the fields are documented by the Kubernetes API reference")]

mod container;
mod meta;
mod placement;
mod pod;
mod quantity;
mod workload;

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

pub use self::{
    container::*, meta::*, placement::Affinity, pod::*, quantity::quantity, workload::*,
};

/// Labels or annotations.
pub type Map = BTreeMap<String, String>;

/// A field of which only the presence matters.
pub type Present = Option<IgnoredAny>;
