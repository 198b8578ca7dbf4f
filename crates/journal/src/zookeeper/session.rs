//! Calling ZooKeeper from threads that block.
//!
//! Nothing depends on a session's life. A session that fails a call is dropped, and the next call starts another, which
//! tries each member once. That is quicker than the library's own recovery, which backs off.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::sync::Mutex;
use zookeeper_client::{Acls, Client, Error, SessionState, TlsOptions};

/// A member that is silent for this long is given up.
const SILENCE: Duration = Duration::from_millis(1500);

/// The time limit for a call, including any connecting that it needs.
const TIMEOUT: Duration = Duration::from_secs(3);

/// How long a server that has died is still listed.
const SESSION_TIMEOUT: Duration = Duration::from_secs(6);

/// How to reach ZooKeeper. The files are read for each session, so they can be replaced while a server runs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ensemble {
    /// The members as `host:port`, with commas between.
    pub members: String,
    pub path: String,
    /// A file that has `user:password`. The stored data is then closed to every other user.
    pub auth_file: Option<PathBuf>,
    /// The certificate authority. Setting it makes connections use TLS.
    pub ca_file: Option<PathBuf>,
    /// A certificate and its key.
    pub identity_files: Option<(PathBuf, PathBuf)>,
    /// The member beside this server, whose health counts as the server's own.
    pub local_member: Option<String>,
}

pub(super) struct Session {
    ensemble: Arc<Ensemble>,
    client: Arc<Mutex<Option<Client>>>,
    runtime: Option<Runtime>,
}

impl Ensemble {
    pub(super) fn acls(&self) -> Acls<'static> {
        if self.auth_file.is_some() { Acls::creator_all() } else { Acls::anyone_all() }
    }

    pub(super) async fn connect(&self, members: &str) -> Result<Client, Error> {
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path)
                .map_err(|error| Error::UnexpectedError(format!("{}: {error}", path.display())))
        };
        let mut connector = Client::connector()
            .with_session_timeout(SESSION_TIMEOUT)
            .with_connection_timeout(SILENCE)
            .with_fail_eagerly();
        if let Some(path) = &self.auth_file {
            connector = connector.with_auth("digest", read(path)?.trim().as_bytes());
        }
        let Some(ca) = &self.ca_file else { return connector.connect(members).await };
        let mut tls = TlsOptions::new().with_pem_ca(&read(ca)?)?;
        if let Some((certificate, key)) = &self.identity_files {
            tls = tls.with_pem_identity(&read(certificate)?, &read(key)?)?;
        }
        connector.with_tls(tls).secure_connect(members).await
    }
}

/// Whether a call that failed with this error is known to have had no effect.
pub(super) fn is_definite(error: &Error) -> bool {
    use Error::*;
    matches!(error, NoNode | NodeExists | BadVersion | NotEmpty | NoAuth | InvalidAcl | BadArguments(_) | QuotaExceeded)
}

impl Session {
    pub(super) fn new(ensemble: Arc<Ensemble>) -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("zookeeper")
            .enable_all()
            .build()?;
        Ok(Self { ensemble, client: Arc::default(), runtime: Some(runtime) })
    }

    /// Runs a call. If there is no session, the call is not begun and the error is `NoHosts`.
    pub(super) fn call<T: Send + 'static, F: Future<Output = Result<T, Error>> + Send>(
        &self,
        work: impl FnOnce(Client) -> F + Send + 'static,
    ) -> Result<T, Error> {
        let ensemble = self.ensemble.clone();
        let shared = self.client.clone();
        self.run(async move {
            let deadline = tokio::time::Instant::now() + TIMEOUT;
            let client =
                tokio::time::timeout_at(deadline, open(&ensemble, &shared)).await.map_err(|_| Error::NoHosts)??;
            let id = client.session_id();
            let outcome = tokio::time::timeout_at(deadline, work(client)).await.unwrap_or(Err(Error::Timeout));
            if outcome.as_ref().is_err_and(|error| !is_definite(error)) {
                // Whoever has the lock may be connecting, and then there is nothing to drop.
                let _ = shared.try_lock().map(|mut shared| shared.take_if(|client| client.session_id() == id));
            }
            outcome
        })
    }

    /// Whether one member takes a session, as it does only while it is part of a quorum.
    pub(super) fn probe(&self, member: String) -> Result<(), Error> {
        let ensemble = self.ensemble.clone();
        self.run(async move { ensemble.connect(&member).await.map(drop) })
    }

    fn run<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let (give, outcome) = mpsc::channel();
        self.runtime.as_ref().map(|runtime| runtime.spawn(async move { give.send(task.await).is_ok() }));
        outcome.recv().unwrap_or(Err(Error::ClientClosed))
    }
}

async fn open(ensemble: &Ensemble, shared: &Mutex<Option<Client>>) -> Result<Client, Error> {
    let mut shared = shared.lock().await;
    if let Some(client) = shared.take().filter(|client| client.state() == SessionState::SyncConnected) {
        return Ok(shared.insert(client).clone());
    }
    let client = ensemble.connect(&ensemble.members).await.map_err(|error| match error {
        Error::Timeout | Error::ConnectionLoss => Error::NoHosts,
        error => error,
    })?;
    // This member may be behind the member that the last session used.
    client.sync("/").await.map_err(|_| Error::NoHosts)?;
    let client = client.chroot(ensemble.path.as_str()).map_err(|_| Error::BadArguments(&"the path is not valid"))?;
    Ok(shared.insert(client).clone())
}

impl Drop for Session {
    /// Shuts down without waiting, since a session may be dropped within another runtime, where waiting is not allowed.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
