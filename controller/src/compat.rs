//! The paths and names of release 0.1.0.

#![allow(missing_docs, reason = "each item is documented where it now lives")]

pub use lastcall_workloads::model as facts;

pub use crate::release::Release as Home;

pub mod api {
    pub use lastcall_workloads::Kind;

    pub use crate::client::{Class, Error};

    impl Class {
        #[allow(non_upper_case_globals, reason = "it was a variant")]
        pub const Gone: Self = Self::NotFound;
    }
}

pub mod world {
    pub use lastcall_workloads::index::{Index as Namespace, Store};
}

pub mod duties {
    macro_rules! rules {
        ($($duty:ident: $rule:ident),*) => {
            $(pub mod $duty {
                pub use lastcall_workloads::rules::$rule::{verdict as decide, *};
            })*
        };
    }
    rules!(console: console, deployment: rollout, sidecars: sidecars, start: start, ttl: ttl);
}
