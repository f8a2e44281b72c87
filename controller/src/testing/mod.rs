//! The whole controller against an API server in memory, on a paused clock. It is for faults that
//! a real cluster cannot produce on demand.

mod objects;
mod scenarios;
mod server;
mod store;

use std::{pin::Pin, time::Duration};

use lastcall_policy::Config;
use prometheus_client::registry::Registry;
use serde_json::Value;

use self::server::ApiServer;
use crate::{Controller, Health, Metrics, Release};

/// One replica, which runs only while a test lets time pass.
struct Replica {
    run: Pin<Box<dyn Future<Output = ()>>>,
    metrics: Metrics,
}

impl Replica {
    fn start(server: &ApiServer) -> Self {
        Self::with(server, "first", Value::Object(Default::default()))
    }

    fn with(server: &ApiServer, identity: &str, config: Value) -> Self {
        let metrics = Metrics::register(&mut Registry::default());
        let controller = Controller {
            client: server.client(),
            config: Config::read(config.to_string().as_bytes()).unwrap(),
            home: Release {
                namespace: "lastcall".into(),
                identity: identity.into(),
                lease: "lease".into(),
                breaker: "breaker".into(),
                owner: None,
            },
            metrics: metrics.clone(),
            health: Health::new(Duration::from_secs(120)),
        };
        Self { run: Box::pin(controller.run(std::future::pending())), metrics }
    }

    async fn run_for(&mut self, seconds: u64) {
        tokio::time::timeout(Duration::from_secs(seconds), &mut self.run).await.unwrap_err();
    }

    fn leads(&self) -> bool {
        self.metrics.leader.get() == 1
    }
}
