//! What can go wrong. None of it is fatal: it is logged, and the work is tried again.

use std::path::PathBuf;

use jiff::Timestamp;
use rustls::pki_types::pem;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("the {what} is not valid PEM: {source}")]
    Pem { what: &'static str, source: pem::Error },
    #[error("the certificate is not valid X.509")]
    X509,
    #[error("the private key does not belong to the certificate")]
    KeyMismatch,
    #[error("the private key cannot be used: {0}")]
    Key(rustls::Error),
    #[error("the certificate was not issued by its CA: {0}")]
    Issuer(rustls::Error),
    #[error("the certificate expired at {0}")]
    Expired(Timestamp),
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
    #[error("the Secret's {0} is missing or unreadable")]
    Entry(String),
    #[error(
        "a newer lastcall wrote the Secret and this one cannot use it; after a downgrade, delete it: {0}"
    )]
    NewerFormat(Box<Error>),
    #[error("cannot {action}: {source}")]
    Api { action: &'static str, source: Box<kube::Error> },
    #[error("the API server did not answer in time")]
    Timeout,
}

impl Error {
    pub fn api(action: &'static str) -> impl FnOnce(kube::Error) -> Self {
        move |source| Self::Api { action, source: Box::new(source) }
    }

    /// Whether another writer got there first, which is routine between replicas.
    pub fn is_lost_race(&self) -> bool {
        let Self::Api { source, .. } = self else {
            return false;
        };
        matches!(&**source, kube::Error::Api(status) if status.code == 409)
    }
}
