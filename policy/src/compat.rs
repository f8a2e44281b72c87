//! The paths of release 0.1.0.

pub use lastcall_documents::{self as documents, outline, pointer};
