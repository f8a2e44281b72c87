//! Ends a pod whose work is over while a sidecar runs on, or has never started.

mod apply;

use std::{fmt, time::Duration};

use jiff::Timestamp;
use lastcall_policy::{LeftAlone, Settings, model::Restart};

pub(super) use self::apply::run;
use crate::{
    api::Kind,
    facts::{Container, Exit, Phase, Pod, State, Uid},
    time::{after, doubled},
    world::Namespace,
};

/// An exit's time is cut to the second, so a wait that counts from it could be this much short.
const ROUNDING: Duration = Duration::from_secs(1);
/// The time for the kubelet to report a sidecar that its shim has stopped.
const REPORTING: Duration = Duration::from_secs(2);
/// The time for Kubernetes to delete the pod of a deleted Job. After an outage it can miss one.
const COLLECTING: Duration = Duration::from_secs(10);
/// The first wait before a phase that was overwritten is written again. It is short, because the
/// kubelet reports the end by its last copy of the pod, and stopping a sidecar takes it a second.
const OVERWRITTEN: Duration = Duration::from_millis(25);
/// The first wait before a phase that stands is written again. In bulk the kubelet is this slow.
const STOPPING: Duration = Duration::from_secs(15);
/// A kubelet that has ignored this many patches is gone, and Kubernetes deals with that.
const MOST_ATTEMPTS: u32 = 12;

/// What to do about one pod.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// It is none of lastcall's business.
    LeftAlone(LeftAlone),
    /// Its Job or CronJob, which might opt out, has not been seen.
    OwnerUnseen,
    /// These main containers are not done.
    Working(Vec<String>),
    /// It has ended, or will with no help.
    Ending,
    /// Only sidecars keep it from ending, or from having its mains' result.
    Held(Held),
}

/// A pod that only sidecars keep from ending.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    /// The sidecars.
    pub sidecars: Vec<String>,
    /// When the last main container exited.
    pub since: Timestamp,
    /// The first main container that failed, if any did.
    pub failure: Option<(String, Exit)>,
    /// When the controller ends it.
    pub due: Timestamp,
    /// How many times it has been told to end already.
    pub attempts: u32,
    /// Its Job, if that seems to have been deleted. It is looked for once more before the pod is ended.
    pub lost_job: Option<Uid>,
}

/// What to do about `pod`.
pub fn decide(pod: &Pod, namespace: &Namespace) -> Verdict {
    if let Some(settings) = namespace.settings_of_pod(pod) {
        return judge(pod, &settings);
    }
    let lost_job = pod.head.owner(Kind::Job).filter(|job| namespace.jobs.get(job).is_none());
    match judge(pod, &namespace.settings_of_orphan(pod)) {
        Verdict::Held(held) if lost_job.is_some() => Verdict::Held(Held {
            due: held.due.max(after(held.since, COLLECTING)),
            lost_job: lost_job.cloned(),
            ..held
        }),
        _ => Verdict::OwnerUnseen,
    }
}

fn judge(pod: &Pod, settings: &Settings) -> Verdict {
    let runs_on = (pod.restart == Restart::Always).then_some(LeftAlone::LongRunning);
    if let Some(reason) = settings.opted_out.map(LeftAlone::OptedOut).or(pod.left_alone).or(runs_on)
    {
        return Verdict::LeftAlone(reason);
    }
    let attempts = pod.told_to_end.map_or(0, |(_, attempts)| attempts);
    let has_ended = pod.phase != Phase::Active && !(1..MOST_ATTEMPTS).contains(&attempts);
    if pod.head.is_deleting || has_ended {
        return Verdict::Ending;
    }
    let unfinished = |container: &&Container| container.final_exit(pod.restart).is_none();
    let mains = pod.mains(settings);
    let working = names(mains.iter().copied().filter(unfinished));
    if !working.is_empty() {
        return Verdict::Working(working);
    }
    let exits = mains.iter().filter_map(|main| Some((main.name(), main.exit?)));
    let failure = exits.clone().find(|(_, exit)| exit.code != 0);
    // A kubelet that has lost sight of the written phase goes by every container's exit code. The
    // Job would then run finished work again, unless that is put right before it counts the pod.
    let is_misjudged = pod.phase == Phase::Failed && failure.is_none() && pod.is_uncounted;
    let holders = pod.containers.iter().filter(|sidecar| match pod.phase {
        Phase::Active => unfinished(sidecar),
        _ => {
            sidecar.is_running() || is_misjudged && sidecar.exit.is_some_and(|exit| exit.code != 0)
        }
    });
    let waits = holders.clone().map(|sidecar| patience(sidecar, pod, settings));
    let (Some(since), Some(wait)) = (exits.map(|(_, exit)| exit.at).max(), waits.max()) else {
        return Verdict::Ending;
    };
    let first_repeat =
        if pod.phase == Phase::Active || is_misjudged { OVERWRITTEN } else { STOPPING };
    let repeat = |(told, _)| {
        after(told, doubled(first_repeat, attempts.saturating_sub(1), Duration::from_secs(600)))
    };
    Verdict::Held(Held {
        sidecars: names(holders),
        since,
        failure: failure.map(|(name, exit)| (name.to_owned(), exit)),
        due: pod.told_to_end.map_or(after(since, wait), repeat),
        attempts,
        lost_job: None,
    })
}

/// How long a sidecar is left to flush, and then to its own shim.
fn patience(sidecar: &Container, pod: &Pod, settings: &Settings) -> Duration {
    if matches!(sidecar.state, State::Blocked(_)) {
        return Duration::ZERO;
    }
    let usual = sidecar.identity.known.as_ref().map(|entry| entry.stop_delay);
    let delay = settings.stop_delay(usual.unwrap_or_default(), pod.grace);
    let stopping =
        sidecar.stops_itself.then(|| settings.stop_timeout(pod.grace).saturating_add(REPORTING));
    match delay.saturating_add(stopping.unwrap_or_default()) {
        Duration::ZERO => Duration::ZERO,
        wait => wait.saturating_add(ROUNDING),
    }
}

fn names<'a>(containers: impl Iterator<Item = &'a Container>) -> Vec<String> {
    containers.map(|container| container.name().to_owned()).collect()
}

impl Held {
    /// The phase that the pod is given.
    pub fn phase(&self) -> &'static str {
        if self.failure.is_some() { "Failed" } else { "Succeeded" }
    }

    fn result(&self) -> String {
        match &self.failure {
            Some((main, exit)) => format!("main container {main} failed with {exit}"),
            None => "the main containers succeeded".to_owned(),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LeftAlone(reason) => write!(out, "left alone: {reason}"),
            Self::OwnerUnseen => write!(out, "waiting to see its Job or CronJob"),
            Self::Working(mains) => write!(out, "waiting for {} to finish", mains.join(", ")),
            Self::Ending => write!(out, "no sidecar holds it"),
            Self::Held(held) => {
                write!(out, "{}, and only {} holds it", held.result(), held.sidecars.join(", "))?;
                held.lost_job.iter().try_for_each(|_| write!(out, "; its Job is not to be found"))
            }
        }
    }
}
