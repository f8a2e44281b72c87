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
    registry: Registry,
}

impl Replica {
    fn start(server: &ApiServer) -> Self {
        Self::with(server, "first", Value::Object(Default::default()))
    }

    fn with(server: &ApiServer, identity: &str, config: Value) -> Self {
        let mut registry = Registry::default();
        let metrics = Metrics::register(&mut registry);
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
        Self { run: Box::pin(controller.run(std::future::pending())), metrics, registry }
    }

    async fn run_for(&mut self, seconds: u64) {
        tokio::time::timeout(Duration::from_secs(seconds), &mut self.run).await.unwrap_err();
    }

    /// The samples whose line starts like this.
    fn samples(&self, start: &str) -> Vec<String> {
        let mut page = String::new();
        prometheus_client::encoding::text::encode(&mut page, &self.registry).unwrap();
        page.lines().filter(|line| line.starts_with(start)).map(str::to_owned).collect()
    }

    fn leads(&self) -> bool {
        self.metrics.leader.get() == 1
    }
}
