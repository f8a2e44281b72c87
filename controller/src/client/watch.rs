//! One watch request, as a stream of unparsed objects.
//!
//! kube's watcher parses every object, fails on one that it cannot read, and hides whether a quiet
//! watch is alive. The controller needs the opposite of all three.

use std::{pin::Pin, time::Duration};

use futures::{AsyncBufReadExt, Stream, StreamExt};
use kube::api::WatchParams;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Api, Error, Kind, PATIENCE};

/// What happened to an object, and its JSON.
pub(crate) enum Update<'a> {
    Applied(&'a str),
    Deleted(&'a str),
}

/// An open watch.
pub(crate) struct Watch {
    lines: Pin<Box<dyn Stream<Item = std::io::Result<String>>>>,
    deadline: Instant,
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    metadata: kube::core::ListMeta,
    code: u16,
    message: String,
}

impl Watch {
    /// Watches one namespace, or all, from `version` on. The server ends the watch after `length`.
    pub(crate) async fn open(
        api: &Api,
        kind: Kind,
        namespace: Option<&str>,
        version: &str,
        length: Duration,
    ) -> Result<Self, Error> {
        let seconds = u32::try_from(length.as_secs()).unwrap_or(u32::MAX).clamp(1, 290);
        let mut request =
            kind.collection(namespace).watch(&WatchParams::default().timeout(seconds), version)?;
        request
            .headers_mut()
            .insert(http::header::ACCEPT_ENCODING, http::HeaderValue::from_static("identity"));
        let body = timeout(PATIENCE, api.0.request_stream(request)).await??;
        let deadline = Instant::now() + Duration::from_secs(seconds.into()) + PATIENCE;
        Ok(Self { lines: Box::pin(body.lines()), deadline })
    }

    /// Hands the next update to `each` and moves `version` on. False once the watch has ended.
    /// Nothing is lost if the future is dropped.
    pub(crate) async fn next(
        &mut self,
        version: &mut String,
        each: impl FnOnce(Update<'_>),
    ) -> Result<bool, Error> {
        let Some(line) = timeout_at(self.deadline, self.lines.next()).await?.transpose()? else {
            return Ok(false);
        };
        let Line { r#type, object } = serde_json::from_str(&line)?;
        let summary: Summary = serde_json::from_str(object.get())?;
        match r#type {
            "ADDED" | "MODIFIED" => each(Update::Applied(object.get())),
            "DELETED" => each(Update::Deleted(object.get())),
            "ERROR" => return Err(Error::of_status(summary.code, &summary.message)),
            _ => {}
        }
        if let Some(reached) = summary.metadata.resource_version {
            *version = reached;
        }
        Ok(true)
    }
}
