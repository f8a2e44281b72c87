//! The init container that brings the shim or lastcall's image, and the volumes that go with it.

use lastcall_policy::{
    Plan, keys,
    model::PodSpec,
    plan::ContainerPlan,
    undo::{MOUNTS, POD_VOLUME, PULLER, SHIM, is_own_init, is_wired},
};
use lastcall_shim::{DIR, UID_FILE, WORK_OVER_FILE};
use serde_json::{Value, json};

use super::{
    resources::{self, Bounds},
    wiring::Wiring,
};
use crate::patch::Patch;

/// Kubernetes gives a container the pod's token unless something is mounted here. Ours needs none,
/// and that change would make the API server call the webhook a second time.
const TOKEN_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The user of lastcall's image.
const USER: i64 = 65532;

/// The mounts that a container needs, each as a volume's name and a path.
pub(super) fn mounts(plan: &ContainerPlan) -> Vec<(&'static str, &'static str)> {
    let needed = [plan.needs_shim(), plan.is_stopped_by_shim(), plan.may_be_replaced()];
    MOUNTS.into_iter().zip(needed).filter_map(|(mount, needed)| needed.then_some(mount)).collect()
}

pub(super) fn mount((name, path): (&str, &str)) -> Value {
    json!({"name": name, "mountPath": path})
}

/// Gives the pod, which came as `spec`, the volumes that `plan` needs and no others of ours.
pub(super) fn volumes(patch: &mut Patch, spec: &PodSpec, plan: &Plan) {
    let mounted: Vec<_> = plan.containers.iter().flat_map(mounts).map(|(name, _)| name).collect();
    let wanted: Vec<_> = [SHIM, POD_VOLUME].into_iter().filter(|it| mounted.contains(it)).collect();
    let was_wired = is_wired(spec);
    let ours = |name: &str| [SHIM, POD_VOLUME].into_iter().find(|own| was_wired && *own == name);
    let current: Vec<_> = spec.volumes.iter().map(|volume| ours(&volume.name)).collect();
    patch.keep_ours("/spec/volumes", &current, &wanted, volume);
}

fn volume(name: &str) -> Value {
    let file = |path: &str, field: &str| json!({"path": path, "fieldRef": {"fieldPath": field}});
    match name {
        // The cluster autoscaler does not count a volume in memory as local storage.
        SHIM => json!({"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}}),
        _ => json!({"name": name, "downwardAPI": {"items": [
            file(UID_FILE, "metadata.uid"),
            file(WORK_OVER_FILE, &format!("metadata.annotations['{}']", keys::WORK_OVER)),
        ]}}),
    }
}

/// Adds, adjusts or removes our init container. Returns how many init containers there then are.
pub(super) fn init_container(
    patch: &mut Patch,
    spec: &PodSpec,
    wiring: &Wiring<'_>,
    bounds: Option<&Bounds>,
) -> usize {
    let (plan, shim) = (wiring.plan, &wiring.config.shim);
    let count = spec.init_containers.len();
    let current = spec.init_containers.iter().enumerate().find(|(_, init)| is_own_init(init));
    let path = |index: usize| format!("/spec/initContainers/{index}");
    if !plan.needs_image() {
        current.iter().for_each(|&(index, _)| patch.remove(&path(index)));
        return count - current.iter().len();
    }
    let (mut init, groups) = (task(plan), if plan.needs_shim() { wiring.groups() } else { vec![] });
    let staying = spec.containers.iter().zip(&plan.containers).filter(|(_, it)| !it.is_native());
    let containers: Vec<_> = staying.map(|(container, _)| container).collect();
    let resources = resources::beside(&containers, bounds);
    if let Some((index, current)) = current {
        // Other webhooks may have adjusted its image or resources, and that must stand.
        if init["name"] != current.name {
            for (field, value) in init.as_object().into_iter().flatten() {
                patch.set(&format!("{}/{field}", path(index)), value);
            }
        }
        if groups != current.args && current.args.iter().all(|word| word.starts_with('@')) {
            patch.set(&format!("{}/args", path(index)), groups);
        }
        if !resources::still_fit(&current.resources, &resources, &containers) {
            patch.set(&format!("{}/resources", path(index)), resources);
        }
        return count;
    }
    if !groups.is_empty() {
        init["args"] = json!(groups);
    }
    init["image"] = json!(shim.image);
    init["imagePullPolicy"] = json!(shim.pull_policy);
    init["resources"] = json!(resources);
    init["securityContext"] = security(spec);
    // First, so that its resources are never added to those of a native sidecar.
    patch.prepend("/spec/initContainers", count, init);
    let own = &spec.image_pull_secrets;
    let missing = shim.pull_secrets.iter().filter(|name| own.iter().all(|own| own.name != **name));
    for (added, name) in missing.enumerate() {
        patch.append("/spec/imagePullSecrets", own.len() + added, json!({"name": name}));
    }
    count + 1
}

fn task(plan: &Plan) -> Value {
    match plan.needs_shim() {
        true => json!({
            "name": SHIM,
            "command": ["/lastcall-shim", "install", DIR],
            "volumeMounts": [mount((SHIM, DIR)), mount((SHIM, TOKEN_DIR))],
        }),
        false => json!({
            "name": PULLER,
            "command": ["/lastcall-shim", "--version"],
            "volumeMounts": [mount((POD_VOLUME, TOKEN_DIR))],
        }),
    }
}

fn security(spec: &PodSpec) -> Value {
    let mut security = json!({
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": true,
        "runAsNonRoot": true,
    });
    // It would inherit root. A container's own user is one that the cluster's policies allow.
    if spec.security_context.run_as_user == Some(0) {
        let mut users = spec.containers.iter().filter_map(|it| it.security_context.run_as_user);
        security["runAsUser"] = users.find(|&user| user != 0).unwrap_or(USER).into();
    }
    if spec.security_context.seccomp_profile.is_none() {
        security["seccompProfile"] = json!({"type": "RuntimeDefault"});
    }
    security
}
