//! Where each method fits. Each check gives the reason why it does not, or nothing.

use lastcall_shim::DIR;

use crate::{
    hook::PreStop,
    model::{Container, PodSpec, Restart},
    undo::{POD_VOLUME, PULLER, SHIM, STAND_IN_DIR},
};

/// Programs that refuse to run, or run differently, unless they are PID 1.
const INITS: [&str; 3] = ["/init", "/sbin/init", "/usr/sbin/init"];
const INIT_NAMES: [&str; 3] = ["systemd", "s6-svscan", "s6-overlay-suexec"];

/// Whether lastcall's init container and volumes can be added.
pub(super) fn pod(spec: &PodSpec) -> Option<String> {
    let containers = || spec.containers.iter().chain(&spec.init_containers);
    let is_used = |name: &&str| {
        containers().any(|it| it.name == *name) || spec.volumes.iter().any(|it| it.name == *name)
    };
    let is_mounted = |folder: &&str| containers().any(|container| mounts(container, folder));
    let name = || [SHIM, PULLER, POD_VOLUME].into_iter().find(is_used);
    let folder = || [DIR, STAND_IN_DIR].into_iter().find(is_mounted);
    (spec.is_windows().then(|| "the pod runs on Windows".to_owned()))
        .or_else(|| name().map(|name| format!("the pod already uses the name {name}")))
        .or_else(|| folder().map(|folder| format!("the pod already mounts {folder}")))
}

/// Whether something is mounted at or below `folder`, which is in the root folder.
fn mounts(container: &Container, folder: &str) -> bool {
    container.volume_mounts.iter().any(|mount| top(&mount.mount_path) == top(folder))
}

fn top(path: &str) -> Option<&str> {
    path.split('/').find(|part| !matches!(*part, "" | "."))
}

/// The container's arguments, including those inside a shell script.
fn words(container: &Container) -> impl Iterator<Item = &str> {
    let words = container.argv().flat_map(str::split_whitespace);
    words.map(|word| word.trim_matches([';', '"', '\'']))
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Whether the shim can go in front of the container's command.
fn prefix(container: &Container) -> Option<String> {
    // Without escalation, only the first program that a non-root container runs gets the
    // capabilities on its file, and that would be the shim.
    let security = &container.security_context;
    let needs_first_exec =
        security.allow_privilege_escalation == Some(false) && !security.capabilities.add.is_empty();
    if container.command.is_empty() {
        Some(format!("{} has no command", container.name))
    } else {
        needs_first_exec.then(|| format!("{} could lose its added capabilities", container.name))
    }
}

/// Whether the shim can stay above the container's command.
pub(super) fn supervisor(container: &Container) -> Option<String> {
    let is_init = |word: &str| INITS.contains(&word) || INIT_NAMES.contains(&file_name(word));
    prefix(container).or_else(|| {
        words(container).any(is_init).then(|| format!("{} must be PID 1", container.name))
    })
}

/// Whether a supervisor can tell when this main's work is over.
pub(super) fn supervised_main(container: &Container, restart: Restart) -> Option<String> {
    // After a failed probe the hook may make it exit 0 with no signal, and it is restarted anyway.
    let may_exit_early = restart == Restart::OnFailure
        && container.can_be_stopped_alone()
        && container.pre_stop().is_some();
    supervisor(container).or_else(|| {
        may_exit_early
            .then(|| format!("{} has a preStop hook that a probe can set off", container.name))
    })
}

/// Whether a semaphore can stand for this main. A process that leaves its IPC namespace gives its
/// semaphores up, and one in the node's namespace would stay behind for good.
pub(super) fn unsupervised_main(container: &Container, spec: &PodSpec) -> Option<String> {
    let security = &container.security_context;
    let is_admin = |name: &String| {
        matches!(name.to_ascii_uppercase().trim_start_matches("CAP_"), "SYS_ADMIN" | "ALL")
    };
    let may_leave = security.privileged
        || security.capabilities.add.iter().any(is_admin)
        || words(container).any(|word| matches!(file_name(word), "unshare" | "nsenter"));
    prefix(container)
        .or_else(|| spec.host_ipc.then(|| "the pod has hostIPC".to_owned()))
        .or_else(|| may_leave.then(|| format!("{} can leave its IPC namespace", container.name)))
}

/// Whether the shim can stop this sidecar as the kubelet would.
pub(super) fn wrap(container: &Container, pre_stop: &PreStop) -> Option<String> {
    supervisor(container).or_else(|| match pre_stop {
        PreStop::KubeletOnly(why) => Some(format!("the preStop hook of {} {why}", container.name)),
        PreStop::None | PreStop::Runnable(_) => None,
    })
}

/// Whether the shim can take over this container's hooks.
pub(super) fn has_runnable_hooks(container: &Container) -> bool {
    [PreStop::of(container), PreStop::post_start_of(container)]
        .iter()
        .all(|hook| !matches!(hook, PreStop::KubeletOnly(_)))
}

/// Whether lastcall's image is sure to start in this sidecar's place, with `restarts` to spare.
pub(super) fn replace(container: &Container, restarts: usize) -> Option<String> {
    let name = &container.name;
    if !container.command.is_empty() {
        Some(format!("another image would not have the command of {name}"))
    } else if container.always_pulls() {
        Some(format!("the imagePullPolicy of {name} is Always"))
    } else if restarts == 0 {
        Some(format!("a restart of {name} could count against backoffLimit"))
    } else {
        mounts(container, "/lastcall").then(|| format!("{name} mounts /lastcall"))
    }
}
