//! Turns a plan into the shim's command lines.

use lastcall_policy::{
    Config, Plan,
    hook::{self, PreStop},
    method::Method,
    model::{Container, PodSpec, Restart},
    plan::{ContainerPlan, NewHook},
};
use lastcall_shim::{Ask, Drain, Hook, Invocation, Role, Run, Sidecar, Stop};
use serde_json::Value;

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

    fn retries(&self) -> bool {
        self.spec.restart_policy == Restart::OnFailure
    }

    fn sidecar(&self, plan: &ContainerPlan, container: &Container) -> Sidecar {
        let log = container.termination_message_path.as_deref().unwrap_or("/dev/termination-log");
        let watched = self.plan.mains().filter(|_| self.plan.why_not_watched.is_none());
        Sidecar {
            mains: watched.map(str::to_owned).collect(),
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
        let invocation = match plan.new_hook.as_ref()? {
            NewHook::KubeletQuit(request) => return Some(hook::kubelet_quit(request)),
            NewHook::Quit(request) => Invocation::Quit(request.clone()),
            NewHook::Drain => Invocation::Drain(Box::new(self.drain(plan, container))),
        };
        Some(hook::handler(&Hook::Exec(invocation.argv())))
    }

    fn drain(&self, plan: &ContainerPlan, container: &Container) -> Drain {
        let names = |wanted: &dyn Fn(&ContainerPlan) -> bool| -> Vec<String> {
            let others = self.plan.containers.iter().filter(|other| other.name != plan.name);
            let peers = others.filter(|other| self.plan.drain && wanted(other));
            peers.map(|other| other.name.clone()).collect()
        };
        let drains = |other: &ContainerPlan| other.new_hook == Some(NewHook::Drain);
        let is_sidecar = plan.role.is_sidecar();
        let has_sidecars =
            self.plan.containers.iter().any(|other| other.role.is_sidecar() && drains(other));
        Drain {
            name: plan.name.clone(),
            hook: plan.pre_stop.runnable(),
            wrapped_peers: names(&|other| drains(other) && other.wrapped),
            unwrapped_peers: names(&|other| drains(other) && !other.wrapped),
            after: names(&|other| is_sidecar && !other.role.is_sidecar()),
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
