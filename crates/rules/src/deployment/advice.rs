//! What an owner should know about a deployment that succeeds.

use std::collections::{BTreeMap, BTreeSet};

use types::{
    ApplicationId, ClusterId, ClusterType, Environment, FailureDomain, Hostname, Quantity, RetireCause, Spread,
    counted, listed,
};
use zone::{Member, Part, Site, Size, Zone};

use super::QuorumWait;
use super::goal::Goal;
use crate::placement::count_each;
use crate::sizing::DumpDisk;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cluster {cluster}: {advice}")]
pub struct Warning {
    pub cluster: ClusterId,
    pub advice: Advice,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Advice {
    #[error("it has a single node, so it is down whenever that node or its host is")]
    SingleNode,
    /// Nodes that hold data leave without being retired.
    #[error("{} will be released without handing over any data", counted(*nodes, "node"))]
    GivesUpData { nodes: usize },
    #[error("its disks shrink to {to_gb} GB, which its data must fit")]
    DiskShrinks { to_gb: Quantity },
    #[error(
        "the zone will relocate {} with a short pause, as soon as a host has room, since {}",
        counted(*nodes, "node"), cause.explanation()
    )]
    AwaitsRelocation { nodes: usize, cause: RetireCause },
    #[error("a release that runs and does not work would roll through it; add run.health")]
    NoHealthCheck,
    #[error("{0}")]
    Balancer(crate::balancing::deploying::Notice),
    /// A quorum cluster is not yet what was asked for, and nothing is known to block its next change.
    #[error("its members change one at a time, and the zone will do the rest")]
    StepByStep,
    /// A quorum cluster is not yet what was asked for, and its next change is blocked.
    #[error("its next change waits, since {0}")]
    QuorumWaits(QuorumWait),
    #[error("in {environment} it is scaled down to {size}; set required = true to keep its size")]
    ScaledDown { environment: Environment, size: Box<Size> },
    #[error("its disk cannot hold a dump of its memory; {advised_gb} GB is advised")]
    SmallDisk { advised_gb: Quantity },
    /// A node ought to move, and there is no room for its replacement.
    #[error("{node} should move, since {}, but stays until there is room, and no pause or closed window", cause.explanation())]
    RetirementWaits { node: Hostname, cause: RetireCause },
    /// One failure domain has more than an even share of the nodes.
    #[error("{nodes} of its {of} nodes are in failure domain {domain}")]
    Skewed { domain: FailureDomain, nodes: usize, of: usize },
    #[error("{nodes} of its nodes are on one switch")]
    SingleSwitch { nodes: usize },
    #[error("{} are on only {switches} switches", counted(*nodes, "node"))]
    SharedSwitches { nodes: usize, switches: usize },
    #[error("group {group} has nodes on hosts without a failure domain")]
    GroupWithoutDomain { group: u32 },
    /// A group that is to have one failure domain has several.
    #[error("group {group} is split between failure domains {}", listed(domains))]
    GroupScattered { group: u32, domains: Vec<FailureDomain> },
    #[error("groups {} share failure domain {domain}", listed(groups))]
    GroupsShareDomain { domain: FailureDomain, groups: Vec<u32> },
}

/// Collects the advice on one cluster. `sites` has the group and the host's site of each node that is not retired.
pub(super) fn on(
    zone: &Zone,
    goal: &Goal,
    sites: &[(u32, Part<Site>)],
    waiting: Vec<(Hostname, RetireCause)>,
) -> Vec<Advice> {
    let mut advice = on_size(zone, goal);
    advice.extend(waiting.into_iter().map(|(node, cause)| Advice::RetirementWaits { node, cause }));
    match goal.request.spread {
        Spread::PerGroup => advice.extend(on_group_domains(sites)),
        Spread::Preferred => advice.extend(on_domains(zone, sites).or_else(|| on_switches(sites))),
        Spread::Required => {}
    }
    advice
}

/// Warns of what the new members mean for the data that an application has now.
pub(super) fn on_data(zone: &Zone, id: &ApplicationId, members: &[Member]) -> Vec<Warning> {
    let mut leaving = BTreeMap::<_, usize>::new();
    let mut shrinking = BTreeMap::new();
    for (node, member) in super::with_members(zone, id, members).filter(|(it, _)| it.is_serving() && !it.want_to_fail) {
        let Some(cluster) = node.cluster().filter(|cluster| cluster.holds_data()) else { continue };
        match member.map(|member| member.resources.amounts.disk_gb) {
            None => *leaving.entry(&cluster.id).or_default() += 1,
            Some(to_gb) if to_gb < node.resources.amounts.disk_gb => _ = shrinking.insert(&cluster.id, to_gb),
            Some(_) => {}
        }
    }
    (leaving.into_iter().map(|(cluster, nodes)| (cluster, Advice::GivesUpData { nodes })))
        .chain(shrinking.into_iter().map(|(cluster, to_gb)| (cluster, Advice::DiskShrinks { to_gb })))
        .map(|(cluster, advice)| Warning { cluster: cluster.clone(), advice })
        .collect()
}

fn on_size(zone: &Zone, goal: &Goal) -> Vec<Advice> {
    let Goal { size, request, .. } = goal;
    let environment = zone.settings().environment;
    let amounts = size.resources.amounts;
    let asked = &request.size;
    let mut advice = Vec::new();
    if size.nodes == 1 && environment == Environment::Prod && request.cluster_type != ClusterType::Admin {
        advice.push(Advice::SingleNode);
    }
    if size.nodes < asked.nodes.min() || amounts.vcpu < asked.least.vcpu || amounts.gpus < asked.least.gpus {
        advice.push(Advice::ScaledDown { environment, size: Box::new(size.clone()) });
    }
    if request.run.as_ref().is_some_and(|run| run.is_for_agents() && run.health.is_none()) {
        advice.push(Advice::NoHealthCheck);
    }
    if let Some(dumps) = DumpDisk::of(zone.settings(), request.cluster_type).filter(|dumps| !dumps.is_enough(amounts)) {
        advice.push(Advice::SmallDisk { advised_gb: dumps.advised_for(amounts.memory_gb) });
    }
    advice
}

fn on_domains(zone: &Zone, sites: &[(u32, Part<Site>)]) -> Option<Advice> {
    let counts = count_each(sites.iter().filter_map(|(_, site)| site.failure_domain.as_ref()));
    let (domain, nodes) = counts.into_iter().max_by_key(|&(_, nodes)| nodes)?;
    let even_share = sites.len().div_ceil(zone.failure_domains().take(sites.len()).count().max(2));
    (nodes > even_share).then(|| Advice::Skewed { domain: domain.clone(), nodes, of: sites.len() })
}

fn on_switches(sites: &[(u32, Part<Site>)]) -> Option<Advice> {
    let known: Vec<_> = sites.iter().filter_map(|(_, site)| site.switch.as_ref()).collect();
    match BTreeSet::from_iter(&known).len() {
        switches if switches == known.len() => None,
        1 => Some(Advice::SingleSwitch { nodes: known.len() }),
        switches => Some(Advice::SharedSwitches { nodes: known.len(), switches }),
    }
}

fn on_group_domains(sites: &[(u32, Part<Site>)]) -> Vec<Advice> {
    let mut domains_of = BTreeMap::<u32, BTreeSet<Option<&FailureDomain>>>::new();
    let mut groups_in = BTreeMap::<&FailureDomain, BTreeSet<u32>>::new();
    for &(group, ref site) in sites {
        domains_of.entry(group).or_default().insert(site.failure_domain.as_ref());
        if let Some(domain) = &site.failure_domain {
            groups_in.entry(domain).or_default().insert(group);
        }
    }
    let mut advice = Vec::new();
    for (group, domains) in domains_of {
        let known = Vec::from_iter(domains.iter().copied().flatten().cloned());
        if known.len() > 1 {
            advice.push(Advice::GroupScattered { group, domains: known });
        } else if domains.contains(&None) {
            advice.push(Advice::GroupWithoutDomain { group });
        }
    }
    for (domain, groups) in groups_in.into_iter().filter(|(_, groups)| groups.len() > 1) {
        advice.push(Advice::GroupsShareDomain { domain: domain.clone(), groups: Vec::from_iter(groups) });
    }
    advice
}
