//! Calls to the API server, on raw JSON: typed objects would be large and drop unknown fields.

mod error;
mod kind;
mod watch;

use std::time::Duration;

use futures::AsyncReadExt;
use kube::{
    Client,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use lastcall_policy::{keys, model::Meta, outcome::Outcome};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

pub(crate) use self::{
    error::unless_gone,
    kind::Target,
    watch::{Update, Watch},
};
pub use self::{
    error::{Class, Error},
    kind::Kind,
};

const PATIENCE: Duration = Duration::from_secs(35);
/// A page is held in memory whole, so this bounds what a list costs.
const PAGE_SIZE: u32 = 250;
const FIELD_MANAGER: &str = "lastcall";

/// The API server. No call waits for ever.
#[derive(Clone)]
pub(crate) struct Api(pub(crate) Client);

#[derive(Deserialize)]
struct Page<'a> {
    metadata: kube::core::ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Api {
    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Vec<u8>, Error> {
        let exchange = async {
            let mut body = Vec::new();
            let stream = self.0.request_stream(request).await?;
            std::pin::pin!(stream).read_to_end(&mut body).await?;
            Ok(body)
        };
        tokio::time::timeout(PATIENCE, exchange).await?
    }

    async fn object(&self, request: http::Request<Vec<u8>>) -> Result<Value, Error> {
        Ok(serde_json::from_slice(&self.send(request).await?)?)
    }

    pub(crate) async fn get(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Value, Error> {
        self.object(kind.collection(namespace).get(name, &GetParams::default())?).await
    }

    /// Hands each matching object to `each`, a page at a time, and returns the list's version.
    pub(crate) async fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        filter: ListParams,
        mut each: impl FnMut(&str),
    ) -> Result<String, Error> {
        let mut params = filter.limit(PAGE_SIZE);
        loop {
            let body = self.send(kind.collection(namespace).list(&params)?).await?;
            let Page { metadata, items } = serde_json::from_slice(&body)?;
            items.into_iter().flatten().for_each(|item| each(item.get()));
            params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(metadata.resource_version.unwrap_or_default());
            }
        }
    }

    pub(crate) async fn create(
        &self,
        kind: Kind,
        namespace: &str,
        object: &Value,
    ) -> Result<Value, Error> {
        let collection = kind.collection(Some(namespace));
        self.object(collection.create(&post_params(), serde_json::to_vec(object)?)?).await
    }

    /// Stores an object that was read whole, unless it has changed since.
    pub(crate) async fn replace(&self, kind: Kind, object: &Value) -> Result<Value, Error> {
        let target = Target::new(kind, &meta_of(object)?);
        let body = serde_json::to_vec(object)?;
        self.object(target.collection().replace(&target.name, &post_params(), body)?).await
    }

    /// Sends a strategic merge patch.
    pub(crate) async fn patch(&self, target: &Target, patch: Value) -> Result<(), Error> {
        let (params, patch) = guarded(target, patch);
        self.send(target.collection().patch(&target.name, &params, &patch)?).await.map(drop)
    }

    /// The object as that patch would leave it, after admission.
    pub(crate) async fn try_patch(&self, target: &Target, patch: Value) -> Result<Value, Error> {
        let (params, patch) = guarded(target, patch);
        self.object(target.collection().patch(&target.name, &params.dry_run(), &patch)?).await
    }

    /// Sets an annotation by way of the status, which policies about pods' specs do not select.
    pub(crate) async fn annotate(
        &self,
        target: &Target,
        key: &str,
        value: &str,
    ) -> Result<(), Error> {
        let (params, patch) = guarded(target, json!({"metadata": {"annotations": {key: value}}}));
        let request =
            target.collection().patch_subresource("status", &target.name, &params, &patch)?;
        self.send(request).await.map(drop)
    }

    /// Replaces whole fields, each named by a JSON pointer.
    pub(crate) async fn overwrite(
        &self,
        target: &Target,
        fields: &[(&str, Value)],
    ) -> Result<(), Error> {
        let guards = [
            ("/metadata/uid", json!(target.uid)),
            ("/metadata/resourceVersion", json!(target.version)),
        ];
        let operations = guards
            .iter()
            .chain(fields)
            .map(|(path, value)| json!({"op": "add", "path": path, "value": value}));
        let patch = Patch::<()>::Json(serde_json::from_value(operations.collect())?);
        self.send(target.collection().patch(&target.name, &patch_params(), &patch)?).await.map(drop)
    }

    /// Changes the status and records why, in one write.
    pub(crate) async fn patch_status(
        &self,
        target: &Target,
        status: Value,
        outcome: &Outcome,
    ) -> Result<(), Error> {
        let mut patch = recording(outcome);
        patch["status"] = status;
        let (params, patch) = guarded(target, patch);
        let request =
            target.collection().patch_subresource("status", &target.name, &params, &patch)?;
        self.send(request).await.map(drop)
    }

    /// Deletes an object and what it owns. A Job's default would leave its pods behind.
    pub(crate) async fn delete(&self, target: &Target) -> Result<(), Error> {
        let params = DeleteParams::background().preconditions(Preconditions {
            uid: Some(target.uid.clone()),
            resource_version: Some(target.version.clone()),
        });
        self.send(target.collection().delete(&target.name, &params)?).await.map(drop)
    }
}

/// A patch that writes the `outcome` annotation.
pub(crate) fn recording(outcome: &Outcome) -> Value {
    json!({"metadata": {"annotations": {keys::OUTCOME: outcome.to_json()}}})
}

/// The metadata of an object that was read whole.
pub(crate) fn meta_of(object: &Value) -> Result<Meta, Error> {
    Ok(Meta::deserialize(&object["metadata"])?)
}

fn guarded(target: &Target, mut patch: Value) -> (PatchParams, Patch<Value>) {
    patch["metadata"]["uid"] = json!(target.uid);
    patch["metadata"]["resourceVersion"] = json!(target.version);
    (patch_params(), Patch::Strategic(patch))
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false }
}
