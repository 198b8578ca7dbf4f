//! Pulling images, one at a time and in the background, while what runs serves on.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bollard::Docker;
use bollard::auth::DockerCredentials;
use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;
use tokio::sync::Mutex;
use types::Image;

use super::{credentials, failure, unless_unknown};
use crate::launch::Launch;

/// Registries count attempts against a quota.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(15);

/// A pull that hangs must not hold up all others for ever. The next goes on from the layers that it got.
const LONGEST_PULL: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(super) struct Images {
    /// What is to be said of each image that is being pulled, or has just failed to be.
    pulls: Rc<RefCell<BTreeMap<Image, String>>>,
    turn: Rc<Mutex<()>>,
}

impl Images {
    pub(super) async fn fetch(&self, engine: &Docker, launch: &Launch<'_>) -> Result<(), String> {
        let image = launch.run.image.clone().ok_or("it names no image")?;
        if unless_unknown(engine.inspect_image(image.as_str()).await).map_err(|error| error.to_string())?.is_some() {
            return Ok(());
        }
        if let Some(state) = self.pulls.borrow().get(&image) {
            return Err(state.clone());
        }
        let login = launch.run.login.as_ref().map(|login| DockerCredentials {
            username: Some(login.user.clone()),
            password: Some(launch.secret(&login.secret)),
            ..DockerCredentials::default()
        });
        let state = format!("its image {image} is being pulled");
        self.pulls.borrow_mut().insert(image.clone(), state.clone());
        let (engine, pulls, turn) = (engine.clone(), self.pulls.clone(), self.turn.clone());
        tokio::task::spawn_local(async move {
            let outcome = {
                let _turn = turn.lock().await;
                tokio::time::timeout(LONGEST_PULL, pull(&engine, &image, login)).await
            };
            if let Ok(Err(error)) = outcome {
                pulls.borrow_mut().insert(image.clone(), format!("its image {image} cannot be pulled. {error}"));
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
            pulls.borrow_mut().remove(&image);
        });
        Err(state)
    }
}

async fn pull(engine: &Docker, image: &Image, login: Option<DockerCredentials>) -> std::io::Result<()> {
    tracing::info!(%image, "pulling");
    let login = match login {
        Some(login) => Some(login),
        None => credentials::from_helper(image).await.map_err(std::io::Error::other)?,
    };
    // Without a tag or a digest, the engine would pull every tag that there is.
    let has_tag = image.as_str().rsplit('/').next().is_some_and(|name| name.contains(':'));
    let tag = (!has_tag).then(|| "latest".into());
    let options = CreateImageOptions { from_image: Some(image.to_string()), tag, ..CreateImageOptions::default() };
    engine.create_image(Some(options), None, login).try_for_each(async |_| Ok(())).await.map_err(failure)
}
