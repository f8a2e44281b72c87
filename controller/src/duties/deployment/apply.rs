//! Takes a Deployment one step on: its records, then a report, or a warning and an action.

use jiff::Timestamp;
use lastcall_policy::{
    Mode, duration,
    outcome::{Action, Outcome},
    settings::Cleanup,
};

use super::{Verdict, case::Case, clean_up::clean_up, decide, marks};
use crate::{api::recording, duties::Next, engine::Turn, saves, time::later_again};

pub(in crate::duties) async fn run(turn: &Turn<'_>) -> Next {
    let now = Timestamp::now();
    let seen = turn.look(|namespace| {
        let deployment = namespace.deployments.get(turn.uid())?;
        let verdict = decide(deployment, namespace, now);
        let marks = marks::due(deployment, &verdict, namespace, now);
        let next = marks::next_change(deployment, namespace, now);
        Some((
            verdict,
            namespace.target(deployment),
            marks,
            next,
            Case::of(turn.uid(), namespace, now),
        ))
    });
    let Some((verdict, target, marks, next_change, case)) = seen else {
        return Ok(None);
    };
    for (replica_set, patch) in marks.into_iter().filter(|_| turn.mode == Mode::Enforce) {
        turn.api.patch(&replica_set, patch).await?;
    }
    let next = match (verdict, case) {
        (_, Some(case)) => advance(turn, case, now).await?,
        (Verdict::Unclear(from), _) if now < from => Some(from),
        (Verdict::Unclear(from), _) => match Case::read(turn, &target, now).await? {
            Some((case, _)) => advance(turn, case, now).await?.or(Some(later_again(from, now))),
            None => Some(later_again(from, now)),
        },
        _ => None,
    };
    Ok(next.into_iter().chain(next_change).min())
}

async fn advance(turn: &Turn<'_>, case: Case, now: Timestamp) -> Next {
    let failure = &case.failure;
    if case.is_destructive() && turn.mode == Mode::Enforce && !failure.is_warned {
        return warn(turn, &case, now).await;
    }
    if !case.is_ripe(now) {
        return Ok(Some(failure.due).filter(|due| now < *due));
    }
    let message = match (case.is_destructive(), turn.mode) {
        (true, Mode::Enforce) => return clean_up(turn, &case).await,
        (true, Mode::Audit) => format!("{} {}, because {failure}", Turn::WOULD, case.to_do()),
        (false, _) => format!("the Deployment has failed: {failure}"),
    };
    turn.report(case.report(case.action(), message)).await;
    Ok(None)
}

async fn warn(turn: &Turn<'_>, case: &Case, now: Timestamp) -> Next {
    let failure = &case.failure;
    let could_be_back = failure.action == Cleanup::Delete && case.facts.has_keeper;
    if could_be_back && saves::has_twin(&turn.api, &case.target).await? {
        let reason = "it was deleted before, and its owner or deployment tool created it again";
        let mut outcome = Outcome::new(Action::DeploymentFailed, now, reason.to_owned());
        outcome.revision = Some(failure.revision);
        turn.api.patch(&case.target, recording(&outcome)).await?;
        return Ok(None);
    }
    let (verb, wait) = (case.to_do(), duration::roughly(duration::between(now, failure.due)));
    let message = format!(
        "the Deployment is failing, and lastcall will {verb} in {wait} unless it recovers: {failure}"
    );
    let warning = case.report(Action::DeploymentFailing, message);
    turn.announce(warning.on(&case.replica_set.version)).await?;
    turn.api.patch(&case.replica_set, marks::warned(now)).await?;
    Ok(None)
}
