//! Where a zone and its token are when nothing else is said.

use std::fs::DirBuilder;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use api::Client;

use crate::arguments::Target;
use crate::problem::Problem;

const TOKEN_FILE: &str = "admin-token";

pub(crate) fn default_data_folder() -> Result<PathBuf, Problem> {
    let folder = dirs::data_local_dir().map(|folder| folder.join("noderepo"));
    folder.ok_or_else(|| Problem::new("there is no home folder to keep the zone in; name a folder with --data"))
}

pub(crate) fn token_from_environment() -> Option<String> {
    std::env::var("NODEREPO_TOKEN").ok().filter(|token| !token.trim().is_empty())
}

pub(crate) fn token_file(data_folder: &Path) -> PathBuf {
    data_folder.join(TOKEN_FILE)
}

pub(crate) fn random_text() -> std::io::Result<String> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map(|()| hex::encode(secret)).map_err(std::io::Error::other)
}

fn stored_secret(file: &Path) -> Option<String> {
    std::fs::read_to_string(file).ok().map(|secret| secret.trim().into()).filter(|it: &String| !it.is_empty())
}

pub(crate) fn stored_or_new_secret(file: &Path) -> Result<String, Problem> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Problem::new(format!("cannot read {}: {error}; check its permissions", file.display())))
        }
        _ => stored_secret(file).map_or_else(|| new_secret(file), Ok),
    }
}

/// Makes a token or a key, and keeps it in a file that only this user can read.
pub(crate) fn new_secret(path: &Path) -> Result<String, Problem> {
    let create = || -> std::io::Result<String> {
        let secret = random_text()?;
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{secret}")?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        std::fs::File::open(folder)?.sync_all().map(|()| secret)
    };
    create().map_err(|error| Problem::new(format!("cannot write {}: {error}; check its folder", path.display())))
}

impl Target {
    pub(crate) fn without_token(&self) -> Result<Client, Problem> {
        Ok(Client::new(&self.server, self.ca_file.as_deref())?)
    }
}

/// A client with the token of the environment. Failing that, a server on this machine gets the default folder's.
pub(crate) fn connect(target: &Target) -> Result<Client, Problem> {
    let client = target.without_token()?;
    let beside = || stored_secret(&token_file(&default_data_folder().ok().filter(|_| client.is_local())?));
    match token_from_environment().or_else(beside) {
        Some(token) => Ok(client.with_token(&token)?),
        None => Ok(client),
    }
}
