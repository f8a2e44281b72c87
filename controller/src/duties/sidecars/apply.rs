//! Writes the mains' result as a pod's phase.

use jiff::Timestamp;
use kube::api::ListParams;
use lastcall_policy::outcome::{Action, Outcome};
use serde_json::json;

use super::{Verdict, decide};
use crate::{
    api::{Error, Kind},
    duties::Next,
    engine::{Report, Turn},
    time::later_again,
    world::Address,
};

pub(in crate::duties) async fn run(turn: &Turn<'_>) -> Next {
    let seen = turn.look(|namespace| {
        let pod = namespace.pods.get(turn.uid())?;
        Some((decide(pod, namespace), namespace.target(pod)))
    });
    let Some((Verdict::Held(held), pod)) = seen else {
        return Ok(None);
    };
    let now = Timestamp::now();
    if now < held.due {
        return Ok(Some(held.due));
    }
    if held.attempts == 0 && turn.must_queue(&turn.releases, held.due) {
        return Ok(None);
    }
    if let Some(job) = &held.lost_job
        && exists(turn, job).await?
    {
        return Ok(Some(later_again(held.due, now)));
    }
    let (verb, sidecars) = (turn.tense("stopped", "stop"), held.sidecars.join(", "));
    let message = format!("{verb} {sidecars}, because {}", held.result());
    let mut outcome = Outcome::new(Action::SidecarsStopped, now, message.clone());
    outcome.attempt = Some(held.attempts.saturating_add(1));
    // The phase alone would be put back: only the changed annotation makes the kubelet read it.
    let write = turn.api.patch_status(&pod, json!({"phase": held.phase()}), &outcome);
    turn.act(Report::new(outcome.action, &pod, message), write).await?;
    Ok(None)
}

/// Whether the Job of this UID exists, which its watch may only be slow to show.
async fn exists(turn: &Turn<'_>, job: &str) -> Result<bool, Error> {
    let mut is_listed = false;
    let each = |json: &str| is_listed |= Address::of(json).uid == job;
    turn.api.list(Kind::Job, Some(turn.namespace()), ListParams::default(), each).await?;
    Ok(is_listed)
}
