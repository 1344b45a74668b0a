//! The server checks its callers, even those that do not check it.

use std::sync::Arc;

use ring::pbkdf2::{PBKDF2_HMAC_SHA256, derive};
use rustls::client::AlwaysResolvesClientRawPublicKeys;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SigningKey};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, rustls};

use crate::fixture::{ECHO, KEY, Node};
use crate::protocol::{REQUEST, frame};

#[tokio::test]
async fn only_a_caller_that_signs_with_the_key_is_served() {
    let (right, wrong) = (derived(b"0123456789abcdef"), derived(b"0123456789abcdeg"));
    let identity = |shown: &Arc<dyn SigningKey>, signer: &Arc<dyn SigningKey>| {
        Some(CertifiedKey::new(vec![shown.public_key().unwrap().to_vec().into()], signer.clone()))
    };
    let node = Node::start(Some(KEY.clone())).await;
    for refused in [None, identity(&wrong, &wrong), identity(&right, &wrong)] {
        assert!(call(&node, refused).await.is_err());
        assert_eq!(node.probe.started(), 0);
    }
    call(&node, identity(&right, &right)).await.unwrap();
    assert_eq!(node.probe.started(), 1);
}

/// The key of a secret, as `format-spec/wire.md` gives it.
fn derived(secret: &[u8]) -> Arc<dyn SigningKey> {
    let (mut seed, rounds) = ([0; 32], 100_000.try_into().unwrap());
    derive(PBKDF2_HMAC_SHA256, rounds, b"nostos cluster key", secret, &mut seed);
    let prefix = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
    rustls::crypto::ring::sign::any_eddsa_type(&[&prefix[..], &seed].concat().into()).unwrap()
}

/// Sends a request, and waits for a frame that is not a beat.
async fn call(node: &Node, identity: Option<CertifiedKey>) -> std::io::Result<()> {
    #[expect(deprecated, reason = "it is the provider that the server has")]
    let config = ClientConfig::builder().dangerous();
    let config = config.with_custom_certificate_verifier(Arc::new(AnyServer));
    let config = match identity {
        Some(key) => config.with_client_cert_resolver(Arc::new(
            AlwaysResolvesClientRawPublicKeys::new(key.into()),
        )),
        None => config.with_no_client_auth(),
    };
    let mut stream = TcpStream::connect(&node.address).await?;
    stream.write_all(b"\0NOSTOS\x01\x01\x01").await?;
    stream.read_exact(&mut [0; 10]).await?;
    let name = ServerName::try_from("node").unwrap();
    let mut stream = TlsConnector::from(Arc::new(config)).connect(name, stream).await?;
    stream.write_all(&frame(REQUEST, 1, ECHO, 60_000, b"")).await?;
    let mut header = [0; 34];
    while header[5] == 0 {
        stream.read_exact(&mut header).await?;
    }
    Ok(())
}

#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        panic!("the server has only TLS 1.3")
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}
