//! `--config`: makes a config of the chart's values, as the chart does.

use std::path::Path;

use lastcall_documents::Fault;
use lastcall_policy::Config;
use serde_json::Value;

use crate::files;

/// The chart's values that say how lastcall is deployed, and not what it does.
const DEPLOYMENT_VALUES: [&str; 14] = [
    "certificate",
    "controller",
    "fullnameOverride",
    "global",
    "grafanaDashboard",
    "image",
    "imagePullSecrets",
    "log",
    "networkPolicy",
    "prometheusRule",
    "serviceMonitor",
    "valuesReaders",
    "webhook",
    "workloadAlerts",
];

/// Reads the chart's values, or the config file that the chart writes from them.
pub fn config(path: &Path) -> Result<Config, Fault> {
    let mut documents = files::read(path)?.into_iter();
    let Some(mut values) = documents.next() else {
        return Ok(Config::default());
    };
    if let Some(second) = documents.next() {
        return Err(second.fault("", "a config file holds one document"));
    }
    let Some(fields) = values.value.as_object_mut() else {
        return Err(values.fault("", "expected the chart's values, as a map"));
    };
    let image = shim_image(fields.get("image").unwrap_or(&Value::Null));
    fields.retain(|key, _| !DEPLOYMENT_VALUES.contains(&key.as_str()));
    let has_shim_image = fields.get("shim").and_then(|shim| shim["image"].as_str());
    let has_shim_image = has_shim_image.is_some_and(|image| !image.is_empty());
    let defaults = fields.get_mut("defaults").and_then(Value::as_object_mut);
    for default in defaults.into_iter().flat_map(|map| map.values_mut()) {
        if let Value::Array(names) = default {
            let names: Vec<String> = names.iter().map(text).collect();
            *default = names.join(",").into();
        }
    }
    let mut config: Config = values.read("")?;
    if !has_shim_image {
        config.shim.image = image;
    }
    Ok(config)
}

/// The image that the chart makes of its `image` value.
fn shim_image(image: &Value) -> String {
    let part = |key: &str| image.get(key).map(text).filter(|text| !text.is_empty());
    let repository = part("repository").unwrap_or("localhost/lastcall".to_owned());
    let tag = part("tag").unwrap_or(env!("CARGO_PKG_VERSION").to_owned());
    match part("digest") {
        Some(digest) => format!("{repository}@{digest}"),
        None => format!("{repository}:{tag}"),
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), str::to_owned)
}
