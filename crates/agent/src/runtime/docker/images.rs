//! Pulling images, one at a time and in the background, while what runs serves on.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bollard::Docker;
use bollard::auth::DockerCredentials;
use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;
use tokio::sync::Mutex;
use types::Image;

use super::{credentials, failure, unless_unknown};
use crate::launch::Launch;
use crate::runtime::NotReady;

/// Registries count attempts against a quota.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(15);

/// A pull that hangs must not hold up all others for ever. The next pull reuses the layers that have arrived.
const LONGEST_PULL: Duration = Duration::from_hours(1);

#[derive(Clone, Default)]
pub(super) struct Images {
    /// Each image that is being pulled, and each whose pull has just failed, with the error.
    pulls: Rc<RefCell<BTreeMap<Image, Option<Arc<io::Error>>>>>,
    pulling: Rc<Mutex<()>>,
}

impl Images {
    pub(super) async fn fetch(&self, engine: &Docker, launch: &Launch<'_>) -> Result<(), NotReady> {
        let Some(image) = launch.run.image.clone() else { return Ok(()) };
        if unless_unknown(engine.inspect_image(image.as_str()).await).map_err(NotReady::ImageUnknown)?.is_some() {
            return Ok(());
        }
        match self.pulls.borrow().get(&image) {
            Some(Some(cause)) => return Err(NotReady::PullFailed { image, cause: cause.clone() }),
            Some(None) => return Err(NotReady::Pulling(image)),
            None => {}
        }
        let login = launch.run.login.as_ref().map(|login| DockerCredentials {
            username: Some(login.user.clone()),
            password: Some(launch.secret(&login.secret)),
            ..DockerCredentials::default()
        });
        self.pulls.borrow_mut().insert(image.clone(), None);
        tokio::task::spawn_local(self.clone().pull_in_turn(engine.clone(), image.clone(), login));
        Err(NotReady::Pulling(image))
    }

    async fn pull_in_turn(self, engine: Docker, image: Image, login: Option<DockerCredentials>) {
        let pulling = self.pulling.lock().await;
        let outcome = tokio::time::timeout(LONGEST_PULL, pull(&engine, &image, login)).await;
        drop(pulling);
        if let Ok(Err(error)) = outcome {
            self.pulls.borrow_mut().insert(image.clone(), Some(error.into()));
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
        self.pulls.borrow_mut().remove(&image);
    }
}

async fn pull(engine: &Docker, image: &Image, login: Option<DockerCredentials>) -> io::Result<()> {
    tracing::info!(%image, "pulling");
    let login = match login {
        Some(login) => Some(login),
        None => credentials::from_helper(image).await.map_err(io::Error::other)?,
    };
    // Without a tag or a digest, the engine would pull every tag that there is.
    let has_tag = image.as_str().rsplit('/').next().is_some_and(|name| name.contains(':'));
    let tag = (!has_tag).then(|| "latest".into());
    let options = CreateImageOptions { from_image: Some(image.to_string()), tag, ..CreateImageOptions::default() };
    engine.create_image(Some(options), None, login).try_for_each(async |_| Ok(())).await.map_err(failure)
}
