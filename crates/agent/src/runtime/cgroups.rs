//! Control groups, of version 1 or 2.
//!
//! The groups of plain processes are below `noderepo` at the top of each hierarchy, and not below the agent's own group.
//! The services then outlive any way of stopping the agent, and no process stands above them, which version 2 forbids.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use procfs::process::Process;
use sha2::{Digest, Sha256};

use super::limits::{Limits, MOST_SHARES, PERIOD_MICROS};
use crate::store::{NodeFolder, unless_absent};

const PARENT: &str = "noderepo";

/// Where this machine has mounted its hierarchies.
pub(super) static MOUNTS: LazyLock<Mounts> = LazyLock::new(Mounts::find);

#[derive(Default)]
pub(super) struct Mounts {
    /// The hierarchies of version 1, with their controllers.
    separate: Vec<(PathBuf, Vec<String>)>,
    /// The hierarchy of version 2. Beside those of version 1 it has no controllers.
    pub(super) unified: Option<PathBuf>,
}

/// A name for something of a node's that is unique on the machine, even if that has several agents.
pub(super) fn unique_name(path: &Path) -> String {
    hex::encode(Sha256::digest(path.as_os_str().as_encoded_bytes())).chars().take(16).collect()
}

impl Mounts {
    fn find() -> Self {
        let mut mounts = Self::default();
        for mount in Process::myself().and_then(|own| own.mountinfo()).into_iter().flatten() {
            match mount.fs_type.as_str() {
                "cgroup" => mounts.separate.push((mount.mount_point, mount.super_options.into_keys().collect())),
                "cgroup2" => drop(mounts.unified.get_or_insert(mount.mount_point)),
                _ => {}
            }
        }
        mounts
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.separate.iter().map(|(path, _)| path).chain(&self.unified)
    }

    /// The group that has those of all nodes.
    pub(super) fn parent(&self) -> Option<Group> {
        let separate = |controller: &str| {
            let found = self.separate.iter().find(|(_, controllers)| controllers.iter().any(|it| it == controller));
            found.map(|(path, _)| path.join(PARENT))
        };
        match separate("memory") {
            Some(memory) => Some(Group::Separate { memory, cpu: separate("cpu")?, pids: separate("pids")? }),
            None => Some(Group::Unified(self.unified.as_ref()?.join(PARENT))),
        }
    }
}

pub(super) enum Group {
    Separate { memory: PathBuf, cpu: PathBuf, pids: PathBuf },
    Unified(PathBuf),
}

fn set(group: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    let path = group.join(file);
    let named = |cause: io::Error| io::Error::new(cause.kind(), format!("cannot write {}: {cause}", path.display()));
    fs::write(&path, value.to_string()).map_err(named)
}

/// A kernel that does not account for swap has no file for its limit.
fn set_if_present(group: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    if group.join(file).exists() { set(group, file, value) } else { Ok(()) }
}

impl Group {
    /// The group of a node, which may not exist.
    pub(super) fn of(folder: &NodeFolder) -> Option<Self> {
        Some(MOUNTS.parent()?.child(&unique_name(folder.path())))
    }

    fn child(self, name: &str) -> Self {
        match self {
            Self::Separate { memory, cpu, pids } => {
                Self::Separate { memory: memory.join(name), cpu: cpu.join(name), pids: pids.join(name) }
            }
            Self::Unified(path) => Self::Unified(path.join(name)),
        }
    }

    fn paths(&self) -> Vec<&PathBuf> {
        match self {
            Self::Separate { memory, cpu, pids } => vec![memory, cpu, pids],
            Self::Unified(path) => vec![path],
        }
    }

    fn pids(&self) -> &Path {
        let (Self::Separate { pids: path, .. } | Self::Unified(path)) = self;
        path
    }

    pub(super) fn exists(&self) -> bool {
        self.paths().iter().all(|path| path.exists())
    }

    pub(super) fn make(&self) -> io::Result<()> {
        self.paths().into_iter().try_for_each(fs::create_dir_all)
    }

    /// Makes this group the parent of groups that have all three controllers.
    pub(super) fn make_parent(&self) -> io::Result<()> {
        self.make()?;
        if let Self::Unified(path) = self {
            for level in path.parent().into_iter().chain([path.as_path()]) {
                set(level, "cgroup.subtree_control", "+memory +cpu +pids")?;
            }
        }
        Ok(self.paths().into_iter().try_for_each(|path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK))?)
    }

    /// Removes the group, unless it has processes.
    pub(super) fn remove(&self) {
        self.paths().into_iter().for_each(|path| drop(fs::remove_dir(path)));
    }

    /// Limits the memory, and leaves no swap.
    pub(super) fn limit_memory(&self, bytes: i64) -> io::Result<()> {
        match self {
            Self::Separate { memory, .. } => {
                // The limit on memory and swap together may never be below the limit on memory.
                set_if_present(memory, "memory.memsw.limit_in_bytes", -1)?;
                set(memory, "memory.limit_in_bytes", bytes)?;
                set_if_present(memory, "memory.memsw.limit_in_bytes", bytes)
            }
            Self::Unified(path) => set(path, "memory.max", bytes).and(set_if_present(path, "memory.swap.max", 0)),
        }
    }

    /// Sets the limits that may change while a service runs.
    pub(super) fn limit(&self, Limits { cpu_shares, cpu_quota_micros, processes, .. }: Limits) -> io::Result<()> {
        match self {
            Self::Separate { cpu, .. } => {
                set(cpu, "cpu.shares", cpu_shares)?;
                set_if_present(cpu, "cpu.cfs_quota_us", cpu_quota_micros.unwrap_or(-1))?;
            }
            Self::Unified(path) => {
                let quota = cpu_quota_micros.map_or("max".into(), |quota| quota.to_string());
                set(path, "cpu.weight", 1 + (cpu_shares - 2) * 9999 / (MOST_SHARES - 2))?;
                set_if_present(path, "cpu.max", format!("{quota} {PERIOD_MICROS}"))?;
            }
        }
        set(self.pids(), "pids.max", processes)
    }

    /// The files to which a process with one thread writes 0 to enter the group. In version 1, moving a thread is much
    /// faster than moving a process, since the kernel need not stop all forks for it.
    pub(super) fn entrances(&self) -> Vec<PathBuf> {
        let file = if matches!(self, Self::Unified(_)) { "cgroup.procs" } else { "tasks" };
        self.paths().into_iter().map(|path| path.join(file)).collect()
    }

    pub(super) fn members(&self) -> Vec<i32> {
        let listed = fs::read_to_string(self.pids().join("cgroup.procs")).unwrap_or_default();
        listed.lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// Keeps the members from forking, so that killing them one by one comes to an end.
    pub(super) fn forbid_forks(&self) {
        let _ = unless_absent(set(self.pids(), "pids.max", 0));
    }

    /// Whether the limit has ever kept a member from making a process or a thread.
    pub(super) fn has_run_out_of_processes(&self) -> bool {
        has_counted(&self.pids().join("pids.events"), "max ")
    }

    /// Whether the kernel has killed a member for lack of memory.
    pub(super) fn has_run_out_of_memory(&self) -> bool {
        let path = match self {
            Self::Separate { memory, .. } => memory.join("memory.oom_control"),
            Self::Unified(path) => path.join("memory.events"),
        };
        has_counted(&path, "oom_kill ")
    }
}

fn has_counted(file: &Path, event: &str) -> bool {
    let counts = fs::read_to_string(file).unwrap_or_default();
    counts.lines().any(|line| line.strip_prefix(event).is_some_and(|count| count != "0"))
}

#[test]
fn version_2_gets_its_controllers_from_the_top_and_its_limits_in_its_own_units() {
    let top = tempfile::tempdir().unwrap();
    let mounts = Mounts { separate: Vec::new(), unified: Some(top.path().into()) };
    mounts.parent().unwrap().make_parent().unwrap();
    let group = mounts.parent().unwrap().child("n");
    group.make().unwrap();
    ["memory.swap.max", "cpu.max"].iter().for_each(|file| set(group.pids(), file, "").unwrap());
    group.limit_memory(1 << 30).unwrap();
    group.limit(Limits { memory_bytes: 0, cpu_shares: 2048, cpu_quota_micros: Some(250_000), processes: 99 }).unwrap();
    let read = |file: &str| fs::read_to_string(group.pids().join(file)).unwrap();
    let files = ["memory.max", "memory.swap.max", "cpu.weight", "cpu.max", "pids.max"];
    assert_eq!(files.map(read), ["1073741824", "0", "79", "250000 100000", "99"]);
    assert_eq!(["../cgroup.subtree_control", "../../cgroup.subtree_control"].map(read), ["+memory +cpu +pids"; 2]);
}
