//! Puts what a watch says into the world, and wakes the duties that it concerns.

use std::{collections::HashSet, marker::PhantomData};

use jiff::Timestamp;
use lastcall_policy::{Mode, Problem, model::Meta, outcome::Action, scope::label_problem};

use super::{Report, Term};
use crate::{
    api::{Kind, Target},
    duties::wake::{self, Watched},
    facts::Uid,
    world::{Address, Namespace, metadata},
};

/// The world's copy of one kind of object.
pub(super) trait Mirror {
    const KIND: Kind;

    /// Takes in a new or changed object, and returns its UID if it is kept.
    fn apply(&self, term: &Term<'_>, json: &str) -> Option<Uid>;

    fn remove(&self, term: &Term<'_>, json: &str);

    /// Removes what a list, of one namespace or of all, no longer has.
    fn keep_only(&self, term: &Term<'_>, namespace: Option<&str>, listed: &HashSet<Uid>);
}

pub(super) struct Namespaces;

impl Mirror for Namespaces {
    const KIND: Kind = Kind::Namespace;

    fn apply(&self, term: &Term<'_>, json: &str) -> Option<Uid> {
        let meta: Meta = metadata(json).ok()?;
        let mut new = Namespace::new(&meta, term.config, Timestamp::now());
        let (uid, mut world) = (new.uid.clone(), term.world.borrow_mut());
        let target = new.itself();
        let Some(mode) = new.mode else {
            let mode = if term.config.audit { Mode::Audit } else { Mode::Enforce };
            complain(term, &target, mode, label_problem(&meta).as_slice());
            world.remove(&new.name);
            return None;
        };
        complain(term, &target, mode, &new.settings.problems);
        match world.get_mut(&new.name).filter(|known| known.uid == uid && known.mode == new.mode) {
            Some(known) if known.settings == new.settings => {}
            Some(known) => {
                known.settings = new.settings;
                wake::everything(known, &term.waker(known));
            }
            None => {
                tracing::info!(namespace = meta.name, mode = mode.name(), "watching a namespace");
                new.awaited = term.kinds().to_vec();
                world.insert(new.name.clone(), new);
                term.enabled.send_modify(|_| ());
            }
        }
        Some(uid)
    }

    fn remove(&self, term: &Term<'_>, json: &str) {
        term.world.borrow_mut().remove(&*Address::of(json).name);
    }

    fn keep_only(&self, term: &Term<'_>, _: Option<&str>, listed: &HashSet<Uid>) {
        term.world.borrow_mut().retain(|_, namespace| listed.contains(&namespace.uid));
        term.enabled.send_replace(true);
    }
}

pub(super) struct Objects<T>(PhantomData<T>);

impl<T: Watched> Objects<T> {
    pub(super) fn new() -> Self {
        Self(PhantomData)
    }

    fn insert(term: &Term<'_>, namespace: &mut Namespace, mut object: T) {
        let (wake, earlier) =
            (term.waker(namespace), T::store(namespace).remove(&object.head().uid));
        if let Some(earlier) = &earlier {
            object.succeed(earlier, Timestamp::now());
            // It may have had another owner.
            earlier.wake(namespace, &wake);
        }
        let head = object.head();
        if let (Some(mode), false) = (namespace.mode, head.problems.is_empty()) {
            complain(term, &namespace.target(&object), mode, &head.problems);
        }
        object.wake(namespace, &wake);
        if earlier.is_none_or(|earlier| {
            (&earlier.head().settings, &earlier.head().owner) != (&head.settings, &head.owner)
        }) {
            object.wake_heirs(namespace, &wake);
        }
        T::store(namespace).insert(object);
    }

    fn forget(term: &Term<'_>, namespace: &mut Namespace, uid: &str) {
        if let Some(object) = T::store(namespace).remove(uid) {
            let wake = term.waker(namespace);
            object.wake(namespace, &wake);
            object.wake_heirs(namespace, &wake);
            object.bury(namespace);
        }
    }
}

impl<T: Watched> Mirror for Objects<T> {
    const KIND: Kind = T::KIND;

    fn apply(&self, term: &Term<'_>, json: &str) -> Option<Uid> {
        let (address, mut world) = (Address::of(json), term.world.borrow_mut());
        let namespace = world.get_mut(address.namespace)?;
        if namespace
            .head(T::KIND, address.uid)
            .is_none_or(|head| *head.version != *address.resource_version)
        {
            match T::read(json, term.config) {
                Ok(object) => Self::insert(term, namespace, object),
                Err(error) => {
                    let (kind, name) = (T::KIND.name(), &*address.name);
                    tracing::warn!(kind, namespace = address.namespace, name, %error, "cannot read an object, and leaves it alone");
                    T::store(namespace).remove(address.uid);
                }
            }
        }
        Some(namespace.head(T::KIND, address.uid)?.uid.clone())
    }

    fn remove(&self, term: &Term<'_>, json: &str) {
        // Its last state may be news: a Job can finish and be removed between two updates.
        self.apply(term, json);
        let address = Address::of(json);
        if let Some(namespace) = term.world.borrow_mut().get_mut(address.namespace) {
            Self::forget(term, namespace, address.uid);
        }
    }

    fn keep_only(&self, term: &Term<'_>, only: Option<&str>, listed: &HashSet<Uid>) {
        let mut world = term.world.borrow_mut();
        for namespace in
            world.values_mut().filter(|namespace| only.is_none_or(|only| *only == *namespace.name))
        {
            let known = T::store(namespace).iter().map(|object| &object.head().uid);
            let gone: Vec<Uid> = known.filter(|uid| !listed.contains(*uid)).cloned().collect();
            gone.iter().for_each(|uid| Self::forget(term, namespace, uid));
        }
    }
}

fn complain(term: &Term<'_>, target: &Target, mode: Mode, problems: &[Problem]) {
    for problem in problems.iter().map(Problem::to_string) {
        term.reporter
            .post(&Report::new(Action::InvalidSetting, target, problem.clone()).on(problem), mode);
    }
}
