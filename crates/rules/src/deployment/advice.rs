//! What an owner should know about a deployment that succeeds.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use types::{
    ApplicationId, ClusterId, ClusterType, Environment, FailureDomain, Hostname, Quantity, RetireCause, Spread,
    counted, listed,
};
use zone::{Member, Part, Site, Size, Zone};

use super::QuorumWait;
use super::goal::Goal;
use crate::data::AwaitsRelocation;
use crate::sizing::DumpDisk;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning {
    pub cluster: ClusterId,
    pub advice: Advice,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Advice {
    SingleNode,
    /// Nodes that hold data leave without being retired.
    GivesUpData {
        nodes: usize,
    },
    DiskShrinks {
        to_gb: Quantity,
    },
    /// Nodes ought to move, and only a copy of their folders could take their data along.
    AwaitsRelocation {
        nodes: usize,
        cause: RetireCause,
    },
    NoHealthCheck,
    Balancer(crate::balancing::deploying::Notice),
    /// A quorum cluster is not yet what was asked for, and what its next step waits for, if that is known.
    StepByStep(Option<QuorumWait>),
    ScaledDown {
        environment: Environment,
        size: Box<Size>,
    },
    SmallDisk {
        advised_gb: Quantity,
    },
    /// A node ought to move, and there is no room for its replacement.
    RetirementWaits {
        node: Hostname,
        cause: RetireCause,
    },
    /// One failure domain has more than an even share.
    Lopsided {
        domain: FailureDomain,
        nodes: usize,
        of: usize,
    },
    SharedSwitches {
        nodes: usize,
        switches: usize,
    },
    /// A group that is to have one failure domain has several, or none that is known.
    GroupScattered {
        group: u32,
        domains: Vec<FailureDomain>,
    },
    GroupsShareDomain {
        domain: FailureDomain,
        groups: Vec<u32>,
    },
}

/// `sites` are those of the hosts of the nodes that count, each with the node's group.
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

/// What the members mean for the data that an application has now.
pub(super) fn on_data(zone: &Zone, id: &ApplicationId, members: &[Member]) -> Vec<Warning> {
    let (mut leaving, mut shrinking) = (BTreeMap::<_, usize>::new(), BTreeMap::new());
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
    let (settings, Goal { size, request, .. }) = (zone.settings(), goal);
    let (amounts, asked, environment) = (size.resources.amounts, &request.size, settings.environment);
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
    if let Some(dumps) = DumpDisk::of(settings, request.cluster_type).filter(|dumps| !dumps.is_enough(amounts)) {
        advice.push(Advice::SmallDisk { advised_gb: dumps.advised_for(amounts.memory_gb) });
    }
    advice
}

fn on_domains(zone: &Zone, sites: &[(u32, Part<Site>)]) -> Option<Advice> {
    let mut counts = BTreeMap::<&FailureDomain, usize>::new();
    for domain in sites.iter().filter_map(|(_, site)| site.failure_domain.as_ref()) {
        *counts.entry(domain).or_default() += 1;
    }
    let (domain, nodes) = counts.into_iter().max_by_key(|&(_, nodes)| nodes)?;
    let even_share = sites.len().div_ceil(zone.failure_domains().take(sites.len()).count().max(2));
    (nodes > even_share).then(|| Advice::Lopsided { domain: domain.clone(), nodes, of: sites.len() })
}

fn on_switches(sites: &[(u32, Part<Site>)]) -> Option<Advice> {
    let known: Vec<_> = sites.iter().filter_map(|(_, site)| site.switch.as_ref()).collect();
    let switches = BTreeSet::from_iter(&known).len();
    (switches < known.len()).then_some(Advice::SharedSwitches { nodes: known.len(), switches })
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
    let scattered = domains_of.into_iter().filter(|(_, domains)| domains.len() > 1 || domains.contains(&None));
    let shared = groups_in.into_iter().filter(|(_, groups)| groups.len() > 1);
    (scattered.map(|(group, domains)| Advice::GroupScattered {
        group,
        domains: domains.into_iter().flatten().cloned().collect(),
    }))
    .chain(
        shared.map(|(domain, groups)| Advice::GroupsShareDomain {
            domain: domain.clone(),
            groups: Vec::from_iter(groups),
        }),
    )
    .collect()
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cluster {}: ", self.cluster)?;
        match &self.advice {
            Advice::SingleNode => f.write_str("it has a single node, so it is down whenever that node or its host is"),
            Advice::GivesUpData { nodes } => {
                write!(f, "{} will be released without handing over any data", counted(*nodes, "node"))
            }
            Advice::DiskShrinks { to_gb } => write!(f, "its disks shrink to {to_gb} GB, which its data must fit"),
            Advice::AwaitsRelocation { nodes, cause } => {
                write!(f, "{} will stay in place for now: {}", counted(*nodes, "node"), AwaitsRelocation(*cause))
            }
            Advice::NoHealthCheck => {
                f.write_str("a release that runs and does not work would roll through it; add run.health")
            }
            Advice::Balancer(notice) => write!(f, "{notice}"),
            Advice::StepByStep(None) => f.write_str("its members change one at a time, and the zone will do the rest"),
            Advice::StepByStep(Some(wait)) => write!(f, "its next change waits, since {wait}"),
            Advice::ScaledDown { environment, size } => {
                write!(f, "in {environment} it is scaled down to {size}; set required = true to keep its size")
            }
            Advice::SmallDisk { advised_gb } => {
                write!(f, "its disk cannot hold a dump of its memory; {advised_gb} GB is advised")
            }
            Advice::RetirementWaits { node, cause } => {
                write!(
                    f,
                    "{node} should move, since {}, but stays until there is room, and no pause or closed window",
                    cause.explanation()
                )
            }
            Advice::Lopsided { domain, nodes, of } => {
                write!(f, "{nodes} of its {of} nodes are in failure domain {domain}")
            }
            Advice::SharedSwitches { nodes, switches: 1 } => write!(f, "{nodes} of its nodes are on one switch"),
            Advice::SharedSwitches { nodes, switches } => {
                write!(f, "{} are on only {switches} switches", counted(*nodes, "node"))
            }
            Advice::GroupScattered { group, domains } if domains.len() < 2 => {
                write!(f, "group {group} has nodes on hosts without a failure domain")
            }
            Advice::GroupScattered { group, domains } => {
                write!(f, "group {group} is split between failure domains {}", listed(domains))
            }
            Advice::GroupsShareDomain { domain, groups } => {
                write!(f, "groups {} share failure domain {domain}", listed(groups))
            }
        }
    }
}
