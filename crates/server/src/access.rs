//! Who may call what. An admin may call everything, and any other role only what a route grants it.

use axum::extract::RawPathParams;
use types::{ApplicationId, ClusterId, ClusterType, Hostname, Run, Tenant};
use zone::{ClusterRequest, Document, Node, Role, Zone};

use crate::auth::Caller;
use crate::error::ApiError;
use crate::http::Params;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Grant {
    Readers,
    Enrollers,
    /// Any tenant. The handler limits the tenant to its own applications.
    Tenants,
    /// Any host. Where a route concerns particular nodes, the handler limits the host to its own.
    Hosts,
    /// The tenant of the application `{id}`, or of the application or node `{name}`.
    Owner,
    /// The tenant of all the applications in the parameter `application`.
    NamedOwner,
    /// The host `{hostname}`.
    Itself,
    /// The host that is `{hostname}`, or that the node `{hostname}` is on.
    Family,
    /// The host that is, or carries, every name in `{parent}` and in the parameters `hostname` and `parentHost`. There
    /// must be a name.
    NamedFamily,
}

pub(crate) const ADMINS: &[Grant] = &[];
pub(crate) const READERS: &[Grant] = &[Grant::Readers];

pub(crate) fn check(
    zone: &Zone,
    caller: &Caller,
    grants: &[Grant],
    segments: &RawPathParams,
    params: &Params,
) -> Result<(), ApiError> {
    let segment = |name: &str| segments.iter().find(|(key, _)| *key == name).map(|(_, value)| value);
    let is_granted = |grant: &Grant| match (grant, &caller.role) {
        (Grant::Readers, Role::Reader) | (Grant::Enrollers, Role::Enrol) => true,
        (Grant::Tenants, Role::Tenant(_)) | (Grant::Hosts, Role::Host(_)) => true,
        (Grant::Owner, Role::Tenant(tenant)) => match segment("name").and_then(|name| node(zone, name)) {
            Some(node) => caller.answers_for(node),
            None => segment("id").or(segment("name")).is_some_and(|id| is_of(tenant, id)),
        },
        (Grant::NamedOwner, Role::Tenant(tenant)) => some_and_all(params.words("application"), |id| is_of(tenant, id)),
        (Grant::Itself, Role::Host(own)) => segment("hostname").is_some_and(|name| name.parse().as_ref() == Ok(own)),
        (Grant::Family, Role::Host(own)) => segment("hostname").is_some_and(|name| is_family(zone, own, name)),
        (Grant::NamedFamily, Role::Host(own)) => {
            let names = segment("parent").into_iter().chain(params.words("hostname")).chain(params.words("parentHost"));
            some_and_all(names, |name| is_family(zone, own, name))
        }
        _ => false,
    };
    if caller.is_admin() || grants.iter().any(is_granted) { Ok(()) } else { Err(caller.refusal("do this")) }
}

fn node<'a>(zone: &'a Zone, name: &str) -> Option<&'a Node> {
    zone.node(&name.parse().ok()?).map(|node| &**node)
}

fn is_of(tenant: &Tenant, id: &str) -> bool {
    id.parse::<ApplicationId>().is_ok_and(|id| id.belongs_to(tenant))
}

fn is_family(zone: &Zone, host: &Hostname, name: &str) -> bool {
    node(zone, name).is_some_and(|node| node.hostname == *host || node.parent.as_ref() == Some(host))
}

fn some_and_all<'a>(names: impl Iterator<Item = &'a str>, test: impl Fn(&str) -> bool) -> bool {
    let mut names = names.peekable();
    names.peek().is_some() && names.all(test)
}

fn is_process(run: &Run) -> bool {
    run.is_for_agents() && run.image.is_none()
}

/// A plain process has full access to its host, an account is someone else's bill, and an admin cluster counts towards
/// no budget. Only an admin can ask for those.
pub(crate) fn check_document(
    zone: &Zone,
    caller: &Caller,
    id: &ApplicationId,
    document: &Document,
) -> Result<(), ApiError> {
    let process = document.clusters.iter().find(|(_, cluster)| cluster.run.as_ref().is_some_and(is_process));
    let present = zone.application(id).and_then(|application| application.latest_document());
    let is_unpaid = |&(name, cluster): &(&ClusterId, &ClusterRequest)| {
        let is_granted = |old: &ClusterRequest| old.cluster_type == cluster.cluster_type && old.size == cluster.size;
        cluster.cluster_type == ClusterType::Admin
            && !present.and_then(|it| it.clusters.get(name)).is_some_and(|old| is_granted(old))
    };
    let has_budget = zone.settings().quotas.of(&id.tenant()).budget_per_hour.is_some();
    match process {
        _ if caller.is_admin() => Ok(()),
        Some((cluster, _)) => {
            let path = ["clusters", cluster.as_str(), "run", "command"].map(String::from).into();
            Err(caller.refusal("run a plain process, only an image").at(path))
        }
        None if document.account.is_some()
            && document.account.as_ref() != present.and_then(|it| it.account.as_ref()) =>
        {
            Err(caller.refusal("choose a cloud account").at(vec!["cloud_account".into()]))
        }
        None => document.requests().filter(|_| has_budget).find(is_unpaid).map_or(Ok(()), |(cluster, _)| {
            let path = ["clusters", cluster.as_str(), "type"].map(String::from).into();
            Err(caller.refusal("add or resize an admin cluster, which its budget would not count").at(path))
        }),
    }
}

/// A secret can be put into a command, so whoever sets it can change what a plain process does.
pub(crate) fn check_secret(zone: &Zone, caller: &Caller, id: &ApplicationId) -> Result<(), ApiError> {
    match !caller.is_admin() && rules::secrets::runs_reached_by(zone, id).any(is_process) {
        true => Err(caller.refusal("set secrets that reach plain processes")),
        false => Ok(()),
    }
}
