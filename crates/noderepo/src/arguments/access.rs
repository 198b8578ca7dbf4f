//! The arguments of `secrets` and `tokens`.

use clap::{Args, Subcommand};
use types::{ApplicationId, Hostname, RoleName, Slug, Span, Tenant};

use super::Write;

#[derive(Subcommand)]
pub(crate) enum SecretsAction {
    /// Set a secret to what is on standard input. Nodes that use it reload or restart, as fast as their clusters can bear
    Set {
        #[command(flatten)]
        target: SecretTarget,
        /// Drop the earlier value now, as after a leak. Clients may be refused until they have the new one
        #[arg(long)]
        at_once: bool,
    },
    /// Remove a secret that nothing uses
    Remove(SecretTarget),
}

#[derive(Args)]
pub(crate) struct SecretTarget {
    /// As tenant.application.instance
    pub(crate) application: ApplicationId,
    pub(crate) name: Slug,
    #[command(flatten)]
    pub(crate) write: Write,
}

#[derive(Subcommand)]
pub(crate) enum TokensAction {
    /// Print a new token. The zone keeps only its hash
    Create {
        name: Slug,
        /// admin, reader, tenant, host, or enrol for joining agents
        #[arg(long)]
        role: RoleName,
        /// With the role tenant: whose applications it is for
        #[arg(long)]
        tenant: Option<Tenant>,
        /// With the role host: which host it is for
        #[arg(long, value_name = "HOSTNAME")]
        host: Option<Hostname>,
        /// Such as 90d [default: never]
        #[arg(long, value_name = "TIME")]
        expires_in: Option<Span>,
        #[command(flatten)]
        write: Write,
    },
    /// Change when a token stops working
    Expire {
        name: Slug,
        /// Such as 1h, or never
        #[arg(long = "in", value_name = "TIME")]
        after: Span,
        #[command(flatten)]
        write: Write,
    },
    /// End a token at once. Agents that have enrolled with it are not affected
    Revoke {
        #[arg(required_unless_present = "agent")]
        name: Option<Slug>,
        /// The token of this host's agent, in place of a named one
        #[arg(long, value_name = "HOSTNAME", conflicts_with = "name")]
        agent: Option<Hostname>,
        #[command(flatten)]
        write: Write,
    },
}
