//! The handle between the HTTPS server and the task that keeps its certificate fresh.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use jiff::Timestamp;
use rustls::{
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use crate::identity::Identity;

/// The certificate to serve. Clones share it, and a change applies from the next handshake.
#[derive(Clone, Debug, Default)]
pub struct Serving(Arc<RwLock<Slot>>);

#[derive(Debug, Default)]
struct Slot {
    identity: Option<Identity>,
    ready: bool,
}

impl Serving {
    /// When the certificate expires, once there is one.
    pub fn expires_at(&self) -> Option<Timestamp> {
        Some(self.slot().identity.as_ref()?.expires_at)
    }

    /// Whether there is a certificate and, if it is self-managed, its CA has been seen in `caBundle`.
    ///
    /// It never goes back to false: a damaged `caBundle` would take every replica out of the Service
    /// at once, and keep them out for longer than the repair takes.
    pub fn is_ready(&self) -> bool {
        self.slot().ready
    }

    /// Serves the identity, unless that would swap a trusted certificate for one that is not trusted yet.
    pub(crate) fn offer(&self, identity: &Identity, trusted: bool) {
        let mut slot = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if slot.ready && !trusted {
            return;
        }
        slot.ready = trusted;
        let old = slot.identity.replace(identity.clone());
        drop(slot);
        if old.as_ref() != Some(identity) {
            tracing::info!(expires_at = %identity.expires_at, "serving a new certificate");
        }
    }

    pub(crate) fn identity(&self) -> Option<Identity> {
        self.slot().identity.clone()
    }

    fn slot(&self) -> RwLockReadGuard<'_, Slot> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ResolvesServerCert for Serving {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.identity().map(|identity| identity.key)
    }
}
