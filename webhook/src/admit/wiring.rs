//! Turns a plan into the shim's command lines.

use lastcall_policy::{
    Config, Plan,
    hook::{self, PreStop},
    method::Method,
    model::{Container, PodSpec, Restart},
    plan::{ContainerPlan, NewHook, Pause},
};
use lastcall_shim::{Ask, Drain, Group, Hook, Invocation, Role, Run, Sidecar, Stop, note};
use serde_json::Value;

/// In a larger pod, command lines refer to lists that the init container stores. If each named every
/// peer, the patch would grow with the square of the number of containers.
const MOST_NAMED: usize = 8;

pub(super) struct Wiring<'a> {
    pub(super) plan: &'a Plan,
    pub(super) spec: &'a PodSpec,
    pub(super) config: &'a Config,
}

impl Wiring<'_> {
    /// What goes in front of the container's command.
    pub(super) fn wrapper(&self, plan: &ContainerPlan, container: &Container) -> Vec<String> {
        if !plan.wrapped {
            return Vec::new();
        }
        if plan.execs {
            return Invocation::Exec(plan.name.clone()).argv();
        }
        let role = match &plan.stop {
            _ if !plan.role.is_sidecar() => Role::Main,
            _ if plan.is_stopped_by_shim() => {
                Role::Sidecar(Box::new(self.sidecar(plan, container)))
            }
            Some(Stop::Signal(signal)) => Role::Peer { signal: Some(*signal) },
            _ => Role::Peer { signal: None },
        };
        Invocation::Run(Run { name: plan.name.clone(), role, retries: self.retries() }).argv()
    }

    /// The arguments with which the init container stores the groups.
    pub(super) fn groups(&self) -> Vec<String> {
        let stored = Group::ALL.into_iter().filter(|_| self.plan.containers.len() > MOST_NAMED);
        stored.map(|group| group.argument(&self.members(group))).collect()
    }

    fn members(&self, group: Group) -> Vec<&str> {
        let is_member = |it: &&ContainerPlan| match group {
            Group::Mains => !it.role.is_sidecar(),
            _ => it.new_hook == Some(NewHook::Drain) && it.wrapped == (group == Group::Wrapped),
        };
        self.plan.containers.iter().filter(is_member).map(|it| &*it.name).collect()
    }

    /// A group in the command line of the container `own`.
    fn list(&self, group: Group, own: &ContainerPlan, is_wanted: bool) -> Vec<String> {
        match self.plan.containers.len() {
            _ if !is_wanted => Vec::new(),
            ..=MOST_NAMED => self
                .members(group)
                .into_iter()
                .filter(|it| *it != own.name)
                .map(Into::into)
                .collect(),
            _ => vec![group.reference().to_owned()],
        }
    }

    fn retries(&self) -> bool {
        self.spec.restart_policy == Restart::OnFailure
    }

    fn sidecar(&self, plan: &ContainerPlan, container: &Container) -> Sidecar {
        let log = container.termination_message_path.as_deref().unwrap_or(note::TERMINATION_LOG);
        Sidecar {
            mains: self.list(Group::Mains, plan, self.plan.why_not_watched.is_none()),
            delay: plan.delay,
            hook: plan.pre_stop.runnable(),
            stop: plan.stop.clone().unwrap_or_default(),
            timeout: self.plan.stop_timeout,
            termination_log: Some(log.to_owned()),
        }
    }

    /// The postStart hook that takes the place of the container's own.
    pub(super) fn post_start(&self, plan: &ContainerPlan, container: &Container) -> Option<Value> {
        plan.method.filter(|&method| method == Method::Ask)?;
        let ask = Ask {
            name: plan.name.clone(),
            sidecar: Sidecar { termination_log: None, ..self.sidecar(plan, container) },
            retries: self.retries(),
            post_start: PreStop::post_start_of(container).runnable(),
            own_pid_namespace: self.spec.has_own_pid_namespaces(),
        };
        Some(hook::handler(&Hook::Exec(Invocation::Ask(Box::new(ask)).argv())))
    }

    /// The preStop hook that takes the place of the container's own.
    pub(super) fn pre_stop(&self, plan: &ContainerPlan, container: &Container) -> Option<Value> {
        let shim = |invocation: Invocation| Hook::Exec(invocation.argv());
        let new = match &plan.new_hook {
            Some(NewHook::KubeletQuit(request)) => return Some(hook::kubelet_quit(request)),
            Some(NewHook::Quit(request)) => Some(shim(Invocation::Quit(request.clone()))),
            Some(NewHook::Drain) => {
                Some(shim(Invocation::Drain(Box::new(self.drain(plan, container)))))
            }
            None => None,
        };
        Some(hook::handler(&match plan.pause {
            Some(Pause::Kubelet(time)) => Hook::Sleep(time),
            Some(Pause::Shim(time)) => {
                shim(Invocation::Delay(time, new.or(plan.pre_stop.runnable())))
            }
            None => new?,
        }))
    }

    fn drain(&self, plan: &ContainerPlan, container: &Container) -> Drain {
        let drains = |other: &ContainerPlan| other.new_hook == Some(NewHook::Drain);
        let is_sidecar = plan.role.is_sidecar();
        let has_sidecars =
            self.plan.containers.iter().any(|other| other.role.is_sidecar() && drains(other));
        Drain {
            name: plan.name.clone(),
            hook: plan.pre_stop.runnable(),
            wrapped_peers: self.list(Group::Wrapped, plan, self.plan.drain),
            unwrapped_peers: self.list(Group::Unwrapped, plan, self.plan.drain),
            after: self.list(Group::Mains, plan, self.plan.drain && is_sidecar),
            delay: plan.delay,
            quit: plan.quit_request().cloned(),
            certain: !container.can_be_stopped_alone(),
            hold: has_sidecars && !is_sidecar && !plan.wrapped,
            own_pid_namespace: self.spec.has_own_pid_namespaces(),
            window: self.config.drain.arrival_window,
            grace: self.spec.grace_period(),
        }
    }
}
