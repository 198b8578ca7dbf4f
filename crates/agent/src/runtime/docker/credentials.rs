//! Logins from the host's Docker credential helpers, for registries whose passwords expire.
//!
//! The engine runs no helper, so its client must. Every tenant can pull with such a login. The agent therefore uses
//! only a helper that is meant for one registry, and never what `docker login` has stored for the host's operator.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use bollard::auth::DockerCredentials;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use types::{Image, abridged};

use crate::store::unless_absent;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The name under which Docker's own tools keep the login for Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

const ECR_HELPER: &str = "ecr-login";

/// In place of a user's name, this value says that the secret is an identity token.
const TOKEN_USER: &str = "<token>";

/// What every helper prints when it has no login for a registry.
const NO_LOGIN: &str = "credentials not found in native keychain";

#[derive(Debug, thiserror::Error)]
pub(super) enum HelperError {
    #[error("The host has no {program} for {registry}; install it, or give the cluster a login")]
    NotInstalled { program: String, registry: String },
    #[error("The agent cannot run {program}: {cause}")]
    CannotRun { program: String, cause: io::Error },
    #[error("{0} took over {seconds} s; try it on the host", seconds = TIMEOUT.as_secs())]
    TimedOut(String),
    #[error("{program} has failed with '{output}'; try it on the host")]
    Failed { program: String, output: String },
    /// The parser's error is left out, since it could quote the secret.
    #[error("{0} has printed no Username and Secret; try it on the host")]
    NoLogin(String),
    #[error("The agent cannot read {}: {cause}; mend or remove it", path.display())]
    Config { path: PathBuf, cause: io::Error },
}

#[derive(Default, Deserialize)]
struct Config {
    #[serde(default, rename = "credHelpers")]
    helpers: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Login {
    username: String,
    secret: String,
}

/// Asks the registry's helper, which is done anew for each pull. There is no login if the registry has no helper.
pub(super) async fn from_helper(image: &Image) -> Result<Option<DockerCredentials>, HelperError> {
    let registry = registry_of(image);
    let mut config = read_config()?;
    let Some(helper) = config.helpers.remove(registry).or_else(|| is_ecr(registry).then(|| ECR_HELPER.into())) else {
        return Ok(None);
    };
    let program = format!("docker-credential-{helper}");
    let output = match tokio::time::timeout(TIMEOUT, run(&program, registry)).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {
            return Err(HelperError::NotInstalled { program, registry: registry.into() });
        }
        Ok(Err(cause)) => return Err(HelperError::CannotRun { program, cause }),
        Err(_) => return Err(HelperError::TimedOut(program)),
    };
    if !output.status.success() {
        let said = String::from_utf8_lossy(if output.stdout.is_empty() { &output.stderr } else { &output.stdout });
        return match said.trim() {
            NO_LOGIN => Ok(None),
            said => Err(HelperError::Failed { program, output: abridged(said) }),
        };
    }
    let Login { username, secret } = serde_json::from_slice(&output.stdout).or(Err(HelperError::NoLogin(program)))?;
    let login = DockerCredentials { serveraddress: Some(registry.into()), ..DockerCredentials::default() };
    Ok(Some(match username.as_str() {
        TOKEN_USER => DockerCredentials { identitytoken: Some(secret), ..login },
        _ => DockerCredentials { username: Some(username), password: Some(secret), ..login },
    }))
}

async fn run(program: &str, registry: &str) -> io::Result<std::process::Output> {
    let mut command = Command::new(program);
    command.arg("get").env_remove("NODEREPO_TOKEN").kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    if let Some(mut input) = child.stdin.take() {
        // A helper that has only one login need not read the question.
        let _ = input.write_all(registry.as_bytes()).await;
    }
    child.wait_with_output().await
}

fn read_config() -> Result<Config, HelperError> {
    let folder = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let Some(folder) = folder.or_else(|| Some(std::env::home_dir()?.join(".docker"))) else {
        return Ok(Config::default());
    };
    let path = folder.join("config.json");
    let unusable = |cause| HelperError::Config { path: path.clone(), cause };
    let bytes = unless_absent(std::fs::read(&path)).map_err(unusable)?.unwrap_or_default();
    match bytes.trim_ascii() {
        [] => Ok(Config::default()),
        json => serde_json::from_slice(json)
            .map_err(|error| unusable(io::Error::other(format!("line {} is not as Docker writes it", error.line())))),
    }
}

/// The first segment of an image's name is its registry if it looks like a host.
fn registry_of(image: &Image) -> &str {
    match image.as_str().split_once('/') {
        Some(("docker.io" | "index.docker.io", _)) | None => DOCKER_HUB,
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => first,
        Some(_) => DOCKER_HUB,
    }
}

fn is_ecr(registry: &str) -> bool {
    let labels = Vec::from_iter(registry.strip_suffix(".cn").unwrap_or(registry).split('.'));
    let is_account = |text: &str| text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit());
    matches!(labels[..], [account, "dkr", "ecr" | "ecr-fips", _, "amazonaws", "com"] if is_account(account))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_names_its_registry_or_else_is_on_docker_hub() {
        let registry = |image: &str| registry_of(&image.parse().unwrap()).to_owned();
        assert_eq!(["redis:7", "team/db:1", "docker.io/team/db"].map(registry), [DOCKER_HUB; 3]);
        assert_eq!(["localhost/db", "hub.example:5000/a/b/c:1"].map(registry), ["localhost", "hub.example:5000"]);
    }

    #[test]
    fn only_a_registry_of_ecr_is_given_its_login() {
        assert!(is_ecr("111222333444.dkr.ecr.eu-west-1.amazonaws.com"));
        assert!(is_ecr("111222333444.dkr.ecr.cn-north-1.amazonaws.com.cn"));
        assert!(!is_ecr("111222333444.dkr.ecr.eu-west-1.amazonaws.com.example"));
    }
}
