//! The AdmissionReview that goes back.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use crate::admit::Answer;

/// The API server cuts warnings short once they pass 4 KiB in all.
const MAX_WARNINGS: usize = 12;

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
    patch: Option<String>,
}

#[derive(Serialize)]
struct Status<'a> {
    code: u16,
    message: &'a str,
}

/// The body that carries `answer` back.
pub(crate) fn reply(uid: &str, answer: &Answer) -> Vec<u8> {
    // The API server drops a warning that holds a control character.
    let printable = |text: &String| text.chars().filter(|c| !c.is_control()).take(320).collect();
    let patch = (!answer.patch.is_empty()).then(|| BASE64_STANDARD.encode(answer.patch.to_json()));
    let response = Response {
        uid,
        allowed: answer.refusal.is_none(),
        status: answer.refusal.as_deref().map(|message| Status { code: 403, message }),
        warnings: answer.warnings.iter().take(MAX_WARNINGS).map(printable).collect(),
        patch_type: patch.as_ref().map(|_| "JSONPatch"),
        patch,
    };
    let reply = Reply { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response };
    serde_json::to_vec(&reply).unwrap_or_default()
}
