//! TLS between two ends that share a key. Each derives the same certificate from the key, and trusts no other.

use std::io;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{cipher_suite, default_provider};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::version::TLS13;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::Key;
use crate::messages::PROTOCOL;

/// What precedes the 32 bytes of an Ed25519 key in PKCS #8, by RFC 8410.
const KEY_PREFIX: [u8; 16] = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

struct Identity {
    provider: Arc<CryptoProvider>,
    roots: RootCertStore,
    chain: Vec<CertificateDer<'static>>,
    key: PrivatePkcs8KeyDer<'static>,
}

/// The name by which a listener tells its transfers apart.
pub(crate) fn server_name(transfer: &str) -> String {
    format!("{:032x}.copy.invalid", twox_hash::XxHash3_128::oneshot(transfer.as_bytes()))
}

impl Identity {
    /// The certificate is valid for centuries either way, so the hosts' clocks do not matter.
    fn new(transfer: &str, key: &Key) -> Outcome<Self> {
        let key = PrivatePkcs8KeyDer::from([&KEY_PREFIX[..], key].concat());
        let pair = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&key, &rcgen::PKCS_ED25519)?;
        let certificate = rcgen::CertificateParams::new([server_name(transfer)])?.self_signed(&pair)?.der().clone();
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;
        let provider =
            CryptoProvider { cipher_suites: vec![cipher_suite::TLS13_AES_128_GCM_SHA256], ..default_provider() };
        Ok(Self { provider: provider.into(), roots, chain: vec![certificate], key })
    }
}

pub(crate) fn client(transfer: &str, key: &Key) -> io::Result<Arc<ClientConfig>> {
    let build = |Identity { provider, roots, chain, key }| -> Outcome<_> {
        let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(&[&TLS13])?;
        let mut config = builder.with_root_certificates(roots).with_client_auth_cert(chain, key.into())?;
        config.alpn_protocols = vec![PROTOCOL.into()];
        Ok(config.into())
    };
    Identity::new(transfer, key).and_then(build).map_err(io::Error::other)
}

pub(crate) fn server(transfer: &str, key: &Key) -> io::Result<Arc<ServerConfig>> {
    let build = |Identity { provider, roots, chain, key }| -> Outcome<_> {
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[&TLS13])?;
        let mut config = builder.with_client_cert_verifier(verifier).with_single_cert(chain, key.into())?;
        config.alpn_protocols = vec![PROTOCOL.into()];
        config.send_tls13_tickets = 0;
        Ok(config.into())
    };
    Identity::new(transfer, key).and_then(build).map_err(io::Error::other)
}
