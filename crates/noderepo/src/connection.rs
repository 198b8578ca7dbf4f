//! Where a zone and its token are when nothing else is said.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use api::Client;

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

fn stored_token(data_folder: &Path) -> Option<String> {
    std::fs::read_to_string(token_file(data_folder))
        .ok()
        .map(|token| token.trim().into())
        .filter(|it: &String| !it.is_empty())
}

pub(crate) fn stored_or_new_token(data_folder: &Path) -> Result<String, Problem> {
    stored_token(data_folder).map_or_else(|| new_token(data_folder), Ok)
}

/// Makes a token, and keeps it in a file that only this user can read.
pub(crate) fn new_token(data_folder: &Path) -> Result<String, Problem> {
    let create = || -> std::io::Result<String> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(std::io::Error::other)?;
        let token = hex::encode(secret);
        DirBuilder::new().recursive(true).mode(0o700).create(data_folder)?;
        let mut file = tempfile::NamedTempFile::new_in(data_folder)?;
        writeln!(file, "{token}")?;
        file.as_file().sync_all()?;
        file.persist(token_file(data_folder))?;
        std::fs::File::open(data_folder)?.sync_all().map(|()| token)
    };
    create().map_err(|error| {
        Problem::new(format!("cannot write {}: {error}; set NODEREPO_TOKEN instead", token_file(data_folder).display()))
    })
}

/// A client with the token of the environment. Failing that, a server on this machine gets the default folder's.
pub(crate) fn connect(server: &str) -> Result<Client, Problem> {
    let client = Client::new(server)?;
    let beside = || stored_token(&default_data_folder().ok().filter(|_| client.is_local())?);
    match token_from_environment().or_else(beside) {
        Some(token) => Ok(client.with_token(&token)?),
        None => Ok(client),
    }
}
