//! The connection to a Docker engine, and its errors.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use bollard::errors::Error;
use bollard::models::SystemInfoCgroupDriverEnum;
use bollard::{API_DEFAULT_VERSION, Docker};

/// An engine that hangs holds up a node's health check for this long.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_mins(2);

pub(super) struct Engine {
    pub(super) client: Docker,
    pub(super) has_systemd_driver: bool,
    /// The numbers of a container's users are not the host's.
    pub(super) remaps_users: bool,
}

impl Engine {
    /// The client speaks the newest version of the API that both sides have.
    pub(super) async fn connect(socket: &Path) -> io::Result<Self> {
        let client = Docker::connect_with_unix(&socket.to_string_lossy(), QUERY_TIMEOUT.as_secs(), API_DEFAULT_VERSION);
        let client = client.map_err(failure)?.negotiate_version().await.map_err(failure)?;
        // The library leaves the version out of its paths, which would mean the engine's newest.
        let prefix = format!("/v{}/", client.client_version());
        let client = client.with_request_modifier(move |mut request| {
            let uri = request.uri().to_string();
            let path = request.uri().path_and_query().map_or("", |it| it.as_str());
            let server = uri.strip_suffix(path).filter(|_| !path.starts_with(&prefix));
            if let Some(Ok(uri)) = server.map(|it| format!("{it}{prefix}{}", path.trim_start_matches('/')).parse()) {
                *request.uri_mut() = uri;
            }
            request
        });
        let info = client.info().await.map_err(failure)?;
        let remaps = |option: &String| option.contains("name=userns") || option.contains("name=rootless");
        Ok(Self {
            client: client.with_timeout(CALL_TIMEOUT),
            has_systemd_driver: info.cgroup_driver == Some(SystemInfoCgroupDriverEnum::SYSTEMD),
            remaps_users: info.security_options.iter().flatten().any(remaps),
        })
    }

    /// The client for a call that the engine answers at once.
    pub(super) fn quick(&self) -> Docker {
        self.client.clone().with_timeout(QUERY_TIMEOUT)
    }

    /// The client for a call that the engine may answer this much later than others.
    pub(super) fn patient(&self, time: Duration) -> Docker {
        self.client.clone().with_timeout(time.saturating_add(CALL_TIMEOUT))
    }
}

/// The error's kind is `NotConnected` if the engine is away, and `StorageFull` if its disk is full.
pub(super) fn failure(error: Error) -> io::Error {
    match error {
        Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => {
            let kind =
                if message.contains("no space left on device") { ErrorKind::StorageFull } else { ErrorKind::Other };
            io::Error::new(kind, format!("Docker says: {message}"))
        }
        error => io::Error::new(
            ErrorKind::NotConnected,
            format!("cannot use Docker ({error}); start it, or name its socket with --docker-socket"),
        ),
    }
}

pub(super) fn unless_unknown<T>(outcome: Result<T, Error>) -> io::Result<Option<T>> {
    match outcome {
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        outcome => outcome.map(Some).map_err(failure),
    }
}
