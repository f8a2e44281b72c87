//! The AdmissionReview that goes back.

use std::io::{self, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use crate::admit::Answer;

/// The API server cuts warnings short once they pass 4 KiB in all.
const MAX_WARNINGS: usize = 12;
const USUAL_BYTES: usize = 4 << 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Bytes>,
}

#[derive(Serialize)]
struct Status<'a> {
    code: u16,
    message: &'a str,
}

struct Bytes(Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&self.0)
    }
}

/// JSON as Kubernetes reads it, in which bytes are a string of base64.
struct KubernetesJson;

impl Formatter for KubernetesJson {
    fn write_byte_array<W: Write + ?Sized>(&mut self, out: &mut W, bytes: &[u8]) -> io::Result<()> {
        write!(out, "\"{}\"", BASE64_STANDARD.encode(bytes))
    }
}

/// The body that carries `answer` back.
pub(crate) fn reply(uid: &str, answer: &Answer) -> Vec<u8> {
    // The API server drops a warning that holds a control character.
    let printable = |text: &String| text.chars().filter(|c| !c.is_control()).take(320).collect();
    let patch = (!answer.patch.is_empty()).then(|| Bytes(answer.patch.to_json()));
    let response = Response {
        uid,
        allowed: answer.refusal.is_none(),
        status: answer.refusal.as_deref().map(|message| Status { code: 403, message }),
        warnings: answer.warnings.iter().take(MAX_WARNINGS).map(printable).collect(),
        patch_type: patch.as_ref().map(|_| "JSONPatch"),
        patch,
    };
    let reply = Reply { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response };
    let mut json =
        serde_json::Serializer::with_formatter(Vec::with_capacity(USUAL_BYTES), KubernetesJson);
    reply.serialize(&mut json).map(|()| json.into_inner()).unwrap_or_default()
}
