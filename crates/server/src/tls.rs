//! The server's certificate, which is read again when its files change, and at SIGHUP.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use axum_server::tls_rustls::RustlsConfig;
use tokio::signal::unix::{SignalKind, signal};

use crate::certificates::{self, Expiries, Purpose};

const CHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TlsFiles {
    /// The certificate in PEM format, with the rest of its chain after it.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub struct Tls {
    pub(crate) config: RustlsConfig,
    files: TlsFiles,
    contents: [Vec<u8>; 2],
}

impl TlsFiles {
    fn read(&self) -> io::Result<[Vec<u8>; 2]> {
        Ok([std::fs::read(&self.certificate)?, std::fs::read(&self.key)?])
    }
}

impl Tls {
    pub async fn load(files: TlsFiles) -> io::Result<Self> {
        let contents = files.read()?;
        let [certificate, key] = contents.clone();
        Ok(Self { config: RustlsConfig::from_pem(certificate, key).await?, files, contents })
    }

    pub(crate) fn note_expiry(&self, expiries: &Expiries) {
        let [chain, _] = &self.contents;
        certificates::note(expiries, Purpose::Serving, chain);
    }

    /// The old pair serves on until there is a new one that fits together, so the files can be replaced one at a time.
    pub(crate) async fn keep_current(mut self, expiries: &Expiries) -> io::Result<()> {
        let mut hangups = signal(SignalKind::hangup())?;
        loop {
            let is_asked = tokio::time::timeout(CHECK_INTERVAL, hangups.recv()).await.is_ok();
            let contents = self.files.read().unwrap_or_default();
            if is_asked || contents != self.contents {
                let [certificate, key] = contents.clone();
                self.contents = contents;
                match self.config.reload_from_pem(certificate, key).await {
                    Ok(()) => {
                        self.note_expiry(expiries);
                        tracing::info!("certificate reloaded");
                    }
                    Err(error) => {
                        tracing::warn!(%error, "the new certificate and key cannot be used, so the old ones are")
                    }
                }
            }
        }
    }
}
