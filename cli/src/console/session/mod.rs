//! Carries a console's output to the user, and with a terminal the user's keys to the console.

mod attached;
mod logged;
mod marked;
mod piped;
mod transcript;

use std::io::ErrorKind;

use anyhow::{Context, ensure};
use futures::AsyncRead;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt, api::LogParams};
use tokio::io::{self, AsyncWrite, AsyncWriteExt};

use self::{attached::Attached, logged::Logged, piped::Piped};
use super::{
    Cluster, explained,
    state::{Console, State},
    tty,
};

const CHUNK: usize = 32 << 10;

/// Why a stream stopped.
pub enum Closed {
    /// The container has exited, or so it seems.
    AtItsEnd,
    /// It broke or never opened, perhaps because the container had exited.
    Early(String),
    Detached,
}

pub(super) enum Session {
    Logged(Logged),
    Attached(Attached),
    Piped(Piped),
}

impl Session {
    pub(super) fn new(
        cluster: &Cluster,
        console: &Console,
        sends_input: bool,
    ) -> anyhow::Result<Self> {
        let main = Main {
            pods: cluster.api(),
            pod: (console.pod.iter().map(ResourceExt::name_any)).collect(),
            container: console.main.clone(),
        };
        Ok(if sends_input && console.state == State::Running {
            ensure!(
                console.is_piped,
                "the installed lastcall is too old to carry a console's input"
            );
            Self::Piped(Piped::new(main))
        } else if console.state == State::Running && console.has_terminal() && tty::is_present() {
            Self::Attached(Attached::new(main))
        } else {
            Self::Logged(Logged::new(main))
        })
    }

    pub(super) async fn stream(&mut self) -> anyhow::Result<Closed> {
        match self {
            Self::Logged(session) => session.stream().await,
            Self::Attached(session) => session.stream().await,
            Self::Piped(session) => session.stream().await,
        }
    }

    /// Once the command has exited, shows whatever the stream did not carry.
    pub(super) async fn finish(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Logged(session) => session.finish().await,
            Self::Attached(session) => session.finish().await,
            Self::Piped(session) => session.finish(),
        }
    }
}

/// The container that runs the command.
struct Main {
    pods: Api<Pod>,
    pod: String,
    container: String,
}

impl Main {
    async fn log(&self, follow: bool) -> kube::Result<impl AsyncRead + Unpin + use<>> {
        let container = Some(self.container.clone());
        let options = LogParams { container, follow, ..LogParams::default() };
        self.pods.log_stream(&self.pod, &options).await.map(Box::pin)
    }
}

fn not_opened(error: kube::Error) -> anyhow::Result<Closed> {
    match &error {
        kube::Error::Api(status) if !status.is_forbidden() => {
            Ok(Closed::Early(status.message.clone()))
        }
        _ => Err(explained(error)),
    }
}

/// Writes to standard output. A reader that has gone, as `head` does, changes nothing.
async fn show(bytes: &[u8]) -> anyhow::Result<()> {
    show_on(io::stdout(), bytes).await
}

async fn show_on(mut out: impl AsyncWrite + Unpin, bytes: &[u8]) -> anyhow::Result<()> {
    let written = async { out.write_all(bytes).await.and(out.flush().await) };
    match written.await {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}
