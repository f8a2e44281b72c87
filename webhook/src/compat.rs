//! The names of release 0.1.0.

pub use crate::cache::Cache as Surroundings;
