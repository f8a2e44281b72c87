//! Chooses for each sidecar the first method that is safe.

use lastcall_shim::Stop;

use super::{ContainerPlan, Stopper, fit};
use crate::{
    catalogue::Entry,
    method::{Method, PhaseCause},
    model::{Container, Pod, Restart},
    settings::Strategy,
};

pub(super) struct Ladder<'a> {
    pod: &'a Pod,
    strategy: Strategy,
    /// Why lastcall's image stays out of the pod.
    no_image: Option<String>,
    /// How many more sidecars may be restarted.
    restarts: usize,
}

impl<'a> Ladder<'a> {
    pub(super) fn new(pod: &'a Pod, strategy: Strategy, restart_limit: Option<u32>) -> Self {
        let restarts = match (pod.spec.restart_policy, restart_limit, pod.metadata.controller()) {
            (Restart::OnFailure, Some(limit), _) => limit.saturating_sub(1) as usize,
            // An operator may count restarts too, against a limit that is not known.
            (Restart::OnFailure, None, Some(_)) => 0,
            _ => usize::MAX,
        };
        let no_image = match strategy {
            Strategy::Controller | Strategy::Native => Some(PhaseCause::Strategy.to_string()),
            Strategy::Auto | Strategy::Shim => fit::pod(&pod.spec),
        };
        Self { pod, strategy, no_image, restarts }
    }

    pub(super) fn has_image(&self) -> bool {
        self.no_image.is_none()
    }

    pub(super) fn choose(
        &mut self,
        plan: &mut ContainerPlan,
        container: &Container,
        known: Option<&Entry>,
    ) {
        let no_shim = match self.strategy {
            Strategy::Native => self.why_not_native(container, known),
            _ => self.no_image.clone().or_else(|| fit::wrap(container, &plan.pre_stop)),
        };
        let Some(no_shim) = no_shim else {
            (plan.method, plan.stopper) = match self.strategy {
                Strategy::Native => (Some(Method::Native), None),
                _ => (Some(Method::Wrap), Some(Stopper::Shim)),
            };
            return;
        };
        plan.why_not_replace =
            self.no_image.clone().or_else(|| fit::replace(container, self.restarts));
        let (method, stopper) = if known.is_some_and(|entry| self.can_ask(plan, container, entry)) {
            (Method::Ask, Stopper::Shim)
        } else if plan.why_not_replace.is_none() {
            self.restarts -= 1;
            (Method::Replace, Stopper::Controller(no_shim))
        } else {
            (Method::Phase, Stopper::Controller(no_shim))
        };
        (plan.method, plan.stopper) = (Some(method), Some(stopper));
    }

    /// The catalogue vouches for a sidecar's own entrypoint and its own way to stop, and no other.
    fn can_ask(&self, plan: &ContainerPlan, container: &Container, entry: &Entry) -> bool {
        let spec = &self.pod.spec;
        // Under OnFailure, the mains can use up the restarts that a replacement would need.
        let may_not_be_replaced =
            plan.why_not_replace.is_some() || spec.restart_policy == Restart::OnFailure;
        let exits_zero = match plan.stop {
            Some(Stop::Request(_)) => entry.exits_zero_on_request,
            _ => entry.exits_zero_on_signal && may_not_be_replaced && spec.has_own_pid_namespaces(),
        };
        let own_stop = entry.stop_for(container).unwrap_or_default();
        exits_zero
            && self.has_image()
            && container.command.is_empty()
            && plan.stop.clone().unwrap_or_default() == own_stop
            && fit::has_runnable_hooks(container)
    }

    /// An injector that is called again would add a second copy, and the pod would be refused.
    pub(super) fn why_not_native(
        &self,
        container: &Container,
        known: Option<&Entry>,
    ) -> Option<String> {
        let switch = known.and_then(|entry| entry.native_switch.as_deref());
        (switch.is_some() || self.pod.metadata.has_injected(&container.name)).then(|| {
            let switch = switch.unwrap_or("its injector's own setting, if it has one");
            format!("{} is injected, and is made native with {switch}", container.name)
        })
    }
}
