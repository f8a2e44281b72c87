//! The two long-running commands, and what they share: config, logs, probes and signals.

pub mod controller;
mod probes;
pub mod webhook;

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Api, Client, Resource};
use lastcall_policy::Config;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::names::name;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

/// The flags of both servers.
#[derive(Debug, clap::Args)]
struct Common {
    /// The config file that the chart writes from its values
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The ConfigMap that owns what this process creates, so that an uninstall removes it
    #[arg(long, value_name = "NAME", value_parser = name)]
    owner: Option<String>,
    /// The form of log lines
    #[arg(long, default_value = "json")]
    log_format: LogFormat,
    /// The least important level to log: error, warn, info, debug or trace
    #[arg(long, default_value = "info")]
    log_level: LevelFilter,
    /// The plain HTTP port of /metrics, /healthz and /readyz
    #[arg(long, default_value_t = 8080)]
    metrics_port: u16,
}

impl Common {
    fn start_logging(&self) {
        // kube logs whole response bodies when it cannot read them, and we log each failure anyway.
        let filter = Targets::new().with_target("lastcall", self.log_level);
        let layer = tracing_subscriber::fmt::layer().with_target(false);
        let layer = match self.log_format {
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
            LogFormat::Text => layer.with_ansi(false).boxed(),
        };
        tracing_subscriber::registry().with(layer.with_filter(filter)).init();
    }

    fn config(&self) -> anyhow::Result<Config> {
        let Some(path) = &self.config else {
            return Ok(Config::default());
        };
        let read = || anyhow::Ok(Config::read(&std::fs::read(path)?)?);
        read().with_context(|| format!("cannot use the config file {}", path.display()))
    }

    /// Waits for the API server if need be: a pod that exits would be restarted with a back-off.
    async fn owner(&self, client: &Client) -> Option<OwnerReference> {
        let name = self.owner.as_deref()?;
        loop {
            let api = Api::<ConfigMap>::default_namespaced(client.clone());
            match tokio::time::timeout(Duration::from_secs(10), api.get(name)).await {
                Ok(Ok(owner)) => return owner.owner_ref(&()),
                Ok(Err(error)) => tracing::warn!(name, %error, "cannot read the owning ConfigMap"),
                Err(_) => tracing::warn!(name, "no answer about the owning ConfigMap"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Resolves at the first SIGTERM or SIGINT after this call.
fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}
