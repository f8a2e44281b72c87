//! One duty's look at one object, and all that it may do.

use std::{ops::Deref, time::Duration};

use jiff::Timestamp;
use lastcall_policy::Mode;

use super::{Report, Term, pace::Pace, queue::Ticket};
use crate::{
    api::{Class, Error, Kind, Target},
    duties::Duty,
    facts::{Job, Uid},
    time::after,
    world::{Namespace, live::Live},
};

/// What has been due for longer than this is backlog, even if it was watched all along: a new
/// setting can make many old objects due at once.
const LATE: Duration = Duration::from_secs(60);

pub(crate) struct Turn<'a> {
    term: &'a Term<'a>,
    ticket: &'a Ticket,
    pub(crate) mode: Mode,
}

impl<'a> Deref for Turn<'a> {
    type Target = Term<'a>;

    fn deref(&self) -> &Term<'a> {
        self.term
    }
}

impl<'a> Turn<'a> {
    /// How a message about what was not done begins.
    pub(crate) const WOULD: &'static str = "audit: would";

    /// `None` if the namespace has opted out in the meantime.
    pub(super) fn begin(term: &'a Term<'a>, ticket: &'a Ticket) -> Option<Self> {
        let mode = term.world.borrow().get(&ticket.task.namespace)?.mode?;
        Some(Self { term, ticket, mode })
    }

    pub(crate) fn uid(&self) -> &Uid {
        &self.ticket.task.uid
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.ticket.task.namespace
    }

    /// How many turns in a row have failed before this one.
    pub(crate) fn failures(&self) -> u32 {
        self.ticket.failures
    }

    /// Reads the namespace, if it is wholly known and still in this turn's mode.
    pub(crate) fn look<T>(&self, read: impl FnOnce(&Namespace) -> Option<T>) -> Option<T> {
        let world = self.world.borrow();
        let namespace = world.get(self.namespace())?;
        (namespace.awaited.is_empty() && namespace.mode == Some(self.mode))
            .then(|| read(namespace))?
    }

    /// Reads this turn's Job or Deployment afresh, with its pods.
    pub(crate) async fn read_live(&self, target: &Target) -> Result<Live<'_>, Error> {
        let surroundings = self.look(|namespace| {
            let mut surroundings = namespace.emptied();
            let owner =
                namespace.head(target.kind, &target.uid).and_then(|head| head.owner(Kind::CronJob));
            if let Some(cron_job) = owner.and_then(|uid| namespace.cron_jobs.get(uid)) {
                surroundings.cron_jobs.insert(cron_job.clone());
            }
            Some(surroundings)
        });
        Live::read(&self.api, self.config, surroundings.ok_or_else(relabelled)?, target).await
    }

    /// Whether what has been due since `due` is backlog that must wait. It is then woken in its turn.
    pub(crate) fn must_queue(&self, pace: &Pace, due: Timestamp) -> bool {
        let was_unwatched = self.look(|namespace| Some(due < namespace.since)).unwrap_or(true);
        let is_backlog = was_unwatched || after(due, LATE) < Timestamp::now();
        // A retry has had its place. If it took another, it could starve those that are younger.
        let is_retry = self.ticket.failures > 0 || self.ticket.stale > 0;
        let is_paced = self.mode == Mode::Enforce && !is_retry;
        is_backlog && is_paced && !pace.admits(&self.ticket.task, due)
    }

    /// A verb for what is done, or only would be.
    pub(crate) fn tense(&self, past: &str, present: &str) -> String {
        match self.mode {
            Mode::Enforce => past.to_owned(),
            Mode::Audit => format!("{} {present}", Self::WOULD),
        }
    }

    /// Makes `write`, unless this is an audit, and then reports it.
    pub(crate) async fn act(
        &self,
        report: Report,
        write: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        self.look(|_| Some(())).ok_or_else(relabelled)?;
        if self.mode == Mode::Enforce {
            let reaction = self.ticket.due.elapsed();
            write.await?;
            self.metrics.reaction.observe(reaction.as_secs_f64());
        }
        self.report(report).await;
        Ok(())
    }

    /// Leaves an Event, a log line and a count.
    pub(crate) async fn report(&self, report: Report) {
        self.reporter.report(report, self.mode).await;
    }

    /// The same, but it fails unless the Event has been stored.
    pub(crate) async fn announce(&self, report: Report) -> Result<(), Error> {
        self.reporter.announce(report, self.mode).await
    }

    /// Gives a duty whose subject is the namespace a turn.
    pub(crate) fn wake_namespace(&self, duty: Duty) {
        if let Some(namespace) = self.world.borrow().get(self.namespace()) {
            self.waker(namespace)(duty, &namespace.uid);
        }
    }

    /// This turn's console, if it was deleted before its end was recorded.
    pub(crate) fn take_deleted_console(&self) -> Option<(Job, Target)> {
        let mut world = self.world.borrow_mut();
        let namespace = world.get_mut(self.namespace())?;
        let job = namespace.deleted_consoles.remove(self.uid())?;
        let target = namespace.target(&job);
        Some((job, target))
    }

    /// Puts a deleted console back, for another turn.
    pub(crate) fn keep_deleted_console(&self, job: &Job) {
        if let Some(namespace) = self.world.borrow_mut().get_mut(self.namespace()) {
            namespace.deleted_consoles.insert(self.uid().clone(), job.clone());
        }
    }
}

fn relabelled() -> Error {
    Error::new(Class::Conflict, "the namespace's label has changed")
}
