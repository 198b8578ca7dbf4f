//! The kinds of cluster that a generated zone has.

use types::{ClusterType, Copies, Hooks, Run};
use zone::DisruptionPolicy;

pub(crate) struct ClusterKind {
    pub(crate) name: &'static str,
    pub(crate) cluster_type: ClusterType,
    pub(crate) disruption: DisruptionPolicy,
    pub(crate) run: Option<Run>,
    pub(crate) groups: u32,
    /// The node counts that the cluster's owner chooses from.
    pub(crate) sizes: [u32; 3],
}

#[derive(Clone, Copy, PartialEq)]
enum Hook {
    CaughtUp,
    Drain,
    Forget,
    Role,
}

pub(crate) fn kinds() -> [ClusterKind; 13] {
    use Copies::{All, Count};
    use Hook::{CaughtUp, Drain, Forget, Role};
    let allocated = |name, copies, sizes| ClusterKind {
        name,
        cluster_type: ClusterType::Content,
        disruption: DisruptionPolicy { copies: Some(copies), ..DisruptionPolicy::default() },
        run: None,
        groups: 1,
        sizes,
    };
    let reporting = |kind: ClusterKind| ClusterKind {
        disruption: DisruptionPolicy { reports_health: true, ..kind.disruption },
        ..kind
    };
    let voting =
        |kind: ClusterKind| ClusterKind { disruption: DisruptionPolicy { quorum: true, ..kind.disruption }, ..kind };
    let running = |hooks: &[Hook], kind: ClusterKind| ClusterKind { run: Some(run(hooks)), ..kind };
    [
        voting(allocated("locks", All, [3, 3, 5])),
        voting(running(&[CaughtUp, Forget], allocated("log", All, [3, 5, 5]))),
        running(&[CaughtUp, Role], allocated("primary", All, [2, 3, 3])),
        running(&[CaughtUp, Drain], allocated("ring", Count(2), [3, 3, 4])),
        running(&[], allocated("mirror", Count(2), [2, 2, 3])),
        reporting(allocated("store", Count(2), [2, 3, 4])),
        ClusterKind { groups: 2, ..reporting(allocated("search", Count(2), [4, 6, 4])) },
        running(&[Drain], allocated("shards", Count(1), [2, 2, 3])),
        running(&[], allocated("files", Count(1), [2, 2, 3])),
        running(&[], allocated("single", Count(1), [1, 1, 1])),
        running(&[], allocated("cache", Count(0), [1, 2, 2])),
        allocated("legacy", Count(1), [2, 2, 3]),
        ClusterKind { cluster_type: ClusterType::Container, ..reporting(allocated("web", Count(0), [2, 4, 6])) },
    ]
}

/// Nothing is executed, so a command only has to be there.
fn run(hooks: &[Hook]) -> Run {
    let command = Vec::from_iter("true".parse().ok());
    let hook = |hook| if hooks.contains(&hook) { command.clone() } else { Vec::new() };
    let hooks = Hooks {
        caught_up: hook(Hook::CaughtUp),
        drain: hook(Hook::Drain),
        forget: hook(Hook::Forget),
        role: hook(Hook::Role),
        ..Hooks::default()
    };
    Run { command, hooks, ..Run::default() }
}
