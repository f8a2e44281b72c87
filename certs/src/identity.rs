//! A certificate with its key, checked and ready to serve.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use rustls::{
    RootCertStore, client,
    crypto::{CryptoProvider, ring},
    pki_types::{
        CertificateDer, PrivateKeyDer, ServerName, UnixTime,
        pem::{self, PemObject},
    },
    server::ParsedCertificate,
    sign::CertifiedKey,
};
use x509_parser::time::ASN1Time;

use crate::error::Error;

#[derive(Clone, Debug)]
pub struct Identity {
    pub key: Arc<CertifiedKey>,
    pub valid_from: Timestamp,
    pub expires_at: Timestamp,
}

impl Identity {
    /// Reads a PEM chain, leaf first, and the leaf's PEM key.
    pub fn parse(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(chain)
            .collect::<Result<_, _>>()
            .map_err(bad_pem("certificate"))?;
        let leaf = chain.first().ok_or(pem::Error::NoItemsFound).map_err(bad_pem("certificate"))?;
        let (_, leaf) = x509_parser::parse_x509_certificate(leaf).map_err(|_| Error::X509)?;
        let valid_from = timestamp(leaf.validity().not_before);
        let expires_at = timestamp(leaf.validity().not_after);

        let key = PrivateKeyDer::from_pem_slice(key).map_err(bad_pem("private key"))?;
        match CertifiedKey::from_der(chain, key, &provider()) {
            Ok(key) => Ok(Self { key: Arc::new(key), valid_from, expires_at }),
            Err(rustls::Error::InconsistentKeys(_)) => Err(Error::KeyMismatch),
            Err(error) => Err(Error::Key(error)),
        }
    }

    pub fn is_valid_at(&self, now: Timestamp) -> bool {
        (self.valid_from..self.expires_at).contains(&now)
    }

    pub fn is_for(&self, host: &str) -> bool {
        let (Ok(leaf), Ok(host)) = (self.leaf(), ServerName::try_from(host)) else {
            return false;
        };
        client::verify_server_name(&leaf, &host).is_ok()
    }

    /// Checks that a CA in the PEM bundle signed the certificate, whether or not it has expired since.
    pub fn check_issuer(&self, bundle: &str) -> Result<(), Error> {
        let mut roots = RootCertStore::empty();
        roots
            .add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
        client::verify_server_cert_signed_by_trust_anchor(
            &self.leaf().map_err(|_| Error::X509)?,
            &roots,
            &[],
            UnixTime::since_unix_epoch(since_epoch(self.valid_from)),
            provider().signature_verification_algorithms.all,
        )
        .map_err(Error::Issuer)
    }

    fn leaf(&self) -> Result<ParsedCertificate<'_>, rustls::Error> {
        self.key.end_entity_cert()?.try_into()
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.key.cert == other.key.cert
    }
}

/// Whole seconds, which is all that X.509 records.
pub fn since_epoch(time: Timestamp) -> Duration {
    Duration::from_secs(time.as_second().try_into().unwrap_or(0))
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange; only its signatures are used here"
)]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

fn timestamp(time: ASN1Time) -> Timestamp {
    // X.509 spells "never" as the last second of 9999, which is just beyond a `Timestamp`.
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}

fn bad_pem(what: &'static str) -> impl FnOnce(pem::Error) -> Error {
    move |source| Error::Pem { what, source }
}
