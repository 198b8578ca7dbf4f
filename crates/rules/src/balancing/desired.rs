//! The load balancers that a document asks for.

use types::balancer::Exposure;
use types::{ApplicationId, BalancerId, CloudAccount, ClusterId, ClusterType, Endpoint, PortChoice, Range, Slug};
use zone::{Backing, Balancer, ClusterRequest, Document, Zone};

pub(super) struct DesiredBalancer {
    pub(super) id: BalancerId,
    pub(super) backing: Backing,
    /// The port to listen on. With `None`, any of the service's ports will do.
    pub(super) port: Option<u16>,
    pub(super) exposure: Exposure,
    pub(super) account: Option<CloudAccount>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EndpointProblem {
    #[error("its endpoint names the port '{0}', which run.ports does not have")]
    UnknownPort(Slug),
    #[error("its endpoint must say which of its ports it serves; add port")]
    NoPort,
    #[error("only nodes that report have a role; add reports_health = true, or leave the endpoint's role out")]
    RoleWithoutReports,
    #[error("allowed_urns are for a private endpoint; add private = true")]
    UrnsWithoutPrivate,
    #[error(
        "this zone's load balancers are all public and in its own account; leave out public, private and cloud_account"
    )]
    NotDedicated,
    #[error("this zone's load balancers listen on the ports {0}; choose one of those, or leave listen out")]
    PortOutside(Range<u32>),
    #[error(
        "the port {0} is that of the load balancer {1}; choose another or leave listen out, or if its cluster is renamed, keep it with endpoint.name"
    )]
    PortTaken(u16, BalancerId),
    #[error("all of the ports {0} have a load balancer; have the zone's operator add to load_balancers.ports")]
    NoPortLeft(Range<u32>),
    #[error("its endpoint would have the same name as that of {0}, since names leave out 'default'; set endpoint.name")]
    SameName(BalancerId),
    #[error("two of the application's endpoints are named '{0}'; rename one")]
    Twice(ClusterId),
}

/// The load balancers that a document asks for, by cluster. A zone without a load balancer service has none.
pub(super) fn desired_balancers<'a>(
    zone: &'a Zone,
    owner: &'a ApplicationId,
    document: &'a Document,
) -> impl Iterator<Item = (&'a ClusterId, Result<DesiredBalancer, EndpointProblem>)> {
    let settings = &zone.settings().balancing;
    let clusters = document.requests().filter(|_| settings.service.is_some());
    clusters.flat_map(move |(cluster, request)| {
        let serves_clients = matches!(request.cluster_type, ClusterType::Container | ClusterType::Combined);
        let has_own =
            request.endpoint.is_some() || settings.for_containers && serves_clients && request.endpoints.is_empty();
        let named = request.endpoints.iter().map(|(name, endpoint)| (name, Some(endpoint)));
        let all = has_own.then_some((cluster, request.endpoint.as_ref())).into_iter().chain(named);
        all.map(move |endpoint| (cluster, DesiredBalancer::new(zone, owner, document, (cluster, request), endpoint)))
    })
}

/// The valid load balancers of a document that has been accepted. The zone's settings may have ruled some out since
/// then.
pub(super) fn valid_balancers<'a>(
    zone: &'a Zone,
    owner: &'a ApplicationId,
    document: &'a Document,
) -> impl Iterator<Item = DesiredBalancer> {
    desired_balancers(zone, owner, document).filter_map(|(_, desired)| desired.ok())
}

impl DesiredBalancer {
    fn new(
        zone: &Zone,
        owner: &ApplicationId,
        document: &Document,
        (cluster, request): (&ClusterId, &ClusterRequest),
        (default_name, endpoint): (&ClusterId, Option<&Endpoint>),
    ) -> Result<Self, EndpointProblem> {
        let settings = &zone.settings().balancing;
        let cloud = &zone.settings().cloud;
        let Endpoint { port, listen, name, role, public, private, auth_methods, allowed_urns } =
            endpoint.cloned().unwrap_or_default();
        let declared = request.run.iter().flat_map(|run| &run.ports);
        let served = match (port, Vec::from_iter(declared.map(|(name, port)| (name, port.number))).as_slice()) {
            (Some(PortChoice::Number(number)), _) => number.get(),
            (Some(PortChoice::Name(name)), ports) => {
                ports.iter().find(|(other, _)| **other == name).ok_or(EndpointProblem::UnknownPort(name))?.1
            }
            (None, [(_, only)]) => *only,
            (None, [_, _, ..]) if endpoint.is_some() => return Err(EndpointProblem::NoPort),
            (None, _) => settings.port,
        };
        let exposure = Exposure {
            public: public.unwrap_or(settings.public),
            private: private.unwrap_or(false),
            auth_methods: auth_methods.unwrap_or(Exposure::default().auth_methods),
            allowed_urns: allowed_urns.unwrap_or_default(),
        };
        let account = document.account.clone().or_else(|| cloud.account.clone());
        let listen = listen.map(u16::from);
        if role.is_some() && !request.is_managed() {
            return Err(EndpointProblem::RoleWithoutReports);
        }
        if !exposure.allowed_urns.is_empty() && !exposure.private {
            return Err(EndpointProblem::UrnsWithoutPrivate);
        }
        if !settings.is_dedicated() && (!exposure.public || exposure.private || cloud.is_enclave(account.as_ref())) {
            return Err(EndpointProblem::NotDedicated);
        }
        if let Some(ports) = settings.ports.filter(|ports| listen.is_some_and(|port| !ports.contains(port.into()))) {
            return Err(EndpointProblem::PortOutside(ports));
        }
        Ok(Self {
            id: BalancerId { application: owner.clone(), name: name.unwrap_or_else(|| default_name.clone()) },
            backing: Backing { cluster: cluster.clone(), port: served, role },
            port: listen.or(settings.ports.is_none().then_some(served)),
            exposure,
            account,
        })
    }

    /// Describes how an existing load balancer differs from the desired one, if only a new one can remove the
    /// difference.
    pub(super) fn conflict_with(&self, zone: &Zone, balancer: &Balancer) -> Option<String> {
        let settings = zone.settings();
        let place = |account: &Option<CloudAccount>| match settings.cloud.enclave(account.as_ref()) {
            Some(account) => format!("in the account {account}"),
            None => "in the zone's account".into(),
        };
        let reach = |exposure: &Exposure| String::from(if exposure.public { "public" } else { "not public" });
        let present = u32::from(balancer.port);
        let port =
            settings.balancing.ports.map_or(present, |ports| self.port.map_or(ports.nearest(present), u32::from));
        let pairs = [
            (place(&balancer.account), place(&self.account)),
            (reach(&balancer.exposure), reach(&self.exposure)),
            (format!("on port {}", balancer.port), format!("on port {port}")),
        ];
        let (has, wanted) = pairs.into_iter().find(|(has, wanted)| has != wanted)?;
        Some(format!("is {has}, and is to be {wanted}"))
    }
}
