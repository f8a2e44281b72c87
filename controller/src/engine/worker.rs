//! Gives the queue's tasks their turns.

use std::{convert::Infallible, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use lastcall_policy::{duration::between, outcome::Action};
use tokio::time::{Instant, sleep_until};

use super::{
    Report, Term, Turn,
    queue::{Finish, PERSISTENT, Ticket},
};
use crate::api::{Class, Error};

/// How often the gauges are refreshed.
const TICK: Duration = Duration::from_secs(1);
/// Timers stand still while a machine sleeps, and clocks get corrected.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// An admission webhook can refuse with 404 or 409 too. It shows in that no change follows, for
/// longer than a watch takes to recover.
const MOST_STALE: u32 = 5;

pub(super) async fn run(term: &Term<'_>) -> Infallible {
    let (queue, pulse) = (&term.queue, term.health.pulse("the work queue"));
    let (mut turns, mut tick) = (FuturesUnordered::new(), Instant::now());
    loop {
        turns.extend(
            std::iter::from_fn(|| queue.take(Instant::now())).map(|ticket| take_turn(term, ticket)),
        );
        if tick <= Instant::now() {
            refresh_gauges(term);
            tick = Instant::now() + TICK;
        }
        if turns.is_empty() {
            pulse.beat();
        }
        tokio::select! {
            Some(()) = turns.next() => pulse.beat(),
            () = queue.woken.notified() => {}
            () = sleep_until(queue.next_due().map_or(tick, |due| due.min(tick))) => {}
        }
        // Most turns end with no I/O, and a long run of them must not starve the watches.
        tokio::task::consume_budget().await;
    }
}

async fn take_turn(term: &Term<'_>, ticket: Ticket) {
    let finish = match Turn::begin(term, &ticket) {
        None => Finish::Done(None),
        Some(turn) => match ticket.task.duty.run(&turn).await {
            Ok(next) => {
                Finish::Done(next.map(|next| between(Timestamp::now(), next).min(LONGEST_WAIT)))
            }
            Err(Error { class: Class::Conflict | Class::Gone, .. })
                if ticket.stale < MOST_STALE =>
            {
                Finish::Stale(Duration::from_secs(1 << ticket.stale))
            }
            Err(error) => failed(&turn, &ticket, &error).await,
        },
    };
    term.queue.finish(ticket, finish);
}

async fn failed(turn: &Turn<'_>, ticket: &Ticket, error: &Error) -> Finish {
    turn.metrics.failed("duty", error);
    let target = turn.look(|namespace| namespace.target_of(ticket.task.duty.subject(), turn.uid()));
    if let Some(target) = target.filter(|_| ticket.failures >= PERSISTENT - 1) {
        let message = format!("lastcall keeps failing to act on this, and goes on trying: {error}");
        turn.report(Report::new(Action::WriteFailed, &target, message)).await;
    }
    Finish::Failed
}

fn refresh_gauges(term: &Term<'_>) {
    term.metrics.failing_objects.set(term.queue.persistent_failures());
    for &kind in term.kinds() {
        let count: usize =
            term.world.borrow().values().map(|namespace| namespace.count(kind)).sum();
        term.metrics.cached(kind).set(count.try_into().unwrap_or(i64::MAX));
    }
}
