//! Removes finished Jobs that got no `ttlSecondsAfterFinished` at admission.

use std::fmt;

use jiff::Timestamp;
use lastcall_policy::{
    duration::{between, roughly, show},
    job::ttl,
    outcome::Action,
};

use super::{Next, first_that_applies};
use crate::{
    engine::{Report, Turn},
    facts::Job,
    time::after,
    world::Namespace,
};

/// What to do about one Job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// The controller leaves it, for this reason.
    Kept(&'static str),
    /// The controller removes it.
    Expires {
        /// When it finished.
        finished: Timestamp,
        /// When it is removed.
        due: Timestamp,
    },
}

/// What to do about `job`.
pub fn decide(job: &Job, namespace: &Namespace) -> Verdict {
    expiry(job, namespace).unwrap_or_else(Verdict::Kept)
}

fn expiry(job: &Job, namespace: &Namespace) -> Result<Verdict, &'static str> {
    let settings = namespace.settings_of_job(job).ok_or("its CronJob has not been seen")?;
    let exemptions = [
        (job.has_ttl, "Kubernetes removes it, by its ttlSecondsAfterFinished"),
        (job.head.is_deleting, "it is being deleted"),
        (settings.opted_out.is_some(), "it opts out"),
        (job.console.is_some(), "a deployment tool would run this console again"),
        (ttl(&settings, false).is_none(), "no ttl-after-finished is set"),
    ];
    if let Some(reason) = first_that_applies(exemptions) {
        return Err(reason);
    }
    let ttl = ttl(&settings, job.has_keeper).ok_or("an owner or a deployment tool keeps it")?;
    let finished = job.end.as_ref().and_then(|end| end.finished).ok_or("it has not finished")?;
    Ok(Verdict::Expires { finished, due: after(finished, ttl) })
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Kept(reason) => write!(out, "not removed by the controller: {reason}"),
            Self::Expires { finished, due } => {
                write!(out, "removed {} after it finished", show(between(finished, due)))
            }
        }
    }
}

pub(super) async fn run(turn: &Turn<'_>) -> Next {
    let seen = turn.look(|namespace| {
        let job = namespace.jobs.get(turn.uid())?;
        Some((decide(job, namespace), namespace.target(job)))
    });
    let Some((Verdict::Expires { finished, due }, job)) = seen else {
        return Ok(None);
    };
    let now = Timestamp::now();
    if now < due {
        return Ok(Some(due));
    }
    if turn.must_queue(&turn.removals, due) {
        return Ok(None);
    }
    let (verb, age) = (turn.tense("removed", "remove"), roughly(between(finished, now)));
    let message = format!("{verb} the Job and its pods, because it finished {age} ago");
    turn.act(Report::new(Action::JobRemoved, &job, message), turn.api.delete(&job)).await?;
    Ok(None)
}
