//! How clients reach a cluster.

words!(
    /// What makes a zone's load balancers.
    BalancerService, "load balancer service", {
    /// A routing layer that exists already, and is told nothing.
    Shared = "shared",
    Simulated = "simulated",
    Haproxy = "haproxy",
    Aws = "aws",
});

words!(
    BalancerState, "load balancer state", {
    /// The load balancer was made for a deployment that is not yet activated.
    Reserved = "reserved",
    Active = "active",
    /// The load balancer's cluster is gone, and can still come back to the same address.
    Inactive = "inactive",
    /// The load balancer is being deleted, which nothing can stop.
    Removable = "removable",
});

words!(
    /// The addresses at which load balancers reach nodes.
    Protocol, "protocol", {
    Ipv4 = "ipv4",
    Ipv6 = "ipv6",
    Dualstack = "dualstack",
});

words!(
    AuthMethod, "auth method", {
    Mtls = "mtls",
    Token = "token",
    None = "none",
});

words!(
    UrnType, "type of URN", {
    AwsPrivateLink = "aws-private-link",
    GcpServiceConnect = "gcp-service-connect",
});

words!(
    /// The statuses of an endpoint, worst first.
    EndpointStatus, "endpoint status", {
    EndpointsUnavailable = "endpointsUnavailable",
    ContainersUnhealthy = "containersUnhealthy",
    Available = "available",
});
