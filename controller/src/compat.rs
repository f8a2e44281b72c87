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

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use lastcall_policy::Config;
    use serde_json::{Value, json};

    use super::facts::{Deployment, Facts, Pod};

    fn read<T: Facts>(spec: Value) -> T {
        let object = json!({"metadata": {"name": "web"}, "spec": spec});
        T::read(&object.to_string(), &Config::default()).unwrap()
    }

    #[test]
    fn released_fields_keep_their_names_and_types() {
        let mut pod: Pod = read(json!({}));
        pod.succeed(&read(json!({"schedulingGates": [{"name": "quota"}]})), Timestamp::MAX);
        assert_eq!(pod.ungated, Some(Timestamp::MAX));
        assert_eq!(pod.told_to_end, None::<(Timestamp, u32)>);

        let web: Deployment = read(json!({"replicas": 3, "paused": true}));
        assert_eq!((&*web.head.name, web.replicas, web.is_paused), ("web", 3, true));
    }
}
