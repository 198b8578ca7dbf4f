//! Validating a document as it was written, before the zone's policies change it.

use std::collections::BTreeSet;

use types::{ApplicationId, ClusterType, Copies, Market, Primary, Run, Span, Spread};
use zone::{ClusterRequest, Dimension, DisruptionPolicy, Document, Images, Settings, SizeRange, Zone};

use super::{DeployError, DeployResult, Problem};
use crate::placement::Exclusivity;
use crate::sizing::floor;

/// The limit is far above what any application has. A deployment holds up every other write, so its size must have a
/// bound.
const MOST_CLUSTERS: usize = 500;

/// Every member is told of all confirmers, and probes the primary twice a second.
const MOST_REPLICATED_NODES: u32 = 50;

pub(super) fn check(zone: &Zone, owner: &ApplicationId, document: &Document) -> DeployResult<()> {
    let settings = zone.settings();
    if document.clusters.is_empty() {
        return Err(DeployError::NoClusters);
    }
    if document.clusters.len() > MOST_CLUSTERS {
        return Err(DeployError::TooManyClusters { most: MOST_CLUSTERS });
    }
    let enclave = settings.cloud.enclave(document.account.as_ref());
    if let Some(account) = enclave.filter(|_| !settings.cloud.allow_enclave) {
        return Err(DeployError::NoEnclaves(account.clone()));
    }
    if document.account.is_none() && document.host_ttl.is_some_and(|time| time.secs() > 0) {
        return Err(DeployError::HostTtl);
    }
    document.clusters.iter().try_for_each(|(id, request)| {
        let present = zone.application(owner).and_then(|it| it.document.as_ref()?.clusters.get(id)).map(Box::as_ref);
        // A need that names no cluster has an error of its own.
        let has_clusters = |run: &&Run| {
            run.needs
                .values()
                .all(|it| it.application_for(owner) != owner || document.clusters.contains_key(&it.cluster))
        };
        let mut secrets = request.run.iter().filter(has_clusters).flat_map(|run| run.own_secrets(owner));
        let checked = match secrets.find(|name| zone.secret(owner, name).is_none()) {
            Some(name) => Err(Problem::UnknownSecret(owner.clone(), name)),
            None => check_cluster(zone, document, request)
                .and_then(|()| check_host_ports(zone, present, request))
                .and_then(|()| check_primary_stays(present, request)),
        };
        checked.map_err(|problem| DeployError::Invalid { cluster: id.clone(), problem })
    })
}

pub(crate) fn check_cluster(zone: &Zone, document: &Document, request: &ClusterRequest) -> Result<(), Problem> {
    let settings = zone.settings();
    check_counts(settings, &request.size)?;
    check_resources(settings, request, Exclusivity::of(zone, document, request))?;
    if request.cluster_type.is_content() && !request.stateful {
        return Err(Problem::StatelessContent);
    }
    if request.max_per_domain.is_some_and(|most| most == 0 || request.spread != Spread::Required) {
        return Err(Problem::DomainLimit);
    }
    if request.size.hardware.market != Market::OnDemand && request.holds_data() {
        return Err(Problem::Spot);
    }
    check_disruption_policy(request)?;
    check_primary(request)?;
    check_image(&settings.images, request)?;
    request.run.as_ref().map_or(Ok(()), |run| check_run(settings, &request.disruption, run))
}

/// Refuses the ports of the hosts' own services. An agent can tell the sockets of a service that it runs from the
/// host's own, but not those of any other service, whose firewall rules would close the host's port. A cluster keeps a
/// port that it has already, so that it can still be repaired.
fn check_host_ports(zone: &Zone, present: Option<&ClusterRequest>, request: &ClusterRequest) -> Result<(), Problem> {
    fn unwatched_ports(request: &ClusterRequest) -> impl Iterator<Item = u16> {
        request.run.iter().filter(|run| !run.is_for_agents()).flat_map(|run| run.ports.values()).map(|port| port.number)
    }
    let settings = zone.settings();
    let is_new = |port: &u16| !present.is_some_and(|present| unwatched_ports(present).any(|kept| kept == *port));
    let mut reserved = unwatched_ports(request).filter(|port| settings.ports.hosts.contains(port));
    match reserved.find(is_new) {
        Some(port) if !settings.require_addresses => Err(Problem::HostPort(port)),
        _ => Ok(()),
    }
}

fn check_primary(request: &ClusterRequest) -> Result<(), Problem> {
    let Some((run, table)) = request.run.as_ref().and_then(|run| Some((run, run.primary.as_ref()?))) else {
        return Ok(());
    };
    let nodes = request.size.nodes;
    let conflicts = [
        ("run.lease", run.lease.is_some()),
        ("a role hook", !run.hooks.role.is_empty()),
        ("quorum", request.disruption.quorum),
        ("groups", request.size.groups.max() > 1),
        ("other copies than \"all\"", request.disruption.copies.is_some_and(|copies| copies != Copies::All)),
        ("nodes that are not stateful", !request.stateful),
    ];
    if let Some((hook, _)) = table.hooks.by_name().into_iter().find(|(_, line)| line.is_empty()) {
        Err(Problem::PrimaryHook(hook))
    } else if let Some((key, _)) = conflicts.into_iter().find(|&(_, is_set)| is_set) {
        Err(Problem::PrimaryConflict(key))
    } else if table.synchronous.is_some_and(|synchronous| synchronous >= nodes.min()) {
        Err(Problem::Synchronous { most: nodes.min().saturating_sub(1) })
    } else if nodes.max() > MOST_REPLICATED_NODES {
        Err(Problem::TooManyReplicas { most: MOST_REPLICATED_NODES })
    } else if !(Primary::SOONEST_FAILOVER..=Primary::LATEST_FAILOVER).contains(&table.failover_after()) {
        Err(Problem::FailoverAfter)
    } else {
        Ok(())
    }
}

/// While the table came or went, the service and the zone would each choose a primary.
fn check_primary_stays(present: Option<&ClusterRequest>, request: &ClusterRequest) -> Result<(), Problem> {
    let has_table = |request: &ClusterRequest| request.run.as_ref().is_some_and(|run| run.primary.is_some());
    if present.is_some_and(|present| has_table(present) != has_table(request)) {
        Err(Problem::PrimaryChange)
    } else {
        Ok(())
    }
}

fn check_image(images: &Images, request: &ClusterRequest) -> Result<(), Problem> {
    match request.run.as_ref().and_then(|run| run.image.as_ref()) {
        _ if !images.is_strict => Ok(()),
        Some(image) if image.registry().is_none() => Err(Problem::ShortImage),
        _ if images.tenant_gpu.is_none() && !request.size.most.gpus.is_zero() => Err(Problem::NoGpuImage),
        _ => Ok(()),
    }
}

fn check_run(settings: &Settings, disruption: &DisruptionPolicy, run: &Run) -> Result<(), Problem> {
    let mut taken = BTreeSet::from([0]);
    let replace_after = disruption.replace_after.unwrap_or(settings.timing.grace);
    let is_finite = |time: Span| time.secs() > 0 && time != Span::NEVER;
    let (ports, needs, grants) = (run.ports.clone(), run.needs.clone(), run.grants.clone());
    let only_for_agents = Run { image: run.image.clone(), ports, needs, grants, ..Run::default() } != *run;
    let restart_after = run.health.as_ref().and_then(|health| health.restart_after);
    let interval = run.health.as_ref().and_then(|health| health.interval);
    let for_images =
        [("login", run.login.is_some()), ("data_path", run.data_path.is_some()), ("shm_gb", run.shm_gb.is_some())];
    if let Some((name, _)) = run.ports.iter().find(|(_, port)| !taken.insert(port.number)) {
        Err(Problem::Port(name.clone()))
    } else if let Some(name) = run.named_ports().find(|name| !run.ports.contains_key(name)) {
        Err(Problem::UnknownPort(name.clone()))
    } else if let Some((key, _)) = for_images.into_iter().find(|&(_, is_set)| is_set && run.image.is_none()) {
        Err(Problem::NeedsImage(key))
    } else if run.health.as_ref().is_some_and(|health| health.probes().count() != 1) {
        Err(Problem::Probes)
    } else if restart_after.is_some_and(|time| time != Span::NEVER && (time.secs() == 0 || time >= replace_after)) {
        Err(Problem::RestartAfter { replace_after })
    } else if interval.is_some_and(|time| time.secs() == 0 || time >= replace_after) {
        Err(Problem::CheckInterval { replace_after })
    } else if run.settle == Some(Span::NEVER) {
        Err(Problem::Timeout)
    } else if run.ulimits.values().any(|&limit| limit < -1) {
        Err(Problem::Ulimit)
    } else if only_for_agents && !run.is_for_agents() {
        Err(Problem::NothingToRun)
    } else if !run.hooks.forget.is_empty() && !disruption.quorum {
        Err(Problem::ForgetWithoutQuorum)
    } else if !run
        .stop_timeout
        .into_iter()
        .chain(run.hooks.timeout)
        .chain(run.health.as_ref().and_then(|it| it.timeout))
        .all(is_finite)
    {
        Err(Problem::Timeout)
    } else if run.lease.is_some_and(|lease| lease < settings.timing.silence || lease >= replace_after) {
        Err(Problem::Lease { least: settings.timing.silence, replace_after })
    } else {
        Ok(())
    }
}

fn check_disruption_policy(request: &ClusterRequest) -> Result<(), Problem> {
    let disruption = &request.disruption;
    if disruption.quorum && (request.size.groups.max() > 1 || disruption.max_down.is_some_and(|most| most > 1)) {
        Err(Problem::QuorumShape)
    } else if disruption.max_down == Some(0) {
        Err(Problem::MaxDown)
    } else if disruption.quorum && disruption.copies == Some(Copies::NONE) {
        Err(Problem::QuorumWithoutCopies)
    } else if !request.holds_data() && disruption.copies > Some(Copies::NONE) {
        Err(Problem::StatelessCopies)
    } else if !request.is_managed() && disruption.replace_after.or(disruption.drain_timeout).is_some() {
        Err(Problem::NeedsReports)
    } else {
        Ok(())
    }
}

fn check_counts(settings: &Settings, size: &SizeRange) -> Result<(), Problem> {
    let most = settings.limits.most_cluster_nodes;
    if size.nodes.min() == 0 {
        return Err(Problem::NoNodes);
    }
    if size.nodes.max() > most {
        return Err(Problem::TooManyNodes { nodes: size.nodes.max(), most });
    }
    match [size.min(), size.max()].into_iter().find(|end| !end.nodes.is_multiple_of(end.groups)) {
        Some(end) => Err(Problem::UnevenGroups { nodes: end.nodes, groups: end.groups }),
        None => Ok(()),
    }
}

fn check_resources(settings: &Settings, request: &ClusterRequest, exclusivity: Exclusivity) -> Result<(), Problem> {
    let SizeRange { least, most, hardware, .. } = &request.size;
    if least.gpus.is_zero() && (hardware.gpu_type.is_some() || !hardware.gpu_memory_gb.is_zero()) {
        return Err(Problem::GpuWithoutCount);
    }
    let may_have_gpus = !settings.limits.gpus_for_containers_only || request.cluster_type == ClusterType::Container;
    if !least.gpus.is_zero() && !may_have_gpus {
        return Err(Problem::GpusForContainersOnly);
    }
    let floor = floor(settings, request, exclusivity).advertised;
    for (amounts, dimension) in [least, most].into_iter().flat_map(|it| Dimension::ALL.map(|dimension| (it, dimension)))
    {
        let least = floor.get(dimension);
        if let Some(asked) = amounts.get(dimension).stated().filter(|&asked| asked < least) {
            return Err(Problem::BelowLimit { dimension, asked, least });
        }
    }
    Ok(())
}
