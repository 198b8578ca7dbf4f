//! The kinds of cluster that a generated zone has.

use types::{ClusterType, Copies, HealthCheck, Hooks, Run, Span};
use zone::DisruptionPolicy;

pub(crate) const HEALTH: &str = "health";
pub(crate) const CAUGHT_UP: &str = "caught_up";
pub(crate) const DRAIN: &str = "drain";
pub(crate) const FORGET: &str = "forget";
pub(crate) const JOIN: &str = "join";
pub(crate) const ROLE: &str = "role";

pub(crate) struct ClusterKind {
    pub(crate) name: &'static str,
    pub(crate) cluster_type: ClusterType,
    pub(crate) disruption: DisruptionPolicy,
    pub(crate) run: Option<Run>,
    pub(crate) groups: u32,
    /// The node counts that the cluster's owner chooses from.
    pub(crate) sizes: [u32; 3],
}

pub(crate) fn kinds() -> [ClusterKind; 15] {
    use Copies::{All, Count};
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
    let running = |hooks: &[&str], kind: ClusterKind| ClusterKind { run: Some(run(hooks)), ..kind };
    let leased = |kind: ClusterKind| ClusterKind {
        run: kind.run.map(|run| Run {
            lease: Some(Span::from_mins(9)),
            stop_timeout: Some(Span::from_mins(10)),
            ..run
        }),
        ..kind
    };
    [
        voting(allocated("locks", All, [3, 3, 5])),
        voting(running(&[CAUGHT_UP, JOIN, FORGET], allocated("log", All, [3, 5, 5]))),
        running(&[CAUGHT_UP, JOIN, ROLE], allocated("primary", All, [2, 3, 3])),
        leased(running(&[CAUGHT_UP, ROLE], allocated("leased", All, [2, 2, 3]))),
        ClusterKind { cluster_type: ClusterType::Container, ..running(&[], allocated("api", Count(0), [2, 2, 3])) },
        running(&[CAUGHT_UP, DRAIN], allocated("ring", Count(2), [3, 3, 4])),
        running(&[], allocated("mirror", Count(2), [2, 2, 3])),
        reporting(allocated("store", Count(2), [2, 3, 4])),
        ClusterKind { groups: 2, ..reporting(allocated("search", Count(2), [4, 6, 4])) },
        running(&[DRAIN], allocated("shards", Count(1), [2, 2, 3])),
        running(&[], allocated("files", Count(1), [2, 2, 3])),
        running(&[], allocated("single", Count(1), [1, 1, 1])),
        running(&[], allocated("cache", Count(0), [1, 2, 2])),
        allocated("legacy", Count(1), [2, 2, 3]),
        ClusterKind { cluster_type: ClusterType::Container, ..reporting(allocated("web", Count(0), [2, 4, 6])) },
    ]
}

/// A simulated service is asked for a hook by the hook's name. Checks are as far apart as the zone's heartbeats.
fn run(hooks: &[&str]) -> Run {
    let command = |name: &str| Vec::from_iter(name.parse().ok());
    let hook = |name| if hooks.contains(&name) { command(name) } else { Vec::new() };
    let hooks = Hooks {
        timeout: hooks.contains(&JOIN).then_some(Span::from_hours(1)),
        join: hook(JOIN),
        caught_up: hook(CAUGHT_UP),
        drain: hook(DRAIN),
        forget: hook(FORGET),
        role: hook(ROLE),
        ..Hooks::default()
    };
    let health = HealthCheck { command: command(HEALTH), interval: Some(Span::from_mins(1)), ..HealthCheck::default() };
    Run { command: command("serve"), health: Some(health), settle: Some(Span::from_secs(70)), hooks, ..Run::default() }
}
