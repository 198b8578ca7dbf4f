//! Keeping a node from taking the disk that its neighbours were given.
//!
//! A file system with project quotas refuses the writes. On any other the agent measures the nodes. A node may then have
//! more than its size while there is room to spare, and is stopped once the disk is running short and no longer covers
//! what its neighbours may still write. Stopping it sooner would take down all the replicas of a cluster for nothing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;
use std::time::{Duration, Instant};

use api::zone_v1::AssignedNode;
use futures_util::future::join_all;
use tokio::time::sleep;
use types::State;
use walkdir::WalkDir;

use super::machine::Linux;
use crate::files::run_blocking;
use crate::host::Host;
use crate::link::Topic;
use crate::runtime::{DiskAlert, Runtime};
use crate::store::{NodeFolder, Subfolder};

const INTERVAL: Duration = Duration::from_millis(250);

/// A folder of millions of files takes long to walk, and the walks get only one part in this many of the time. They get
/// up to half of it while the disk is filling up.
const REST: u32 = 50;
const SHORTEST_REST: Duration = Duration::from_secs(5);

/// The engine takes much longer to measure a container than the agent takes for a folder.
const SCRATCH_INTERVAL: Duration = Duration::from_secs(30);

const BLOCK_BYTES: u64 = 512;
const WARNING_PERCENT: u64 = 90;

/// The room that is kept for the agent and the host is a twentieth of the disk, up to this.
const LARGEST_RESERVE: u64 = 1 << 30;

/// A disk is short of room once less than one part in this many is free.
const SHORT: u64 = 10;

/// A writer that goes on at its pace must not fill the disk within this many intervals, which a stop may take.
const INTERVALS_AHEAD: u64 = 8;

/// A service that is taking its neighbours' room gets little time to stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// What each active node has on the disk, by the node's id.
pub(super) type DiskUsage = RefCell<BTreeMap<String, Usage>>;

/// The figures are bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Usage {
    limit: u64,
    /// The size of the data and the logs.
    pub(super) folders: u64,
    /// What a container has written elsewhere. That is lost when the container ends.
    scratch: u64,
    /// The data is on another file system, where it takes nothing from the other nodes.
    is_apart: bool,
}

impl Usage {
    fn total(&self) -> u64 {
        self.folders.saturating_add(self.scratch)
    }

    fn alert(&self, is_tight: bool) -> Option<DiskAlert> {
        let is_over = self.total() > self.limit;
        let share = if is_over { "more than".into() } else { format!("over {WARNING_PERCENT} % of") };
        let message = format!("its files take {share} its disk_gb; delete some, or deploy it with more");
        let must_stop = (is_over && is_tight && !self.is_apart) || self.scratch > self.limit;
        (self.limit > 0 && self.total() > self.limit / 100 * WARNING_PERCENT)
            .then_some(DiskAlert { message, must_stop })
    }
}

/// The free bytes that the nodes within their sizes, and the host, are entitled to.
fn promised<'a>(nodes: impl Iterator<Item = &'a Usage>, disk_size: u64) -> u64 {
    let unused = nodes.filter(|usage| !usage.is_apart).map(|usage| usage.limit.saturating_sub(usage.total()));
    unused.fold((disk_size / 20).min(LARGEST_RESERVE), u64::saturating_add)
}

/// The free bytes below which the nodes that are over their sizes are stopped. A host may have promised more than its
/// disk has, which does no harm while much is free. `pace` is what the disk has lost in the last interval.
fn least_free(promised: u64, disk_size: u64, pace: u64) -> u64 {
    promised.min((disk_size / SHORT).saturating_add(pace.saturating_mul(INTERVALS_AHEAD)))
}

/// The time and the free room at which the nodes were last measured, and how long that took.
struct Measurement {
    at: Instant,
    took: Duration,
    free: u64,
    scratch_at: Instant,
}

pub(super) async fn watch(host: &Host<Linux>, usage: &DiskUsage) {
    let now = Instant::now();
    let mut last = Measurement { at: now, took: Duration::ZERO, free: 0, scratch_at: now };
    let mut quotas = BTreeMap::new();
    let mut free_before = 0_u64;
    // An agent that is offline starts nodes by its stored orders.
    let mut stored = host.store.orders().map(Rc::new);
    loop {
        sleep(INTERVAL).await;
        stored.take_if(|_| host.orders().is_some());
        let orders = host.orders().or(stored.clone());
        let Some((orders, disk)) = orders.zip(rustix::fs::statvfs(host.store.root()).ok()) else { continue };
        let nodes = orders.assignment.nodes.iter().filter(|node| node.state == State::Active && node.run.is_some());
        let nodes = Vec::from_iter(nodes.map(|node| (node, host.store.node(&node.member.id))));
        let [free, size] = [disk.f_bavail, disk.f_blocks].map(|blocks| blocks.saturating_mul(disk.f_frsize));
        let pace = std::mem::replace(&mut free_before, free).saturating_sub(free);
        let is_tight = |usage: &BTreeMap<String, Usage>| free < least_free(promised(usage.values(), size), size, pace);
        for (_, folder) in nodes.iter().filter(|(_, folder)| folder.has_long_output()) {
            let folder = folder.clone();
            let _ = run_blocking(&*host.store.disk, move || folder.rotate_output()).await;
        }
        let limits = || nodes.iter().map(|(node, _)| (&node.member.id, crate::bytes(node.disk_gb)));
        let is_known =
            limits().collect::<BTreeMap<_, _>>().into_iter().eq(usage.borrow().iter().map(|(id, it)| (id, it.limit)));
        let least_headroom =
            usage.borrow().values().map(|it| it.limit.saturating_sub(it.total())).min().unwrap_or(u64::MAX);
        // No node can have passed its size unless the disk has lost at least that node's headroom.
        let is_filling = last.free.saturating_sub(free) > least_headroom.max(1 << 20) && is_tight(&usage.borrow());
        let rest = if is_filling { last.took } else { (last.took * REST).max(SHORTEST_REST) };
        if is_known && last.at.elapsed() < rest {
            continue;
        }
        let began = Instant::now();
        let with_scratch = is_filling || last.scratch_at.elapsed() > SCRATCH_INTERVAL.max(last.took * REST);
        let mut measured = BTreeMap::new();
        for (node, folder) in &nodes {
            let before = usage.borrow().get(&node.member.id).copied().unwrap_or_default();
            measured.insert(node.member.id.clone(), measure(host, node, folder, before, with_scratch).await);
        }
        last = Measurement {
            at: Instant::now(),
            took: began.elapsed(),
            free,
            scratch_at: if with_scratch { began } else { last.scratch_at },
        };
        let is_tight = is_tight(&measured);
        let is_overdrawn = free < promised(measured.values(), size);
        let alert = |(node, folder): &(&AssignedNode, NodeFolder)| {
            // A node that was stopped stays so until it is within its size, or its neighbours' room is free again.
            let was_stopped = host.runtime().disk_alerts.borrow().get(folder.name()).is_some_and(|it| it.must_stop);
            let alert = measured.get(&node.member.id)?.alert(if was_stopped { is_overdrawn } else { is_tight })?;
            Some((folder.name().into(), DiskAlert { must_stop: alert.must_stop && !node.is_frozen, ..alert }))
        };
        let alerts = BTreeMap::<String, DiskAlert>::from_iter(nodes.iter().filter_map(alert));
        host.runtime().disk_alerts.replace(alerts.clone());
        usage.replace(measured);
        let over = nodes.iter().filter(|(_, folder)| alerts.get(folder.name()).is_some_and(|alert| alert.must_stop));
        join_all(over.map(|(_, folder)| host.runtime().stop(folder, STOP_TIMEOUT))).await;
        set_quotas(host, &nodes, &mut quotas).await;
    }
}

async fn measure(
    host: &Host<Linux>,
    node: &AssignedNode,
    folder: &NodeFolder,
    before: Usage,
    with_scratch: bool,
) -> Usage {
    let roots = [Subfolder::Data, Subfolder::Logs].map(|subfolder| folder.subfolder(subfolder));
    let device = |path: &std::path::Path| host.store.disk.metadata(path).ok().map(|it| it.device);
    let is_apart = device(&folder.subfolder(Subfolder::Data)).is_some_and(|own| Some(own) != device(host.store.root()));
    let walk = move || {
        let files =
            roots.into_iter().flat_map(WalkDir::new).flatten().filter_map(|entry| entry.path().symlink_metadata().ok());
        // A file with several names is divided among them.
        files.map(|file| file.blocks() * BLOCK_BYTES / if file.is_dir() { 1 } else { file.nlink().max(1) }).sum()
    };
    Usage {
        limit: crate::bytes(node.disk_gb),
        folders: run_blocking(&*host.store.disk, walk).await.unwrap_or(before.folders),
        scratch: if with_scratch { host.runtime().scratch_bytes(folder).await.unwrap_or(0) } else { before.scratch },
        is_apart,
    }
}

/// `applied` has the limit that each node's project is known to have.
async fn set_quotas(host: &Host<Linux>, nodes: &[(&AssignedNode, NodeFolder)], applied: &mut BTreeMap<String, u64>) {
    let Some(quotas) = &host.platform.quotas else { return };
    applied.retain(|id, _| nodes.iter().any(|(node, _)| node.member.id == *id));
    let mut failure = None;
    for (node, folder) in nodes.iter().filter(|(_, folder)| folder.has_file(Subfolder::Data.name())) {
        let limit = crate::bytes(node.disk_gb);
        if applied.get(&node.member.id) != Some(&limit) {
            match quotas.limit(folder, limit).await {
                Ok(()) => drop(applied.insert(node.member.id.clone(), limit)),
                Err(error) => {
                    failure = Some(format!("the disk quota of {} cannot be set: {error}", node.member.hostname))
                }
            }
        }
    }
    host.link.set_status(Topic::Quotas, failure);
}

#[test]
fn a_node_is_warned_near_its_size_and_stopped_only_when_it_takes_what_its_neighbours_were_given() {
    let using = |folders| Usage { limit: 1000, folders, ..Usage::default() };
    let verdict = |usage: Usage, is_tight| usage.alert(is_tight).map(|alert| alert.must_stop);
    assert_eq!(
        [900, 901, 1000, 1001].map(|bytes| verdict(using(bytes), true)),
        [None, Some(false), Some(false), Some(true)]
    );
    assert_eq!(verdict(using(5000), false), Some(false));
    assert_eq!(verdict(Usage { is_apart: true, ..using(5000) }, true), Some(false));
    assert_eq!(verdict(Usage { scratch: 1001, ..using(0) }, false), Some(true));
    assert_eq!(promised([using(5000), using(300)].iter(), 10_000), 700 + 500);
    let least = [(300, 0), (50_000, 0), (50_000, 100)].map(|(promised, pace)| least_free(promised, 10_000, pace));
    assert_eq!(least, [300, 1000, 1800]);
}
