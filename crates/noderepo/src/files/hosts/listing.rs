//! What `hosts --json` prints, as a list of hosts to enter.

use api::Omittable;
use api::zone_v1::{Host, HostEntry, HostKeys, Hosts};
use types::{NodeType, State, StatedHardware};

use super::status;
use crate::files::Source;
use crate::problem::Problem;

pub(super) struct Listing {
    pub(super) hosts: Vec<HostEntry>,
    pub(super) note: Option<String>,
}

impl Listing {
    pub(super) fn read(source: &Source) -> Result<Self, Problem> {
        let Hosts { hosts, .. } = source.json().map_err(|problem| match source.text.contains("\"hosts\"") {
            true => problem,
            false => source.problem("this JSON is not what `noderepo hosts --json` prints; export a CSV table instead"),
        })?;
        let mut kept = Vec::new();
        let mut left_out = Vec::new();
        for host in hosts {
            match absence(&host) {
                Some(cause) => left_out.push(format!("{} ({cause})", host.hostname)),
                None => kept.push(entry(host)),
            }
        }
        if kept.is_empty() {
            return Err(source.problem("it lists no tenant host that is active or provisioned; list some that are"));
        }
        Ok(Self { hosts: kept, note: status::note(&left_out).map(|note| format!("{}: {note}", source.name)) })
    }
}

/// Why a host must not be put in service for tenants. A provisioned host only waits for `--ready`.
fn absence(host: &Host) -> Option<String> {
    if host.host_type != NodeType::Host {
        Some(host.host_type.to_string())
    } else if ![State::Provisioned, State::Ready, State::Active].contains(&host.state) {
        Some(host.state.to_string())
    } else {
        host.leaving.then(|| "leaving".into())
    }
}

fn entry(
    Host { hostname, flavor, resources, addresses, pool, model, failure_domain, switch, labels, .. }: Host,
) -> HostEntry {
    let own = HostKeys {
        hostname,
        flavor,
        vcpu: Some(resources.vcpu),
        memory_gb: Some(resources.memory_gb),
        disk_gb: Some(resources.disk_gb),
        bandwidth_gbps: Some(resources.bandwidth_gbps),
        gpu_count: Some(resources.gpu_count),
        addresses: Some(addresses),
        pool,
        model: Omittable(model.map(Some)),
        switch: Omittable(Some(switch)),
        failure_domain: Omittable(Some(failure_domain)),
        labels: Some(labels),
    };
    HostEntry { own, shared: StatedHardware::of(resources.hardware, None) }
}
