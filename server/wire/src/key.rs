//! The cluster key: TLS 1.3 in which both ends prove the one Ed25519 key that the secret gives.
//! It is sent as a raw public key (RFC 7250), so no certificate, name or clock takes part.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::{fmt, io};

use ring::pbkdf2;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName,
    Error, PeerIncompatible, ServerConfig, SignatureScheme,
};
use tokio::io::BufReader;
use tokio_rustls::{TlsAcceptor, TlsConnector, rustls};

use crate::error::{Fault, ShortSecret};
use crate::network::Stream;

pub(crate) const MIN_SECRET_BYTES: usize = 16;
const SALT: &[u8] = b"nostos cluster key";
/// Whoever connects sees the public key, and can test guesses against it. This slows them.
const ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();
/// What comes before the seed in the PKCS #8 form of an Ed25519 key (RFC 8410).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
/// rustls asks for 4 KiB at a time, which would be a system call each.
const READ_AHEAD_BYTES: usize = 32 << 10;

/// What the nodes of one cluster share. It is slow to make, on purpose, and cheap to clone.
#[derive(Clone)]
pub struct ClusterKey {
    connector: TlsConnector,
    acceptor: TlsAcceptor,
}

impl ClusterKey {
    /// Derives the key from at least 16 bytes, white space around them aside.
    pub fn from_secret(secret: &[u8]) -> Result<Self, ShortSecret> {
        let secret = secret.trim_ascii();
        if secret.len() < MIN_SECRET_BYTES {
            return Err(ShortSecret(secret.len()));
        }
        let mut seed = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, SALT, secret, &mut seed);
        Ok(Self::from_seed(&seed).expect("any seed is a key, and ring has TLS 1.3"))
    }

    fn from_seed(seed: &[u8; 32]) -> Result<Self, Error> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is quick to build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let pkcs8 = [PKCS8_PREFIX, seed].concat();
        let private = rustls::crypto::ring::sign::any_eddsa_type(&pkcs8.into())?;
        let public = private.public_key().ok_or(CertificateError::BadEncoding)?.to_vec();
        let identity = Arc::new(CertifiedKey::new(vec![public.clone().into()], private));
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Arc::new(SameKey { public: public.into(), algorithms });

        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone())
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(
                identity.clone(),
            )));
        client.resumption = Resumption::disabled();
        client.enable_sni = false;
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(identity)));
        server.send_tls13_tickets = 0;
        Ok(Self { connector: Arc::new(client).into(), acceptor: Arc::new(server).into() })
    }

    pub(crate) async fn connect(&self, stream: impl Stream) -> Result<Box<dyn Stream>, Fault> {
        let unused = ServerName::from(std::net::Ipv4Addr::UNSPECIFIED);
        let stream = BufReader::with_capacity(READ_AHEAD_BYTES, stream);
        Ok(Box::new(self.connector.connect(unused, stream).await.map_err(explain)?))
    }

    pub(crate) async fn accept(&self, stream: impl Stream) -> Result<Box<dyn Stream>, Fault> {
        let stream = BufReader::with_capacity(READ_AHEAD_BYTES, stream);
        Ok(Box::new(self.acceptor.accept(stream).await.map_err(explain)?))
    }
}

impl fmt::Debug for ClusterKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ClusterKey").finish_non_exhaustive()
    }
}

fn explain(error: io::Error) -> Fault {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(
            Error::InvalidCertificate(_) | Error::AlertReceived(AlertDescription::AccessDenied),
        ) => Fault::WrongKey,
        _ => error.into(),
    }
}

/// Accepts only an end that shows this public key, and signs the handshake with its private one.
#[derive(Debug)]
struct SameKey {
    public: SubjectPublicKeyInfoDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl SameKey {
    fn check(&self, shown: &[u8]) -> Result<(), Error> {
        let refusal = CertificateError::ApplicationVerificationFailure;
        (shown == &*self.public).then_some(()).ok_or(refusal.into())
    }
}

/// The methods that the two verifiers' traits have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature_with_raw_key(message, &self.public, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for SameKey {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(shown).map(|()| ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for SameKey {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(shown).map(|()| ClientCertVerified::assertion())
    }

    verify_signatures!();
}
