//! The init container that brings the shim or lastcall's image, and the volumes that go with it.

use std::sync::LazyLock;

use lastcall_policy::{
    Plan, keys,
    model::{PodSpec, PullPolicy, Resources},
    plan::ContainerPlan,
    undo::{MOUNTS, POD_VOLUME, PULLER, SHIM, is_own_init, is_wired},
};
use lastcall_shim::{DIR, UID_FILE, WORK_OVER_FILE};
use serde::Serialize;
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Mount<'a> {
    name: &'a str,
    mount_path: &'a str,
}

/// What our init container does.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    name: &'static str,
    command: &'static [&'static str],
    volume_mounts: &'static [Mount<'static>],
}

const INSTALL: Task = Task {
    name: SHIM,
    command: &["/lastcall-shim", "install", DIR],
    volume_mounts: &[mount((SHIM, DIR)), mount((SHIM, TOKEN_DIR))],
};
const PULL: Task = Task {
    name: PULLER,
    command: &["/lastcall-shim", "--version"],
    volume_mounts: &[mount((POD_VOLUME, TOKEN_DIR))],
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InitContainer<'a> {
    #[serde(flatten)]
    task: Task,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    args: Vec<String>,
    image: &'a str,
    image_pull_policy: PullPolicy,
    resources: Resources,
    security_context: Security,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Security {
    allow_privilege_escalation: bool,
    capabilities: Capabilities,
    read_only_root_filesystem: bool,
    run_as_non_root: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_as_user: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seccomp_profile: Option<Value>,
}

#[derive(Serialize)]
struct Capabilities {
    drop: [&'static str; 1],
}

/// The mounts that a container needs, each as a volume's name and a path.
pub(super) fn mounts(plan: &ContainerPlan) -> Vec<(&'static str, &'static str)> {
    let needed = [plan.needs_shim(), plan.is_stopped_by_shim(), plan.may_be_replaced()];
    MOUNTS.into_iter().zip(needed).filter_map(|(mount, needed)| needed.then_some(mount)).collect()
}

pub(super) const fn mount<'a>((name, mount_path): (&'a str, &'a str)) -> Mount<'a> {
    Mount { name, mount_path }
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

fn volume(name: &str) -> &'static RawValue {
    static VOLUMES: LazyLock<[Box<RawValue>; 2]> = LazyLock::new(|| {
        // The cluster autoscaler does not count a volume in memory as local storage.
        let for_shim = json!({"name": SHIM, "emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}});
        let work_over = format!("metadata.annotations['{}']", keys::WORK_OVER);
        let for_pod = json!({"name": POD_VOLUME, "downwardAPI": {"items": [
            {"path": UID_FILE, "fieldRef": {"fieldPath": "metadata.uid"}},
            {"path": WORK_OVER_FILE, "fieldRef": {"fieldPath": work_over}},
        ]}});
        [for_shim, for_pod].map(|volume| to_raw_value(&volume).unwrap_or_default())
    });
    let [for_shim, for_pod] = &*VOLUMES;
    if name == SHIM { for_shim } else { for_pod }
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
    let (task, groups) =
        if plan.needs_shim() { (INSTALL, wiring.groups()) } else { (PULL, vec![]) };
    let staying = spec.containers.iter().zip(&plan.containers).filter(|(_, it)| !it.is_native());
    let containers: Vec<_> = staying.map(|(container, _)| container).collect();
    let resources = resources::beside(&containers, bounds);
    if let Some((index, current)) = current {
        // Other webhooks may have adjusted its image or resources, and that must stand.
        if task.name != current.name {
            for (field, value) in json!(task).as_object().into_iter().flatten() {
                patch.set(format!("{}/{field}", path(index)), value);
            }
        }
        if groups != current.args && current.args.iter().all(|word| word.starts_with('@')) {
            patch.set(format!("{}/args", path(index)), groups);
        }
        if !resources::still_fit(&current.resources, &resources, &containers) {
            patch.set(format!("{}/resources", path(index)), resources);
        }
        return count;
    }
    let init = InitContainer {
        task,
        args: groups,
        image: &shim.image,
        image_pull_policy: shim.pull_policy,
        resources,
        security_context: security(spec),
    };
    // First, so that its resources are never added to those of a native sidecar.
    patch.prepend("/spec/initContainers", count, init);
    let own = &spec.image_pull_secrets;
    let missing = shim.pull_secrets.iter().filter(|name| own.iter().all(|own| own.name != **name));
    for (added, name) in missing.enumerate() {
        patch.append("/spec/imagePullSecrets", own.len() + added, json!({"name": name}));
    }
    count + 1
}

fn security(spec: &PodSpec) -> Security {
    let pod = &spec.security_context;
    let mut users = spec.containers.iter().filter_map(|it| it.security_context.run_as_user);
    Security {
        allow_privilege_escalation: false,
        capabilities: Capabilities { drop: ["ALL"] },
        read_only_root_filesystem: true,
        run_as_non_root: true,
        // It would inherit root. A container's own user is one that the cluster's policies allow.
        run_as_user: (pod.run_as_user == Some(0))
            .then(|| users.find(|&user| user != 0).unwrap_or(USER)),
        seccomp_profile: pod.seccomp_profile.is_none().then(|| json!({"type": "RuntimeDefault"})),
    }
}
