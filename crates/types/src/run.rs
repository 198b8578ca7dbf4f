//! What a cluster's nodes run. A zone keeps this as its owner wrote it, and agents act on it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ContainerPath, EnvName, Fact, FileName, Image, Port, Quantity, Selector, Slug, Span, Template, Ulimit, User,
};

/// A program and its arguments. No shell reads them.
pub type CommandLine = Vec<Template>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<Image>,
    #[serde(skip_serializing_if = "is_default")]
    pub login: Option<Login>,
    /// With an image, it takes the place of the image's own.
    #[serde(skip_serializing_if = "is_default")]
    pub command: CommandLine,
    #[serde(skip_serializing_if = "is_default")]
    pub user: Option<User>,
    /// Where the container has the data folder.
    #[serde(skip_serializing_if = "is_default")]
    pub data_path: Option<ContainerPath>,
    #[serde(skip_serializing_if = "is_default")]
    pub shm_gb: Option<Quantity>,
    /// -1 is no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub ulimits: BTreeMap<Ulimit, i64>,
    /// Between asking the service to stop and killing it.
    #[serde(skip_serializing_if = "is_default")]
    pub stop_timeout: Option<Span>,
    /// For how long a node that is started must stay well before it is counted on.
    #[serde(skip_serializing_if = "is_default")]
    pub settle: Option<Span>,
    /// An agent that has been cut off for this long stops the node.
    #[serde(skip_serializing_if = "is_default")]
    pub lease: Option<Span>,
    /// Nodes that share an address cannot share a port.
    #[serde(skip_serializing_if = "is_default")]
    pub ports: BTreeMap<Slug, Port>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<EnvName, Template>,
    #[serde(skip_serializing_if = "is_default")]
    pub files: BTreeMap<FileName, Template>,
    /// Without one, a node is well while it runs.
    #[serde(skip_serializing_if = "is_default")]
    pub health: Option<HealthCheck>,
    #[serde(skip_serializing_if = "is_default")]
    pub hooks: Hooks,
    #[serde(skip_serializing_if = "is_default")]
    pub metrics: Option<Scrape>,
}

/// Where a service publishes for Prometheus, and which of its figures autoscaling is to go by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scrape {
    pub port: Slug,
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// This and the next are counters.
    #[serde(skip_serializing_if = "is_default")]
    pub queries: Option<Selector>,
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Option<Selector>,
    /// This and the next are shares, which take the place of the agent's own measurements.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Selector>,
    #[serde(skip_serializing_if = "is_default")]
    pub disk: Option<Selector>,
    /// 0 while the node is out of rotation.
    #[serde(skip_serializing_if = "is_default")]
    pub in_service: Option<Selector>,
    /// Above 0 while it moves data.
    #[serde(skip_serializing_if = "is_default")]
    pub redistributing: Option<Selector>,
}

/// For the registry of an image. The password is a secret's value, so that it is never in a document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub user: String,
    pub secret: Slug,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum HealthCheck {
    Http { port: Slug, path: String },
    Tcp(Slug),
    Command(CommandLine),
}

/// Each says yes, or that it is done, by exiting with 0. It is run again until it does, so it must bear repeating.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Span>,
    /// Before the first start of a node that comes to a cluster which is there already.
    #[serde(skip_serializing_if = "is_default")]
    pub join: CommandLine,
    #[serde(skip_serializing_if = "is_default")]
    pub caught_up: CommandLine,
    #[serde(skip_serializing_if = "is_default")]
    pub safe_to_stop: CommandLine,
    /// Once the gate has allowed a restart. It is run once, and the node is stopped even if it fails.
    #[serde(skip_serializing_if = "is_default")]
    pub before_stop: CommandLine,
    /// It prints the node's role.
    #[serde(skip_serializing_if = "is_default")]
    pub role: CommandLine,
    /// On a node that is retired.
    #[serde(skip_serializing_if = "is_default")]
    pub drain: CommandLine,
    /// On the members of a quorum, for one that is gone for good.
    #[serde(skip_serializing_if = "is_default")]
    pub forget: CommandLine,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Run {
    /// The most bytes that its commands, variables and files may have together, once they are filled in.
    pub const LARGEST_FILLED: usize = 8 << 20;

    /// Whether agents run its nodes. A table with only ports leaves that to others.
    pub fn is_for_agents(&self) -> bool {
        self.image.is_some() || !self.command.is_empty()
    }

    /// Between asking the service to stop and killing it.
    pub fn time_to_stop(&self) -> std::time::Duration {
        self.stop_timeout.and_then(Span::duration).unwrap_or(std::time::Duration::from_secs(30))
    }

    /// From the last renewal of its lease until the service has surely stopped, if it has a lease.
    pub fn lease_with_stop(&self) -> Option<Span> {
        Some((self.lease?.duration()? + self.time_to_stop()).into())
    }

    /// Every port that it refers to by name.
    pub fn named_ports(&self) -> impl Iterator<Item = &Slug> {
        let checked = match &self.health {
            Some(HealthCheck::Http { port, .. } | HealthCheck::Tcp(port)) => Some(port),
            Some(HealthCheck::Command(_)) | None => None,
        };
        let filled_in = self.facts().filter_map(|fact| if let Fact::Port(name) = fact { Some(name) } else { None });
        filled_in.chain(checked).chain(self.metrics.as_ref().map(|scrape| &scrape.port))
    }

    /// Every secret that its nodes need, each once.
    pub fn named_secrets(&self) -> impl Iterator<Item = &Slug> {
        let filled_in = self.facts().filter_map(|fact| if let Fact::Secret(name) = fact { Some(name) } else { None });
        BTreeSet::from_iter(filled_in.chain(self.login.as_ref().map(|login| &login.secret))).into_iter()
    }

    /// The bytes of all its commands, variables and files, given the length of each fact.
    pub fn filled_length(&self, length_of: impl Fn(&Fact) -> usize) -> usize {
        self.templates().map(|template| template.filled_length(&length_of)).sum()
    }

    fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.templates().flat_map(Template::facts)
    }

    fn templates(&self) -> impl Iterator<Item = &Template> {
        let Hooks { timeout: _, join, caught_up, safe_to_stop, before_stop, role, drain, forget } = &self.hooks;
        let check = if let Some(HealthCheck::Command(command)) = &self.health { Some(command) } else { None };
        let commands = [&self.command, join, caught_up, safe_to_stop, before_stop, role, drain, forget];
        commands.into_iter().chain(check).flatten().chain(self.env.values()).chain(self.files.values())
    }
}
