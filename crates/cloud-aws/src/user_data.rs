//! What an instance runs at its first boot, and again on a new root volume.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cloud::aws::Setup;
use shlex::{QuoteError, try_join, try_quote};
use types::provider::Order;

/// The encoded user data, which is the same each time for one order, as a request with a client token must be.
pub(crate) fn encoded(setup: &Setup, order: &Order, has_own_disk: bool) -> Result<String, QuoteError> {
    let agent = &setup.agent;
    let arguments = ["--server", &agent.server, "--hostname", order.hostname.as_str()];
    let values = [
        ("host", order.hostname.as_str()),
        ("token", order.enrolment_token.as_deref().unwrap_or_default()),
        ("region", &setup.region),
        ("authority", agent.authority.as_deref().unwrap_or_default()),
        ("model", if has_own_disk { "Amazon EC2 NVMe Instance Storage" } else { "Amazon Elastic Block Store" }),
        ("arguments", &try_join(arguments.into_iter().chain(agent.arguments.iter().map(String::as_str)))?),
    ];
    let lines = values.into_iter().map(|(name, value)| Ok(format!("{name}={}\n", try_quote(value)?)));
    let script = format!("#!/bin/sh\n{}{}", lines.collect::<Result<String, _>>()?, include_str!("user_data.sh"));
    Ok(BASE64_STANDARD.encode(script))
}
