//! Why a call failed.

use std::error::Error;

use reqwest::Url;
use rustls::CertificateError;
use types::IN_DOUBT;

use crate::{ErrorBody, LARGEST_BODY};

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Refused(#[from] ErrorBody),
    #[error("'{0}' is not the address of a server; write it like http://127.0.0.1:4080, with commas between several")]
    Address(String),
    #[error("cannot read the certificates in {file}: {cause}; name a file in PEM format")]
    Authority { file: String, cause: String },
    #[error("cannot trust {server}: {cause}; {}", fault.remedy())]
    Untrusted { server: Url, cause: String, fault: CertificateFault },
    #[error("the token has characters that no token has; check NODEREPO_TOKEN")]
    Token,
    #[error("cannot reach a server at {server}: {cause}; start one with `noderepo serve`, or name it with --server")]
    Unreachable { server: Url, cause: String },
    #[error("lost contact with {server}: {cause}; a change {IN_DOUBT}, and is safe to ask for again")]
    Interrupted { server: Url, cause: String },
    #[error(
        "what answers at {server} is not a noderepo that this one understands ({cause}); check --server, and whether it needs https://"
    )]
    Unintelligible { server: Url, cause: String },
    #[error("the request would be {megabytes} MB, and the most is {} MB; split the file", LARGEST_BODY >> 20)]
    TooLarge { megabytes: usize },
}

impl ClientError {
    /// Whether a write that failed with this error may still have taken effect.
    pub(super) fn is_in_doubt(&self) -> bool {
        matches!(self, Self::Interrupted { .. } | Self::Refused(ErrorBody { in_doubt: true, .. }))
    }
}

/// Why a server's certificate is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CertificateFault {
    Expired,
    NotValidYet,
    /// The certificate's name or authority is wrong.
    Untrusted,
}

impl CertificateFault {
    /// The fault behind a failure to connect, if the server's certificate caused that failure.
    pub fn of(error: &reqwest::Error) -> Option<Self> {
        let rustls::Error::InvalidCertificate(fault) = find_cause(error)? else { return None };
        Some(match fault {
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => Self::Expired,
            CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => Self::NotValidYet,
            _ => Self::Untrusted,
        })
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Expired => {
                "renew the server's certificate in server.tls_cert_file, which needs no restart, or correct this machine's clock"
            }
            Self::NotValidYet => "correct this machine's clock, or wait until the server's certificate is valid",
            Self::Untrusted => {
                "use a name that its certificate has, and give the authority that signed that with --ca-file"
            }
        }
    }
}

/// The first cause of type `E`. An I/O error does not list the error that it wraps as its source, so it is opened.
fn find_cause<'a, E: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a E> {
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| Some(error.get_ref()? as &dyn Error));
    error.downcast_ref().or_else(|| find_cause(wrapped.or(error.source())?))
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

fn server_of(url: &Url) -> Url {
    url.join("/").unwrap_or_else(|_| url.clone())
}

pub(super) fn lost(url: &Url, error: &reqwest::Error) -> ClientError {
    let server = server_of(url);
    let cause = root_cause(error);
    match error.is_connect() {
        true if let Some(fault) = CertificateFault::of(error) => ClientError::Untrusted { server, cause, fault },
        true => ClientError::Unreachable { server, cause },
        // The answer is not HTTP when a server with TLS is spoken to in clear text.
        false if find_cause(error).is_some_and(hyper::Error::is_parse) => ClientError::Unintelligible { server, cause },
        false => ClientError::Interrupted { server, cause },
    }
}

pub(super) fn unintelligible(url: &Url, cause: &impl ToString) -> ClientError {
    ClientError::Unintelligible { server: server_of(url), cause: cause.to_string() }
}
