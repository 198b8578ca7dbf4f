//! Reaching the services of an agent from another process, while that agent runs.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::AssignedNode;
use types::{Hostname, Template};
use walkdir::WalkDir;

use crate::command::{CommandResult, within};
use crate::launch::{Environment, Launch};
use crate::runtime::{Runtime, Runtimes};
use crate::store::{ARCHIVE, Subfolder};
use crate::{RuntimeOptions, Store};

pub struct Services {
    store: Store,
    runtimes: Runtimes,
    archive: PathBuf,
}

impl Services {
    pub fn of(data: &Path, options: RuntimeOptions) -> Self {
        let store = Store::unlocked(data.into());
        Self { runtimes: Runtimes::new(options, &store), store, archive: data.join(ARCHIVE) }
    }

    fn node(&self, hostname: &Hostname) -> io::Result<AssignedNode> {
        let mut nodes = self.store.orders().into_iter().flat_map(|orders| orders.assignment.nodes);
        nodes
            .find(|node| node.member.hostname == *hostname)
            .ok_or_else(|| io::Error::other("its agent does not know it"))
    }

    pub fn data_folder(&self, hostname: &Hostname) -> io::Result<PathBuf> {
        Ok(self.store.node(&self.node(hostname)?.member.id).subfolder(Subfolder::Data))
    }

    pub fn log_folder(&self, hostname: &Hostname) -> io::Result<PathBuf> {
        Ok(self.store.node(&self.node(hostname)?.member.id).subfolder(Subfolder::Logs))
    }

    /// All that nodes have printed and logged, also those that are wiped. Each file has a name that begins with its node's.
    pub fn log_files(&self) -> Vec<(PathBuf, PathBuf)> {
        let mut roots = vec![(PathBuf::new(), self.archive.clone())];
        for node in self.store.orders().into_iter().flat_map(|orders| orders.assignment.nodes) {
            let (name, folder) = (Path::new(node.member.hostname.as_str()), self.store.node(&node.member.id));
            roots.extend([
                (name.join("logs"), folder.subfolder(Subfolder::Logs)),
                (name.join("output.log"), folder.output()),
            ]);
        }
        let files = roots.iter().flat_map(|(name, root)| {
            let files = WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
            files.filter_map(move |it| {
                Some((name.iter().chain(it.path().strip_prefix(root).ok()?).collect(), it.into_path()))
            })
        });
        files.collect()
    }

    /// The ids of the processes of one node, or of all.
    pub async fn processes(&self, hostname: Option<&Hostname>) -> Vec<i32> {
        let folders = match hostname {
            Some(hostname) => Vec::from_iter(self.node(hostname).map(|node| self.store.node(&node.member.id))),
            None => self.store.nodes(),
        };
        let mut all = Vec::new();
        for folder in folders {
            all.extend(self.runtimes.processes(&folder).await.unwrap_or_default());
        }
        all
    }

    /// Runs a command beside a running service, as its hooks are run.
    pub async fn call(
        &self,
        hostname: &Hostname,
        command: &[Template],
        extra: Environment,
        most: Duration,
    ) -> CommandResult {
        let node = Rc::new(self.node(hostname)?);
        let folder = self.store.node(&node.member.id);
        let is_running = !self.runtimes.processes(&folder).await?.is_empty();
        let running = folder.running()?.filter(|_| is_running).ok_or_else(|| io::Error::other("it does not run"))?;
        let launch = Launch::new(&node, running, &folder);
        within(most, self.runtimes.call(&launch, launch.fill(command), extra)).await
    }
}
