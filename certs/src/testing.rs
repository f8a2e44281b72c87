//! A clock, certificates and an API server for the tests.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    body::Bytes,
    http::{Method, StatusCode, Uri},
};
use jiff::Timestamp;
use k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::OwnerReference};
use serde_json::{Value, json};

use crate::{
    Managed, Serving,
    generation::{Generation, Wanted},
};

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

pub fn wanted(lifetime: i64) -> Wanted {
    Wanted::new("hook", "system", Duration::from_secs(lifetime.unsigned_abs()))
}

pub fn issued(second: i64, lifetime: i64) -> Generation {
    Generation::issue(&wanted(lifetime), at(second)).unwrap()
}

pub fn managed(lifetime: u64) -> Managed {
    Managed {
        namespace: "system".into(),
        secret: "certificate".into(),
        registration: "registration".into(),
        service: "hook".into(),
        lifetime: Duration::from_secs(lifetime),
        owner: Some(OwnerReference {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            name: "config".into(),
            uid: "first".into(),
            ..Default::default()
        }),
    }
}

pub async fn eventually(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Serves get, create, update and patch with compare-and-swap. It has no watches.
#[derive(Clone, Default)]
pub struct ApiServer(Arc<Mutex<Objects>>);

#[derive(Default)]
pub struct Objects {
    pub secret: Option<Value>,
    pub registration: Option<Value>,
    pub config: Option<Value>,
    /// Also the latest resourceVersion.
    pub writes: u32,
    /// How many of the next requests fail.
    pub failures: u32,
    pub refuses_patches: bool,
}

impl ApiServer {
    pub fn edit<T>(&self, edit: impl FnOnce(&mut Objects) -> T) -> T {
        edit(&mut self.0.lock().unwrap())
    }

    /// Installs the registration as the chart does, without `caBundle`.
    pub fn register(&self) {
        let webhooks = ["pods", "jobs"].map(|name| {
            json!({"name": name, "clientConfig": {}, "sideEffects": "None", "admissionReviewVersions": ["v1"]})
        });
        let registration =
            json!({"metadata": {"resourceVersion": "installed"}, "webhooks": webhooks});
        self.edit(|objects| objects.registration = Some(registration));
    }

    /// Whether every webhook's `caBundle` has the CA that signed what is being served.
    pub fn trusts(&self, serving: &Serving) -> bool {
        let registration = self.edit(|objects| objects.registration.clone().unwrap());
        registration["webhooks"].as_array().unwrap().iter().all(|webhook| {
            let bundle = webhook["clientConfig"]["caBundle"].clone();
            let ByteString(bundle) = serde_json::from_value(bundle).unwrap_or_default();
            let bundle = String::from_utf8(bundle).unwrap();
            serving.identity().is_some_and(|identity| identity.check_issuer(&bundle).is_ok())
        })
    }

    pub fn client(&self) -> kube::Client {
        let server = self.clone();
        let handler = move |method: Method, uri: Uri, body: Bytes| async move {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            match server.edit(|objects| objects.answer(&method, uri.path(), body)) {
                Ok(object) => (StatusCode::OK, object.to_string()),
                Err((code, reason)) => {
                    let status = json!({"status": "Failure", "code": code, "reason": reason, "message": reason});
                    (StatusCode::from_u16(code).unwrap(), status.to_string())
                }
            }
        };
        kube::Client::new(axum::Router::new().fallback(handler), "system")
    }
}

impl Objects {
    fn answer(
        &mut self,
        method: &Method,
        path: &str,
        mut body: Value,
    ) -> Result<Value, (u16, &'static str)> {
        if self.failures > 0 {
            self.failures -= 1;
            return Err((500, "InternalError"));
        }
        let slot = match (path.rsplit('/').next(), method) {
            (Some("certificate"), _) | (Some("secrets"), &Method::POST) => &mut self.secret,
            (Some("registration"), _) => &mut self.registration,
            (Some("config"), _) => &mut self.config,
            _ => return Err((405, "MethodNotAllowed")),
        };
        let version = &body["metadata"]["resourceVersion"];
        match (method.as_str(), slot.as_ref()) {
            ("POST", None) => {}
            ("POST", Some(_)) => return Err((409, "AlreadyExists")),
            (_, None) => return Err((404, "NotFound")),
            ("GET", Some(stored)) => return Ok(stored.clone()),
            ("PATCH", _) if self.refuses_patches => return Err((403, "Forbidden")),
            (_, Some(stored))
                if !version.is_null() && *version != stored["metadata"]["resourceVersion"] =>
            {
                return Err((409, "Conflict"));
            }
            ("PATCH", Some(stored)) => {
                let patch = std::mem::replace(&mut body, stored.clone());
                for (index, webhook) in patch["webhooks"].as_array().unwrap().iter().enumerate() {
                    body["webhooks"][index]["clientConfig"] = webhook["clientConfig"].clone();
                }
            }
            _ => {}
        }
        self.writes += 1;
        body["metadata"]["resourceVersion"] = self.writes.to_string().into();
        Ok(slot.insert(body).clone())
    }
}
