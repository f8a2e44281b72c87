//! The writes for a console. Each step is reported before it is recorded, so that a controller
//! that is killed between the two repeats a log line and never loses one.

use jiff::Timestamp;
use lastcall_policy::{
    Mode, keys,
    outcome::{Action, Outcome},
};
use serde_json::{Value, json};

use super::{TIME_RAN_OUT, Verdict, blames_a_pod, decide, pods};
use crate::{
    api::{Error, Kind, Target, recording, unless_gone},
    duties::{Next, failure_target},
    engine::{Report, Turn},
    facts::{Console, End, Job, Uid, excerpt},
    time::later_again,
    world::Namespace,
};

pub(in crate::duties) async fn run(turn: &Turn<'_>) -> Next {
    if let Some((job, target)) = turn.take_deleted_console() {
        return deleted(turn, &job, &target).await;
    }
    let now = Timestamp::now();
    let look = |namespace: &Namespace| {
        let job = namespace.jobs.get(turn.uid())?;
        Some((
            decide(job, namespace, now)?,
            namespace.target(job),
            job.console.clone()?,
            job.end.clone(),
        ))
    };
    let Some((verdict, job, console, end)) = turn.look(look).filter(|_| turn.mode == Mode::Enforce)
    else {
        return Ok(None);
    };
    let pod = |uid: &Uid| turn.look(|namespace| namespace.target_of(Kind::Pod, uid));
    match verdict {
        Verdict::Waiting | Verdict::Running | Verdict::Over(_) => {}
        Verdict::Open => {
            let outcome = Outcome::new(Action::ConsoleOpened, now, "opened".to_owned());
            turn.report(report(outcome.action, &job, &console, "opened", None)).await;
            turn.api.patch(&job, recording(&outcome)).await?;
        }
        Verdict::Claim(uid) => {
            let mut patch =
                recording(&Outcome::new(Action::ConsoleStarted, now, "started".to_owned()));
            patch["metadata"]["annotations"][keys::CONSOLE_POD] = json!(uid);
            turn.api.patch(&job, patch).await?;
        }
        Verdict::Ungate(uid) => {
            let Some(pod) = pod(&uid) else {
                return Ok(None);
            };
            let what = format!("started in pod {}", pod.name);
            turn.report(report(Action::ConsoleStarted, &job, &console, &what, None)).await;
            let gates = json!([{"name": keys::CONSOLE, "$patch": "delete"}]);
            turn.api.patch(&pod, json!({"spec": {"schedulingGates": gates}})).await?;
        }
        Verdict::End { exit_code, reason } => {
            turn.report(ended(&job, &console, &reason, exit_code)).await;
            let outcome = Outcome::new(Action::ConsoleEnded, now, reason);
            turn.api.patch(&job, recording(&outcome)).await?;
        }
        Verdict::TimedOut => {
            turn.report(ended(&job, &console, TIME_RAN_OUT, None)).await;
            let outcome = Outcome::new(Action::ConsoleEnded, now, TIME_RAN_OUT.to_owned());
            record(turn, &job, end.is_none().then(|| overdue_status(&outcome)), &outcome).await?;
        }
        Verdict::Abort(reason) => {
            let live = turn.read_live(&job).await?;
            let Some((Verdict::Abort(_), job, _, end)) = look(&live.namespace) else {
                return Ok(Some(later_again(now, now)));
            };
            let what = format!("aborted, so that it cannot run again: {reason}");
            turn.report(report(Action::ConsoleAborted, &job, &console, &what, None)).await;
            let outcome = Outcome::new(Action::ConsoleAborted, now, reason);
            record(turn, &job, abort_status(end.as_ref(), &outcome), &outcome).await?;
        }
        Verdict::Clear(uids) => {
            for pod in uids.iter().filter_map(pod) {
                unless_gone(turn.api.delete(&pod).await)?;
            }
        }
    }
    Ok(None)
}

/// Writes the outcome, and with it the status if that is to change.
async fn record(
    turn: &Turn<'_>,
    job: &Target,
    status: Option<Value>,
    outcome: &Outcome,
) -> Result<(), Error> {
    match status {
        Some(status) => turn.api.patch_status(job, status, outcome).await,
        None => turn.api.patch(job, recording(outcome)).await,
    }
}

/// This write can beat Kubernetes' own, which would then blame the deleted pod.
fn overdue_status(outcome: &Outcome) -> Value {
    let mut status = failure_target(outcome);
    status["conditions"][0]["reason"] = json!("DeadlineExceeded");
    status
}

/// What makes the Job fail with the abort's cause, unless it has a result that says as much.
/// Kubernetes often sees a lost pod first, and then says only that a pod has failed.
fn abort_status(end: Option<&End>, outcome: &Outcome) -> Option<Value> {
    let mut status = failure_target(outcome);
    let Some(end) = end else { return Some(status) };
    if end.finished.is_some() {
        let (reason, message) = (outcome.action.reason(), &outcome.reason);
        let failed = json!({"type": "Failed", "reason": reason, "message": message});
        status["conditions"].as_array_mut()?.push(failed);
    }
    blames_a_pod(end.failure.as_deref()?).then_some(status)
}

/// Deleting the Job is a way to end a console. Its pod must not be left running with no deadline.
async fn deleted(turn: &Turn<'_>, job: &Job, target: &Target) -> Next {
    let Some(console) = job.console.as_deref().filter(|_| turn.mode == Mode::Enforce) else {
        return Ok(None);
    };
    let last_word = match turn.look(|namespace| decide(job, namespace, Timestamp::now())) {
        Some(Verdict::End { exit_code, reason }) => ended(target, console, &reason, exit_code),
        Some(Verdict::TimedOut) => ended(target, console, TIME_RAN_OUT, None),
        _ => report(Action::ConsoleAborted, target, console, "aborted: its Job was deleted", None),
    };
    if console.outcome.is_none() {
        turn.report(report(Action::ConsoleOpened, target, console, "opened", None)).await;
    }
    turn.report(last_word).await;
    let orphans = turn.look(|namespace| {
        let orphans = pods(job, namespace).filter(|pod| pod.is_orphan && pod.is_live());
        Some(orphans.map(|pod| namespace.target(pod)).collect::<Vec<_>>())
    });
    for pod in orphans.unwrap_or_default() {
        unless_gone(turn.api.delete(&pod).await).inspect_err(|_| turn.keep_deleted_console(job))?;
    }
    Ok(None)
}

/// A gated pod that has lost its Job would wait for ever.
pub(in crate::duties) async fn remove_stray_pod(turn: &Turn<'_>) -> Next {
    let stray = turn.look(|namespace| {
        let pod = namespace.pods.get(turn.uid())?;
        (pod.has_console_gate && pod.is_orphan && !pod.head.is_deleting)
            .then(|| namespace.target(pod))
    });
    if let Some(pod) = stray {
        let message = format!(
            "{} this pod, which lost its console before it started",
            turn.tense("deleted", "delete")
        );
        turn.act(Report::new(Action::ConsoleAborted, &pod, message), turn.api.delete(&pod)).await?;
    }
    Ok(None)
}

fn ended(job: &Target, console: &Console, reason: &str, exit_code: Option<i32>) -> Report {
    report(Action::ConsoleEnded, job, console, &format!("ended: {reason}"), exit_code)
}

fn report(
    action: Action,
    job: &Target,
    console: &Console,
    what: &str,
    exit_code: Option<i32>,
) -> Report {
    let Console { user, reason, command, .. } = console;
    let (reason, command) = (excerpt(reason), excerpt(command));
    let message = format!("console {what} (user {user}, reason {reason:?}, command {command})");
    Report {
        console: Some((Box::new(console.clone()), exit_code)),
        ..Report::new(action, job, message)
    }
}
