//! Takes the step that ends a pod.

use jiff::Timestamp;
use kube::api::ListParams;
use lastcall_policy::{
    Mode, keys,
    outcome::{Action, Outcome},
    work_over::WorkOver,
};
use serde_json::{Value, json};

use super::{Held, Step, Verdict, decide};
use crate::{
    api::{Class, Error, Kind, Target, recording},
    duties::Next,
    engine::{Report, Turn},
    facts::{Container, Pod},
    time::later_again,
    world::Address,
};

/// A webhook that is down fails an update with 500. After this many, it counts as a refusal.
const MOST_FAILURES: u32 = 2;

pub(in crate::duties) async fn run(turn: &Turn<'_>) -> Next {
    let seen = turn.look(|namespace| {
        let pod = namespace.pods.get(turn.uid())?;
        match decide(pod, namespace) {
            Verdict::Held(held) => Some((held, pod.clone(), namespace.target(pod))),
            _ => None,
        }
    });
    let Some((held, pod, target)) = seen else {
        return Ok(None);
    };
    let now = Timestamp::now();
    let tell_at = held.tell_at.filter(|_| turn.mode == Mode::Enforce);
    if tell_at.is_some_and(|at| at <= now) {
        let mut word = word(&pod, now);
        word.repeats += u32::from(pod.work_over.is_some());
        turn.api.annotate(&target, keys::WORK_OVER, &word.to_json()).await?;
        return Ok(None);
    }
    if now < held.due {
        return Ok(Some(tell_at.unwrap_or(held.due).min(held.due)));
    }
    if held.attempts == 0 && turn.must_queue(&turn.releases, held.due) {
        return Ok(None);
    }
    if let Some(job) = &held.lost_job
        && exists(turn, job).await?
    {
        return Ok(Some(later_again(held.due, now)));
    }
    let is_refusal = |error: &Error| match error.class {
        Class::Refused => true,
        Class::Network | Class::Throttled => false,
        _ => turn.failures() >= MOST_FAILURES,
    };
    match take_step(turn, &held, &pod, &target).await {
        Err(error) if !matches!(held.step, Step::Phase(_)) && is_refusal(&error) => {
            tracing::info!(namespace = target.namespace, name = target.name, %error, "the pod cannot be changed");
            take_step(turn, &held.refused(), &pod, &target).await?;
        }
        result => result?,
    }
    Ok(None)
}

async fn take_step(turn: &Turn<'_>, held: &Held, pod: &Pod, target: &Target) -> Result<(), Error> {
    let sidecars = match &held.step {
        Step::Replace(images) => Vec::from_iter(images.keys().cloned()).join(", "),
        _ => held.sidecars.join(", "),
    };
    let verb = turn.tense("stopped", "stop");
    let message = format!("{verb} {sidecars}, because {}, {}", held.result(), held.means());
    let mut outcome = Outcome::new(Action::SidecarsStopped, Timestamp::now(), message.clone());
    (outcome.uid, outcome.method) = (Some(target.uid.clone()), Some(held.step.method()));
    let report = Report::new(outcome.action, target, message).on(held.step.method());
    let mut patch = recording(&outcome);
    match &held.step {
        Step::Replace(images) => {
            let mut word = word(pod, outcome.at);
            word.images.extend(images.clone());
            patch["metadata"]["annotations"][keys::WORK_OVER] = word.to_json().into();
            // A strategic merge patch reorders the containers that it names to match.
            let names = pod.containers.iter().map(Container::name);
            let replaced = names
                .filter(|name| images.contains_key(*name))
                .map(|name| json!({"name": name, "image": pod.stand_in}));
            patch["spec"]["containers"] = replaced.collect();
            turn.act(report, replace(turn, target, patch)).await
        }
        Step::Deadline => {
            patch["spec"]["activeDeadlineSeconds"] = 1.into();
            turn.act(report, turn.api.patch(target, patch)).await
        }
        Step::Phase(cause) => {
            (outcome.attempt, outcome.cause) =
                (Some(held.attempts.saturating_add(1)), Some(*cause));
            // The phase alone would be put back: only the changed annotation makes the kubelet read it.
            let write = turn.api.patch_status(target, json!({"phase": held.phase()}), &outcome);
            turn.act(report, write).await?;
            if held.attempts == 0 && turn.mode == Mode::Enforce {
                turn.metrics.phase_writes(*cause).inc();
            }
            Ok(())
        }
    }
}

fn word(pod: &Pod, now: Timestamp) -> WorkOver {
    pod.work_over.as_deref().cloned().unwrap_or_else(|| WorkOver::new(&pod.head.uid, now))
}

/// An image that admission rewrites may not be on the node, and a failed pull would fail the pod.
async fn replace(turn: &Turn<'_>, target: &Target, patch: Value) -> Result<(), Error> {
    let admitted = turn.api.try_patch(target, patch.clone()).await?;
    let containers =
        |pod: &Value| pod["spec"]["containers"].as_array().cloned().unwrap_or_default();
    let is_kept = |ours: &Value| {
        let is_same = |it: &Value| it["name"] == ours["name"] && it["image"] == ours["image"];
        containers(&admitted).iter().any(is_same)
    };
    if !containers(&patch).iter().all(is_kept) {
        return Err(Error::new(Class::Refused, "admission rewrites the new image"));
    }
    turn.api.patch(target, patch).await
}

/// Whether the Job of this UID exists, which its watch may only be slow to show.
async fn exists(turn: &Turn<'_>, job: &str) -> Result<bool, Error> {
    let mut is_listed = false;
    let each = |json: &str| is_listed |= Address::of(json).uid == job;
    turn.api.list(Kind::Job, Some(turn.namespace()), ListParams::default(), each).await?;
    Ok(is_listed)
}
