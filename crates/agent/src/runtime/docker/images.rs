//! Pulling images, one at a time and in the background, while what runs serves on.
//!
//! The engine has one store of images for all tenants. The agent therefore remembers which images it has pulled with a
//! login, and for whom. Any other tenant must pull such an image itself, which shows that the registry admits it too.
//! An image that the agent has not pulled is the operator's: every tenant may use it, and it is never removed.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bollard::Docker;
use bollard::auth::DockerCredentials;
use bollard::query_parameters::{CreateImageOptions, RemoveImageOptions};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::Instant;
use types::{Image, Tenant};

use super::credentials;
use super::engine::{failure, unless_unknown};
use crate::launch::Launch;
use crate::runtime::NotReady;
use crate::store::{Disk, Store, is_damage};

const RECORD: &str = "images.json";

/// Registries count attempts against a quota.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(15);

/// A pull that hangs must not hold up all others for ever. The next pull reuses the layers that have arrived.
const LONGEST_PULL: Duration = Duration::from_hours(1);

/// An image is kept for this long after its last use, so that a release can be rolled back without the registry.
const KEPT_FOR: Duration = Duration::from_hours(24);

/// An image that the agent has pulled.
#[derive(Default, Serialize, Deserialize)]
struct Pulled {
    names: BTreeSet<Image>,
    /// The tenants that have pulled the image with a login of their own.
    tenants: BTreeSet<Tenant>,
    /// The image was pulled without a tenant's login, or was here before.
    is_public: bool,
}

/// The images that the agent has pulled, by their ids.
type Record = BTreeMap<String, Pulled>;

/// An image, and the tenant for whom it is pulled.
type Pull = (Image, Tenant);

#[derive(Clone)]
pub(super) struct Images(Rc<Shared>);

struct Shared {
    disk: Disk,
    file: PathBuf,
    /// Each pull that is under way, and each that has just failed, with the error.
    pulls: RefCell<BTreeMap<Pull, Option<Arc<io::Error>>>>,
    pulling: Mutex<()>,
    unused_since: RefCell<BTreeMap<String, Instant>>,
}

async fn id_of(engine: &Docker, image: &Image) -> io::Result<Option<String>> {
    Ok(unless_unknown(engine.inspect_image(image.as_str()).await)?.and_then(|found| found.id))
}

impl Images {
    pub(super) fn new(store: &Store) -> Self {
        Self(Rc::new(Shared {
            disk: store.disk.clone(),
            file: store.root().join(RECORD),
            pulls: RefCell::default(),
            pulling: Mutex::default(),
            unused_since: RefCell::default(),
        }))
    }

    /// If the record is damaged, the images that are here count as the operator's from then on.
    fn record(&self) -> io::Result<Record> {
        match self.0.disk.read_json(&self.0.file) {
            Err(error) if is_damage(&error) => {
                tracing::warn!(%error, "any tenant may use the images that are here, and none of them is removed");
                self.0.disk.delete(&self.0.file).map(|()| Record::new())
            }
            outcome => outcome.map(Option::unwrap_or_default),
        }
    }

    pub(super) async fn fetch(&self, engine: &Docker, launch: &Launch) -> Result<(), NotReady> {
        let Some(image) = launch.run.image.clone() else { return Ok(()) };
        let tenant = launch.node.application.tenant();
        let id = id_of(engine, &image).await.map_err(|error| match error.kind() {
            io::ErrorKind::NotConnected => NotReady::NoEngine(error),
            _ => NotReady::ImageUnknown(error),
        })?;
        let record = self.record().map_err(NotReady::NoEngine)?;
        let is_being_pulled =
            self.0.pulls.borrow().iter().any(|((other, _), error)| *other == image && error.is_none());
        let may_use =
            |id: String| record.get(&id).map_or(!is_being_pulled, |it| it.is_public || it.tenants.contains(&tenant));
        if id.is_some_and(may_use) {
            return Ok(());
        }
        let key = (image.clone(), tenant.to_owned());
        match self.0.pulls.borrow().get(&key) {
            Some(Some(cause)) => return Err(NotReady::PullFailed { image, cause: cause.clone() }),
            Some(None) => return Err(NotReady::Pulling(image)),
            None => {}
        }
        let login = launch.run.login.as_ref().map(|login| DockerCredentials {
            username: Some(login.user.clone()),
            password: Some(launch.secret(&login.secret.clone().into())),
            ..DockerCredentials::default()
        });
        self.0.pulls.borrow_mut().insert(key.clone(), None);
        tokio::task::spawn_local(self.clone().pull_in_turn(engine.clone(), key, login));
        Err(NotReady::Pulling(image))
    }

    async fn pull_in_turn(self, engine: Docker, key: Pull, login: Option<DockerCredentials>) {
        let pulling = self.0.pulling.lock().await;
        let (image, tenant) = &key;
        let tenant = login.is_some().then_some(tenant);
        let work = async {
            pull(&engine, image, login).await?;
            self.note_pulled(&engine, image, tenant).await
        };
        let outcome = tokio::time::timeout(LONGEST_PULL, work).await;
        drop(pulling);
        if let Ok(Err(error)) = outcome {
            self.0.pulls.borrow_mut().insert(key.clone(), Some(error.into()));
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
        self.0.pulls.borrow_mut().remove(&key);
    }

    /// An image that cannot be recorded is removed again, since it would pass for the operator's.
    async fn note_pulled(&self, engine: &Docker, image: &Image, tenant: Option<&Tenant>) -> io::Result<()> {
        let Some(found) = unless_unknown(engine.inspect_image(image.as_str()).await)? else { return Ok(()) };
        let mut record = self.record()?;
        let has_other_names = found.repo_tags.is_some_and(|tags| tags.len() > 1);
        let is_new = || Pulled { is_public: has_other_names, ..Pulled::default() };
        let pulled = record.entry(found.id.unwrap_or_default()).or_insert_with(is_new);
        pulled.names.insert(image.clone());
        pulled.tenants.extend(tenant.cloned());
        pulled.is_public |= tenant.is_none();
        let outcome = self.0.disk.save_json(&self.0.file, &record);
        if outcome.is_err() {
            remove(engine, image).await;
        }
        outcome
    }

    pub(super) fn has_pulled_any(&self) -> bool {
        self.record().is_ok_and(|record| !record.is_empty())
    }

    /// Removes the images that the agent has pulled, and that none of `in_use` has named for a while.
    pub(super) async fn remove_unused(
        &self,
        engine: &Docker,
        in_use: &BTreeSet<Image>,
        is_urgent: bool,
    ) -> io::Result<()> {
        let _pulling = self.0.pulling.lock().await;
        let mut record = self.record()?;
        let mut used_ids = BTreeSet::new();
        for image in in_use {
            used_ids.extend(id_of(engine, image).await?);
        }
        self.0.unused_since.borrow_mut().retain(|id, _| record.contains_key(id) && !used_ids.contains(id));
        for id in Vec::from_iter(record.keys().filter(|id| !used_ids.contains(*id)).cloned()) {
            let since = *self.0.unused_since.borrow_mut().entry(id.clone()).or_insert_with(Instant::now);
            for name in
                record.get(&id).iter().flat_map(|it| &it.names).filter(|_| is_urgent || since.elapsed() >= KEPT_FOR)
            {
                if id_of(engine, name).await?.as_ref() == Some(&id) {
                    remove(engine, name).await;
                }
            }
            if unless_unknown(engine.inspect_image(&id).await)?.is_none() {
                record.remove(&id);
            }
        }
        self.0.disk.save_json(&self.0.file, &record)
    }
}

/// The engine refuses to remove an image that a container has.
async fn remove(engine: &Docker, image: &Image) {
    let outcome = engine.remove_image(image.as_str(), None::<RemoveImageOptions>, None).await;
    outcome.iter().for_each(|_| tracing::info!(%image, "removed"));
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
