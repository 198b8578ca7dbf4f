//! Adding the hosts of a table, and updating those that the zone knows. Entering the same table twice changes nothing.

use std::collections::BTreeSet;
use std::net::IpAddr;

use types::{Agent, EventKind, FailureDomain, FlavorName, Hostname, NodeType, Quantity, State, StatedHardware, Switch};
use zone::{Draft, Labels, Node, Pool, Resources, Settings};

use super::{EntryError, EntryProblem};
use crate::lifecycle;
use crate::lifecycle::{NodeError, check_size, flavor_resources, set};

/// What a table says of one host. A field that is `None` stays as it is, and `Some(None)` clears the field.
#[derive(Debug, Clone, Default)]
pub struct StatedHost {
    pub flavor: Option<FlavorName>,
    pub vcpu: Option<Quantity>,
    pub memory_gb: Option<Quantity>,
    pub disk_gb: Option<Quantity>,
    pub bandwidth_gbps: Option<Quantity>,
    pub gpu_count: Option<u32>,
    pub hardware: StatedHardware,
    pub addresses: Option<Vec<IpAddr>>,
    pub pool: Option<Vec<IpAddr>>,
    pub model: Option<Option<String>>,
    pub switch: Option<Option<Switch>>,
    pub failure_domain: Option<Option<FailureDomain>>,
    pub labels: Option<Labels>,
}

/// Adds or updates hosts. With `ready`, new hosts are put in service, but a failed or parked host stays as it is.
pub fn enter_hosts(
    draft: &mut Draft,
    entries: &[(Hostname, StatedHost)],
    ready: bool,
    agent: Agent,
) -> Result<(), EntryError> {
    let mut seen = BTreeSet::new();
    for (position, (hostname, facts)) in entries.iter().enumerate() {
        if !seen.insert(hostname) {
            return Err(EntryProblem::from(NodeError::ListedTwice(hostname.clone())).at(position));
        }
        facts.enter(draft, hostname, ready, agent).map_err(|problem| problem.at(position))?;
    }
    Ok(())
}

impl StatedHost {
    fn enter(&self, draft: &mut Draft, hostname: &Hostname, ready: bool, agent: Agent) -> Result<(), EntryProblem> {
        match draft.node(hostname).filter(|known| known.state != State::Deprovisioned).cloned() {
            Some(known) if known.node_type != NodeType::Host => return Err(EntryProblem::OtherType(known)),
            Some(known) => self.update(draft, &known, agent)?,
            None => {
                let mut host = Node::new(hostname.clone(), NodeType::Host, Resources::of_usual_host());
                self.apply(&mut host, draft.settings())?;
                lifecycle::add(draft, vec![host], agent)?;
            }
        }
        if ready && draft.node(hostname).is_some_and(|host| host.state == State::Provisioned) {
            lifecycle::ready(draft, hostname, agent, "Added as ready")?;
        }
        Ok(())
    }

    fn update(&self, draft: &mut Draft, known: &Node, agent: Agent) -> Result<(), EntryProblem> {
        let mut host = known.clone();
        self.apply(&mut host, draft.settings())?;
        if (&host.flavor, &host.site.failure_domain) != (&known.flavor, &known.site.failure_domain) {
            lifecycle::check_not_on_order(known)?;
        }
        for child in draft.children_of(&host.hostname) {
            let is_pooled = |pool: &Pool| child.addresses.iter().any(|address| pool.addresses.contains(address));
            let hardware = |host: &Node| host.resources.hardware.unlike(&child.resources.hardware);
            let what = (hardware(&host).filter(|_| hardware(known).is_none()))
                .or((is_pooled(&known.site.pool) && !is_pooled(&host.site.pool)).then_some("pool"));
            if let Some(what) = what {
                return Err(EntryProblem::InUse { host: host.hostname, what, child: child.hostname.clone() });
            }
        }
        if host.resources != known.resources {
            host.history.record(EventKind::Resized, agent, draft.now());
            EntryProblem::check_room(draft, &host)?;
        }
        if (&host.addresses, &host.site.pool) != (&known.addresses, &known.site.pool) {
            draft.check_new_addresses(&host).map_err(NodeError::from)?;
        }
        if (&host.site.labels, &host.site.failure_domain) != (&known.site.labels, &known.site.failure_domain) {
            lifecycle::queue_redeployment(draft, &host);
        }
        Ok(lifecycle::save(draft, host)?)
    }

    fn apply(&self, host: &mut Node, settings: &Settings) -> Result<(), EntryProblem> {
        let before = host.resources.clone();
        if let Some(flavor) = &self.flavor {
            host.resources = flavor_resources(settings, flavor)?;
        }
        host.resources.amounts.disk_gb = self.disk_gb.unwrap_or(host.resources.amounts.disk_gb);
        let resources = settings.with_gpu_type(self.applied_to(&host.resources));
        host.flavor = match (&self.flavor, resources == host.resources) {
            (Some(flavor), false) => {
                return Err(NodeError::FixedByFlavor { flavor: flavor.clone(), what: "the host's resources" }.into());
            }
            (Some(flavor), true) => Some(flavor.clone()),
            (None, unchanged) => host.flavor.take().filter(|_| unchanged),
        };
        let amounts = resources.amounts;
        if [amounts.vcpu, amounts.memory_gb, amounts.disk_gb].contains(&Quantity::ZERO) {
            return Err(EntryProblem::NoSize(host.hostname.clone()));
        }
        if resources != before {
            check_size(&resources).map_err(|error| EntryProblem::AbsurdSize(host.hostname.clone(), error))?;
        }
        host.resources = resources;

        set(&mut host.addresses, &self.addresses.as_deref().map(Into::into));
        set(&mut host.site.pool.addresses, &self.pool);
        set(&mut host.site.model, &self.model);
        set(&mut host.site.switch, &self.switch);
        set(&mut host.site.failure_domain, &self.failure_domain);
        set(&mut host.site.labels, &self.labels);
        Ok(())
    }

    fn applied_to(&self, resources: &Resources) -> Resources {
        let Resources { mut amounts, hardware } = resources.clone();
        amounts.vcpu = self.vcpu.unwrap_or(amounts.vcpu);
        amounts.memory_gb = self.memory_gb.unwrap_or(amounts.memory_gb);
        amounts.bandwidth_gbps = self.bandwidth_gbps.unwrap_or(amounts.bandwidth_gbps);
        amounts.gpus = self.gpu_count.map_or(amounts.gpus, Quantity::whole);
        Resources::new(amounts, self.hardware.clone().over(hardware))
    }
}
