//! Checking that an endpoint's name resolves to its load balancer.

use std::net::IpAddr;

use types::balancer::{Finding, Records};
use types::{EndpointStatus, Hostname, listed};

/// What DNS should say of the name that clients use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Expectation {
    pub name: Hostname,
    pub address: Option<IpAddr>,
    /// The name of which `name` is to be an alias. It is checked only where no address is expected.
    pub canonical: Option<Hostname>,
}

/// Returns the first way in which DNS differs from the expectation. `records` gives what DNS has for a name.
pub fn find_in_dns(expected: &Expectation, records: impl Fn(&Hostname) -> Result<Records, String>) -> Option<Finding> {
    let Expectation { name, address, canonical } = expected;
    let check = || {
        let found = records(name)?;
        let has = listed(&found.addresses);
        match (address, canonical) {
            _ if found.addresses.is_empty() => Err(format!("{name} has no A or AAAA record")),
            (Some(address), _) if !found.addresses.contains(address) => {
                Err(format!("{name} is {has}, and should be {address}"))
            }
            (None, Some(canonical)) if found.canonical.as_ref() != Some(canonical) => {
                let alias = found.canonical.map_or("nothing".into(), |other| other.to_string());
                Err(format!("{name} is an alias of {alias}, and should be one of {canonical}"))
            }
            (None, Some(canonical)) => match records(canonical)?.addresses {
                theirs if theirs == found.addresses => Ok(()),
                theirs => Err(format!("{name} is {has}, and {canonical}, which it should be, is {}", listed(theirs))),
            },
            _ => Ok(()),
        }
    };
    check().err().map(|message| Finding { status: EndpointStatus::EndpointsUnavailable, message })
}
