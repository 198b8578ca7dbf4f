//! The parameters that choose nodes, for lists and commands alike.

use rules::filter::Filter;
use types::{Invalid, State};

use crate::http::Params;

pub(super) const LISTING: &[&str] = &[
    "recursive",
    "state",
    "includeDeprovisioned",
    "type",
    "hostname",
    "parentHost",
    "flavor",
    "application",
    "clusterType",
    "clusterId",
    "osVersion",
    "enclave",
];

pub(super) fn filter(params: &Params) -> Result<Filter, Invalid> {
    let states = match params.get("state") {
        // Unlike the other lists, an empty one matches nothing.
        Some(_) => Some(params.set("state")?.unwrap_or_default()),
        None => params.is_true("includeDeprovisioned").then(|| State::ALL.iter().copied().collect()),
    };
    Ok(Filter {
        states,
        types: params.set("type")?,
        hostnames: params.names("hostname"),
        parents: params.names("parentHost"),
        flavors: params.names("flavor"),
        applications: params.set("application")?,
        cluster_types: params.set("clusterType")?,
        cluster_ids: params.names("clusterId"),
        os_version: params.get("osVersion").map(str::parse).transpose()?.and_then(types::Version::stated),
        enclave: params.is_true("enclave"),
        ..Filter::default()
    })
}
