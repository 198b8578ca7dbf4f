//! Deploying an application.
//!
//! *Prepare* decides which nodes each cluster will have, and reserves those that are not yet active. Prepare leaves
//! active nodes alone, and stores their changes in the application's record. *Activate* then applies all the changes at
//! once. A plain deployment runs both phases in one draft.
//!
//! Repeating either phase changes nothing but the time of the reservations.

mod activate;
mod advice;
mod bounds;
mod colocation;
mod cost_change;
mod data;
mod error;
mod goal;
pub(crate) mod pending;
mod prepare;
mod quota;
mod references;
mod relocation;
mod reserve;
mod routing;
mod selection;
mod target;
mod validation;

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{Agent, ApplicationId, BalancerId, ClusterId, Hostname, NodeType, Quantity, State};
use zone::{Application, Document, Draft, Member, Node, PeerTraffic, Prepared, Zone};

pub use self::advice::{Advice, Warning};
pub use self::cost_change::CostChange;
pub use self::error::{DeployError, Problem};
pub use self::goal::Move;
pub(crate) use self::goal::with_demands;
pub(crate) use self::relocation::reserve_target;
pub(crate) use self::reserve::claim_host;
pub use self::selection::quorum::QuorumWait;
pub(crate) use self::selection::quorum::quorum_obstacle;
pub(crate) use self::validation::check_cluster;
use crate::autoscaling;
use crate::balancing::deploying as balancers;
use crate::data::guard;
use crate::transitions::wipe;

/// The result of a rule of this module, which by default yields the application's nodes.
pub type DeployResult<T = Deployment> = Result<T, DeployError>;

/// How much a deployment may change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// The deployment makes every change that the document needs, or fails and makes none.
    #[default]
    Converge,
    /// The deployment confirms the existing nodes, even if they are too few. No node is added or replaced, even if the
    /// zone's defaults have changed what the document means.
    Bootstrap,
}

/// The options that accompany a document in a deployment.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub mode: Mode,
    /// The clusters whose data the deployment may give up, by leaving them out, dropping groups or nodes, or setting
    /// `copies = 0`.
    pub give_up_data: BTreeSet<ClusterId>,
    /// Nodes that merely ought to move stay, whatever room there is.
    pub defers_moves: bool,
    pub moving: Option<Move>,
    /// The deployment fails if a size that autoscaling has chosen is not available. Without this option, that size is
    /// given up.
    pub requires_targets: bool,
}

impl From<Mode> for Options {
    fn from(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }
}

/// An application's nodes after a deployment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Deployment {
    pub progress: Progress,
    /// The nodes, sorted by cluster and index.
    pub members: Vec<Member>,
    pub warnings: Vec<Warning>,
    /// A sentence for each cluster that is new or changes its `copies`.
    pub notices: Vec<String>,
    pub cost_change: CostChange,
}

impl Deployment {
    fn new(progress: Progress, members: Vec<Member>) -> Self {
        Self { progress, members, warnings: Vec::new(), notices: Vec::new(), cost_change: CostChange::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    Reserved,
    /// The deployment could not be activated yet. Its reservations are renewed.
    Waiting(Awaited),
    Active,
    /// The application has never been active, and the deployment that waited for hosts was given up.
    Refused,
}

/// The hosts and load balancers that activation waits for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Awaited {
    pub hosts: Vec<Hostname>,
    pub balancers: Vec<BalancerId>,
}

/// Prepares and activates a deployment. If it must wait for hosts, the zone finishes it later without another request.
pub fn deploy(
    draft: &mut Draft,
    id: &ApplicationId,
    document: Arc<Document>,
    options: impl Into<Options>,
) -> DeployResult {
    let before = Zone::clone(draft);
    let is_changed = before.application(id).and_then(|it| it.document.as_ref()) != Some(&document);
    let deployment = converge(draft, id, document, options.into())?;
    if is_changed {
        relocation::check_room(draft, &before, id)?;
    }
    end_refusal(draft, id);
    Ok(deployment)
}

fn converge(draft: &mut Draft, id: &ApplicationId, document: Arc<Document>, mut options: Options) -> DeployResult {
    options.give_up_data.extend(pending::given_up(draft, id, &document));
    let Deployment { warnings, notices, cost_change, .. } = prepare(draft, id, document, options)?;
    let deployment = Deployment { warnings, notices, cost_change, ..activate_prepared(draft, id)? };
    if matches!(deployment.progress, Progress::Waiting(_)) {
        pending::wait(draft, id)?;
    }
    Ok(deployment)
}

fn end_refusal(draft: &mut Draft, id: &ApplicationId) {
    if draft.application(id).is_some_and(|application| application.refusal.is_some()) {
        let application = Application { refusal: None, ..draft.application_or_new(id) };
        draft.put_application(application);
    }
}

/// Chooses and reserves an application's nodes. The result replaces that of an earlier prepare, and nodes that only the
/// earlier one wanted stay reserved.
pub fn prepare(
    draft: &mut Draft,
    id: &ApplicationId,
    document: Arc<Document>,
    options: impl Into<Options>,
) -> DeployResult {
    note_attempt(draft, id);
    if owns_proxies(draft, id)? {
        return routing::prepare(draft, id, document);
    }
    let options = options.into();
    if !options.requires_targets && draft.application(id).is_some_and(|application| application.has_target()) {
        match draft.attempt(|draft| prepare::prepare(draft, id, document.clone(), &options)) {
            Err(error) => autoscaling::give_up_targets(draft, id, &error.to_string()),
            prepared => return prepared,
        }
    }
    prepare::prepare(draft, id, document, &options)
}

/// Deploys an application's accepted document again, so that changes to its nodes, such as failures, take effect.
///
/// While planned disruption is held, a redeployment only repairs. A deployment that the owner has prepared meanwhile is
/// kept, and can still be activated unless the redeployment changes a node.
pub fn redeploy(draft: &mut Draft, id: &ApplicationId) -> DeployResult {
    redeploy_with(draft, id, Options::default())
}

pub(crate) fn redeploy_to_targets(draft: &mut Draft, id: &ApplicationId) -> DeployResult {
    redeploy_with(draft, id, Options { requires_targets: true, ..Options::default() })
}

pub(crate) fn redeploy_with(draft: &mut Draft, id: &ApplicationId, options: Options) -> DeployResult {
    let before = Zone::clone(draft);
    let application = find(draft, id)?;
    let document = application.accepted_document().cloned().ok_or_else(|| DeployError::NotFound(id.clone()))?;
    let is_new = application.document.as_ref() != Some(&document);
    let defers_moves = !is_new && crate::orchestrator::hold(draft, draft.now()).is_some();
    let deployment = converge(draft, id, document, Options { defers_moves, ..options })?;
    let was_repair_refused = application.refusal.as_ref().is_some_and(|it| !it.is_of_new_document);
    if deployment.progress == Progress::Active && was_repair_refused {
        end_refusal(draft, id);
    }
    if let Some(prepared) = &application.prepared {
        let stale = prepared.stale || draft.has_changed_nodes_since(&before);
        put_prepared(draft, id, Prepared { stale, ..Prepared::clone(prepared) });
    }
    Ok(deployment)
}

/// Keeps a prepared deployment from being activated, since the nodes that it lists have changed.
pub(crate) fn outdate_prepared(draft: &mut Draft, id: &ApplicationId) {
    if let Some(prepared) = draft.application(id).and_then(|application| application.prepared.clone()) {
        put_prepared(draft, id, Prepared { stale: true, ..Arc::unwrap_or_clone(prepared) });
    }
}

fn put_prepared(draft: &mut Draft, id: &ApplicationId, prepared: Prepared) {
    let application = Application { prepared: Some(Arc::new(prepared)), ..draft.application_or_new(id) };
    draft.put_application(application);
}

pub(crate) fn note_attempt(draft: &mut Draft, id: &ApplicationId) {
    let now = draft.now();
    draft.memory_mut().deployed.insert(id.clone(), now);
}

/// Activates what was prepared. With nothing prepared, an application stays as it is.
pub fn activate(draft: &mut Draft, id: &ApplicationId) -> DeployResult {
    let is_prepared = find(draft, id)?.prepared.is_some();
    let deployment = activate_prepared(draft, id)?;
    if is_prepared && deployment.progress == Progress::Active {
        end_refusal(draft, id);
    }
    Ok(deployment)
}

fn activate_prepared(draft: &mut Draft, id: &ApplicationId) -> DeployResult {
    let is_routing = owns_proxies(draft, id)?;
    let application = find(draft, id)?;
    if draft.memory().to_redeploy.contains(id) {
        draft.memory_mut().to_redeploy.remove(id);
    }
    match &application.prepared {
        Some(prepared) if prepared.stale => Err(DeployError::Stale(id.clone())),
        None => Ok(current(draft, id)),
        Some(prepared) if is_routing => Ok(routing::activate(draft, &application, &prepared.document)),
        Some(prepared) => activate::activate(draft, &application, prepared),
    }
}

/// Returns an application's present nodes: those of a deployment that waits for hosts, or else the active ones, or else
/// the prepared ones.
pub fn current(zone: &Zone, id: &ApplicationId) -> Deployment {
    match zone.application(id).map(Arc::as_ref) {
        Some(Application { pending: Some(pending), .. }) => {
            let reserved = zone.nodes_of(id).filter(|node| !node.is_active() && pending.plan.lists(node));
            let lacking = balancers::unready(zone, id, &pending.plan.document);
            let balancers = lacking.into_iter().map(|(id, _)| id).collect();
            let awaited = Awaited { hosts: activate::awaited_hosts(zone, reserved), balancers };
            Deployment::new(Progress::Waiting(awaited), pending.plan.members.clone())
        }
        Some(Application { document: None, prepared: Some(prepared), .. }) => {
            Deployment::new(Progress::Reserved, prepared.members.clone())
        }
        Some(Application { document: None, .. }) => Deployment::new(Progress::Refused, Vec::new()),
        _ => Deployment::new(Progress::Active, members(zone, id, &[State::Active])),
    }
}

/// Removes an application and gives up its data: all its nodes are to be wiped, whatever their state. Each managed
/// cluster that holds data must be named. Removing an application that is not there succeeds.
pub fn remove(draft: &mut Draft, id: &ApplicationId, give_up_data: &BTreeSet<ClusterId>) -> DeployResult<()> {
    owns_proxies(draft, id)?;
    let is_unknown = |cluster: &&ClusterId| draft.nodes_of_cluster(id, cluster).next().is_none();
    if let Some(cluster) = give_up_data.iter().find(is_unknown).filter(|_| draft.application(id).is_some()) {
        return Err(DeployError::NoSuchCluster(id.clone(), cluster.clone()));
    }
    data::check_goals(draft, id, &[], give_up_data)?;
    if draft.control().suspended.contains(id) {
        draft.control_mut().suspended.remove(id);
    }
    for mut node in draft.nodes_of(id).map(|node| Node::clone(node)).collect::<Vec<_>>() {
        let permit = guard::node(draft, &node, draft.now()).unwrap_or_else(|_| guard::consent_of_owner());
        let lease_until = node.is_active().then(|| crate::leases::runs_out(draft, &node, draft.now())).flatten();
        wipe(&mut node, permit, Agent::System, draft.now());
        if let Some(allocation) = &mut node.allocation {
            allocation.lost_voter = false;
            allocation.lease_until = allocation.lease_until.max(lease_until);
        }
        draft.put(node);
    }
    balancers::remove(draft, id);
    draft.delete_application(id);
    Ok(())
}

/// A change to the figures that say how an application's other zones affect its load in this zone.
#[derive(Debug, Clone, Default)]
pub struct TrafficPatch {
    pub current_read_share: Option<Quantity>,
    pub max_read_share: Option<Quantity>,
    /// The traffic of each cluster. Clusters that the application does not have are ignored.
    pub clusters: Vec<(ClusterId, PeerTraffic)>,
}

pub fn patch_traffic(draft: &mut Draft, id: &ApplicationId, patch: &TrafficPatch) -> DeployResult<()> {
    let mut application = Arc::unwrap_or_clone(find(draft, id)?);
    if patch.current_read_share.max(patch.max_read_share) > Some(Quantity::whole(1)) {
        return Err(DeployError::ReadShare);
    }
    application.current_read_share = patch.current_read_share.unwrap_or(application.current_read_share);
    application.max_read_share = patch.max_read_share.unwrap_or(application.max_read_share);
    for (cluster, traffic) in &patch.clusters {
        if application.latest_document().is_some_and(|document| document.clusters.contains_key(cluster)) {
            application.clusters.entry(cluster.clone()).or_default().peer_traffic = Some(*traffic);
        }
    }
    draft.put_application(application);
    Ok(())
}

fn find(zone: &Zone, id: &ApplicationId) -> DeployResult<Arc<Application>> {
    zone.application(id).cloned().ok_or_else(|| DeployError::NotFound(id.clone()))
}

/// Whether this is the routing application. No other infrastructure application can be deployed from outside.
fn owns_proxies(zone: &Zone, id: &ApplicationId) -> DeployResult<bool> {
    let settings = zone.settings();
    if crate::infrastructure::application_of(settings, NodeType::Proxy).as_ref() == Some(id) {
        return Ok(true);
    }
    // Hosts can also belong to another tenant for a moment, after the setting has been changed.
    let owns_hosts = zone.nodes_of(id).next().is_some_and(|node| node.is_host());
    if id.belongs_to(&settings.infrastructure_tenant) || owns_hosts {
        return Err(DeployError::Infrastructure(id.clone()));
    }
    Ok(false)
}

/// The nodes of an application that are in the given states, as members.
fn members(zone: &Zone, id: &ApplicationId, states: &[State]) -> Vec<Member> {
    let member = |node: &Arc<Node>| {
        let allocation = node.allocation.as_ref()?;
        Some(Member {
            hostname: node.hostname.clone(),
            id: node.id.clone(),
            cluster: allocation.cluster.clone(),
            group: allocation.group,
            index: allocation.index,
            retired: allocation.retired,
            awaits_relocation: allocation.awaits_relocation,
            resources: node.resources.clone(),
        })
    };
    zone.nodes_of(id).filter(|node| states.contains(&node.state)).filter_map(member).collect()
}

/// Pairs each of an application's nodes with the member that it is to become. Nodes and members are both sorted by
/// cluster and index, so one pass is enough.
fn with_members<'a>(
    zone: &'a Zone,
    id: &ApplicationId,
    members: &'a [Member],
) -> impl Iterator<Item = (&'a Arc<Node>, Option<&'a Member>)> + use<'a> {
    let mut members = members.iter().peekable();
    zone.nodes_of(id).map(move |node| {
        let is_same_node = |member: &&Member| member.hostname == node.hostname && member.id == node.id;
        let key = node.allocation.as_ref().map(|allocation| (&allocation.cluster.id, allocation.index));
        while members.next_if(|it| !is_same_node(it) && Some((&it.cluster.id, it.index)) < key).is_some() {}
        (node, members.next_if(is_same_node))
    })
}
