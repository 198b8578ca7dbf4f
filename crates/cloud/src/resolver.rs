//! Asking DNS. The hosts file is not read, since other machines do not have this one's, and nothing is cached.

use std::net::SocketAddr;

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RData;
use types::Hostname;
use types::balancer::Records;

pub struct Resolver(Result<TokioResolver, String>);

impl Resolver {
    /// Creates a resolver. With no servers it asks the system's, and if the system has none, every lookup says so.
    pub fn new(servers: &[SocketAddr]) -> Self {
        let server = |address: &SocketAddr| {
            let mut server = NameServerConfig::udp_and_tcp(address.ip());
            server.connections.iter_mut().for_each(|connection| connection.port = address.port());
            server
        };
        let named = ResolverConfig::from_parts(None, Vec::new(), servers.iter().map(server).collect());
        let builder = match servers {
            [] => TokioResolver::builder_tokio(),
            _ => Ok(TokioResolver::builder_with_config(named, TokioRuntimeProvider::default())),
        };
        let resolver = builder.and_then(|mut builder| {
            let options = builder.options_mut();
            options.use_hosts_file = ResolveHosts::Never;
            options.cache_size = 0;
            options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
            options.preserve_intermediates = true;
            builder.build()
        });
        Self(resolver.map_err(|error| format!("there is no DNS server to ask ({error}); set dns.servers")))
    }

    /// A name that DNS does not know has no records, which is no error.
    pub async fn look_up(&self, name: &Hostname) -> Result<Records, String> {
        let found = match self.0.as_ref()?.lookup_ip(format!("{name}.")).await {
            Err(error) if error.is_no_records_found() => return Ok(Records::default()),
            found => found.map_err(|error| format!("{name} cannot be looked up: {error}"))?,
        };
        let canonical = found.as_lookup().answers().iter().find_map(|record| match &record.data {
            RData::CNAME(alias) => alias.to_ascii().parse().ok(),
            _ => None,
        });
        Ok(Records { addresses: found.iter().collect(), canonical })
    }
}
