//! What a cluster's nodes run. A zone keeps this table as its owner wrote it, and agents act on it.
//!
//! An owner's document may have only known keys. A stored table may have keys from a newer version of noderepo, which
//! are kept and passed on to agents.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use schemars::{JsonSchema, schema_for};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    ApplicationId, ClusterId, ConfigFile, ContainerPath, EnvName, Fact, FileName, Grant, Image, Need, Port, Primary,
    Quantity, SecretRef, Selector, Slug, Span, StopSignal, Template, Ulimit, UnreadEntry, User, read_leniently,
};

/// A digest of all that a node is to run. The zone works it out, and an agent repeats it once the service runs that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseId(pub u64);

/// A program and its arguments, which no shell interprets.
pub type CommandLine = Vec<Template>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    /// The container image. Without an image, which is the default, the command runs as a plain process.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<Image>,
    /// The login for the image's registry. By default the host's credential helper is asked.
    #[serde(skip_serializing_if = "is_default")]
    pub login: Option<Login>,
    /// The service's program and arguments. The default is the image's own command.
    #[serde(skip_serializing_if = "is_default")]
    pub command: CommandLine,
    /// The user that the service runs as. The default is the image's own user, or for a plain process the agent's.
    #[serde(skip_serializing_if = "is_default")]
    pub user: Option<User>,
    /// The user of a plain process that has no `user`, if its agent is root. The default is root.
    #[serde(skip_serializing_if = "is_default")]
    pub user_if_root: Option<User>,
    /// The path of the data folder in the container. The default is `/node/data`.
    #[serde(skip_serializing_if = "is_default")]
    pub data_path: Option<ContainerPath>,
    /// The size of the container's `/dev/shm`. The default is the engine's.
    #[serde(skip_serializing_if = "is_default")]
    pub shm_gb: Option<Quantity>,
    /// The service's resource limits, where -1 means no limit. By default the limits are inherited.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "BTreeMap<String, i64>", extend("propertyNames" = {"enum": Ulimit::ALL}))]
    pub ulimits: BTreeMap<Ulimit, i64>,
    /// The most processes and threads that the node may have. The default is 1024 for each GB of its memory.
    #[serde(skip_serializing_if = "is_default")]
    pub process_limit: Option<NonZeroU32>,
    /// The signal that asks the service to stop. The default is the image's own signal, or else SIGTERM.
    #[serde(skip_serializing_if = "is_default")]
    pub stop_signal: Option<StopSignal>,
    /// The time between asking the service to stop and killing it. The default is 30s.
    #[serde(skip_serializing_if = "is_default")]
    pub stop_timeout: Option<Span>,
    /// The time for which a started node must stay healthy before the zone counts on it. The default is 10s.
    #[serde(skip_serializing_if = "is_default")]
    pub settle: Option<Span>,
    /// An agent that has been cut off from the zone for this long stops the node. By default the node runs on.
    #[serde(skip_serializing_if = "is_default")]
    pub lease: Option<Span>,
    /// The service's ports by name, none by default. Nodes that share an address cannot share a port.
    #[serde(skip_serializing_if = "is_default")]
    pub ports: BTreeMap<Slug, Port>,
    /// Whether the service runs only behind its agent's firewall, also on a host whose agent has no `--firewall`. The
    /// default is false.
    #[serde(skip_serializing_if = "is_default")]
    pub firewall: bool,
    /// The clusters of this application that start first, and that get each release first. There are none by default.
    #[serde(skip_serializing_if = "is_default")]
    pub after: BTreeSet<ClusterId>,
    /// The clusters that the service connects to, each under the name that `{{needs.NAME.…}}` uses. There are none by
    /// default.
    #[serde(skip_serializing_if = "is_default")]
    pub needs: BTreeMap<Slug, Need>,
    /// What other applications get if they need this cluster. By default no other application may need it.
    #[serde(skip_serializing_if = "is_default")]
    pub grants: BTreeMap<ApplicationId, Grant>,
    /// Variables for the service and its hooks, besides the agent's own. There are none by default.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<EnvName, Template>,
    /// The files that the agent writes to the node's config folder. There are none by default.
    #[serde(skip_serializing_if = "is_default")]
    pub files: BTreeMap<FileName, ConfigFile>,
    /// The service's health check. By default a node is healthy while it runs.
    #[serde(skip_serializing_if = "is_default")]
    pub health: Option<HealthCheck>,
    /// The commands that the agent runs at points in a node's life. There are none by default.
    #[serde(skip_serializing_if = "is_default")]
    pub hooks: Hooks,
    /// The service's own metrics. By default autoscaling uses only the agent's measurements.
    #[serde(skip_serializing_if = "is_default")]
    pub metrics: Option<Scrape>,
    /// The cluster's `primary` table. An owner writes it beside the run table, and it is stored and sent within that.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub primary: Option<Primary>,
    /// The keys of a stored table that only a newer version knows.
    #[serde(skip)]
    pub unread: Vec<UnreadEntry>,
}

/// Where a service publishes for Prometheus, and which of its figures autoscaling is to go by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scrape {
    /// The name of the port that serves the page.
    pub port: Slug,
    /// The path of the page. The default is `/metrics`.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// A counter of the queries that the node has served. There is none by default.
    #[serde(skip_serializing_if = "is_default")]
    pub queries: Option<Selector>,
    /// A counter of the writes that the node has served. There is none by default.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Option<Selector>,
    /// The share of the node's memory that is in use. The default is the agent's own measurement.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Selector>,
    /// The share of the node's disk that is in use. The default is the agent's own measurement.
    #[serde(skip_serializing_if = "is_default")]
    pub disk: Option<Selector>,
    /// A gauge that is 0 while the node is out of rotation. By default a healthy node is in rotation.
    #[serde(skip_serializing_if = "is_default")]
    pub in_service: Option<Selector>,
    /// A gauge that is above 0 while the node moves data. There is none by default.
    #[serde(skip_serializing_if = "is_default")]
    pub redistributing: Option<Selector>,
}

/// The login for an image's registry. The password is a secret's value, so that it is never in a document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Login {
    /// The user's name at the registry.
    pub user: String,
    /// The name of the secret that has the password.
    pub secret: Slug,
}

/// A health check has exactly one of `http`, `tcp` and `command`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HealthCheck {
    /// A request for this path on the named port must succeed.
    #[serde(skip_serializing_if = "is_default")]
    pub http: Option<HttpProbe>,
    /// The named port must accept a connection.
    #[serde(skip_serializing_if = "is_default")]
    pub tcp: Option<Slug>,
    /// The command must exit with 0.
    #[serde(skip_serializing_if = "is_default")]
    pub command: CommandLine,
    /// The time between two runs of the check and of the hooks that report on the node. The default is 1s.
    #[serde(skip_serializing_if = "is_default")]
    pub interval: Option<Span>,
    /// The time after which a run of the check has failed. The default is 2s, and for a command `hooks.timeout` or 30s,
    /// whichever is less.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Span>,
    /// A service that was healthy is restarted once the check has failed for this long, which may be "never". The
    /// default is half of the cluster's `replace_after`.
    #[serde(skip_serializing_if = "is_default")]
    pub restart_after: Option<Span>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpProbe {
    /// The name of the port to ask.
    pub port: Slug,
    /// The path to ask for, such as `/health`.
    pub path: String,
}

/// The way in which a health check finds out whether a service works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probe<'a> {
    Http(&'a HttpProbe),
    Tcp(&'a Slug),
    Command(&'a CommandLine),
}

impl HealthCheck {
    /// The probes that the table has. A deployment is refused unless there is exactly one.
    pub fn probes(&self) -> impl Iterator<Item = Probe<'_>> {
        let command = (!self.command.is_empty()).then_some(Probe::Command(&self.command));
        [self.http.as_ref().map(Probe::Http), self.tcp.as_ref().map(Probe::Tcp), command].into_iter().flatten()
    }
}

/// A hook says yes, or that it is done, by exiting with 0. The agent runs a hook again until it does, so a hook must be
/// safe to repeat. No hook has a default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// The time after which the agent gives up on a hook. The default is 30s.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Span>,
    /// Runs on one node of a new cluster, once all its nodes pass their health check.
    #[serde(skip_serializing_if = "is_default")]
    pub init: CommandLine,
    /// Makes the service read its files again, after those with `reload = true` have changed.
    #[serde(skip_serializing_if = "is_default")]
    pub reload: CommandLine,
    /// Runs before the first start of a node that comes to an existing cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub join: CommandLine,
    /// Says whether the node has caught up with its cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub caught_up: CommandLine,
    /// Says whether the cluster can do without the node now.
    #[serde(skip_serializing_if = "is_default")]
    pub safe_to_stop: CommandLine,
    /// Runs once after the gate has allowed a restart. The node is stopped even if this hook fails.
    #[serde(skip_serializing_if = "is_default")]
    pub before_stop: CommandLine,
    /// Prints the node's role.
    #[serde(skip_serializing_if = "is_default")]
    pub role: CommandLine,
    /// Runs on a retired node, and says whether the node has handed over its data.
    #[serde(skip_serializing_if = "is_default")]
    pub drain: CommandLine,
    /// Runs on the members of a quorum, to remove a member that is gone for good.
    #[serde(skip_serializing_if = "is_default")]
    pub forget: CommandLine,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Run {
    /// The most bytes that a table's commands, variables and files may have together, once they are filled in.
    pub const LARGEST_FILLED: usize = 8 << 20;

    /// Reads a stored table, and keeps the keys that this version does not know. A known key or hook with an unreadable
    /// value is refused, since the zone would otherwise decide as if the table lacked it.
    pub fn from_stored(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok().or_else(|| {
            let (run, unread) = read_leniently(serde_json::from_str(json).ok()?)?;
            let is_known = |UnreadEntry { parent, key, .. }: &UnreadEntry| {
                let table = if parent == "/hooks" { schema_for!(Hooks) } else { schema_for!(Run) };
                let is_in_schema = table.pointer(&format!("/properties/{key}")).is_some();
                matches!(parent.as_str(), "" | "/hooks") && (is_in_schema || key == "primary")
            };
            (!unread.iter().any(is_known)).then_some(Self { unread, ..run })
        })
    }

    /// The table as it is stored and sent to agents, with the keys that only a newer version knows.
    pub fn to_stored(&self) -> Value {
        let mut json = serde_json::to_value(self).unwrap_or_default();
        for UnreadEntry { parent, key, value } in self.unread.iter().rev() {
            let mut entry = &mut json;
            for key in parent.split('/').skip(1).chain([key.as_str()]) {
                // A port or a file that is written as its number or its text alone becomes a table again here.
                if !entry.is_object() && !entry.is_null() {
                    *entry = Value::from_iter([(if entry.is_string() { "text" } else { "number" }, entry.take())]);
                }
                entry = &mut entry[key];
            }
            *entry = value.clone();
        }
        json
    }

    /// Whether agents run the cluster's nodes. A table with only ports leaves that to other tools.
    pub fn is_for_agents(&self) -> bool {
        self.image.is_some() || !self.command.is_empty()
    }

    /// The time between asking the service to stop and killing it.
    pub fn time_to_stop(&self) -> std::time::Duration {
        self.stop_timeout.and_then(Span::duration).unwrap_or(std::time::Duration::from_secs(30))
    }

    /// The time from the last renewal of a lease until the service has surely stopped, if the table has a lease.
    pub fn lease_with_stop(&self) -> Option<Span> {
        Some((self.lease?.duration()? + self.time_to_stop()).into())
    }

    pub fn probe(&self) -> Option<Probe<'_>> {
        self.health.as_ref()?.probes().next()
    }

    /// Every port that the table refers to by name.
    pub fn named_ports(&self) -> impl Iterator<Item = &Slug> {
        let checked = match self.probe() {
            Some(Probe::Http(HttpProbe { port, .. }) | Probe::Tcp(port)) => Some(port),
            Some(Probe::Command(_)) | None => None,
        };
        let filled_in = self.facts().filter_map(|fact| if let Fact::Port(name) = fact { Some(name) } else { None });
        let granted = self.grants.values().flat_map(|grant| &grant.ports);
        filled_in.chain(checked).chain(self.metrics.as_ref().map(|scrape| &scrape.port)).chain(granted)
    }

    /// Every secret that the table names, each once.
    pub fn named_secrets(&self) -> BTreeSet<SecretRef> {
        let filled_in =
            self.facts().filter_map(|fact| if let Fact::Secret(it) = fact { Some(it.clone()) } else { None });
        filled_in.chain(self.login.as_ref().map(|login| login.secret.clone().into())).collect()
    }

    /// The names of the secrets of the table's own application that the table uses or grants.
    pub fn own_secrets(&self, owner: &ApplicationId) -> BTreeSet<Slug> {
        let is_own = |need: &Slug| self.needs.get(need).is_some_and(|need| need.application_for(owner) == owner);
        let used = self.named_secrets().into_iter().filter(|it| it.need.as_ref().is_none_or(is_own)).map(|it| it.name);
        used.chain(self.grants.values().flat_map(|grant| grant.secrets.iter().cloned())).collect()
    }

    pub fn has_reloaded_files(&self) -> bool {
        self.files.values().any(|file| file.reload)
    }

    /// Fills in the facts that have a value, and leaves the others. A value must have no braces.
    pub fn fill_some(&mut self, value_of: impl Fn(&Fact) -> Option<String>) {
        let Hooks { timeout: _, init, reload, join, caught_up, safe_to_stop, before_stop, role, drain, forget } =
            &mut self.hooks;
        let hooks = [init, reload, join, caught_up, safe_to_stop, before_stop, role, drain, forget];
        let check = self.health.as_mut().map(|health| &mut health.command);
        let of_primary = self.primary.iter_mut().flat_map(|primary| primary.hooks.all_mut());
        let words = hooks.into_iter().chain([&mut self.command]).chain(check).chain(of_primary).flatten();
        for template in words.chain(self.env.values_mut()).chain(self.files.values_mut().map(|file| &mut file.text)) {
            if let Ok(filled) = template.fill(&value_of).parse() {
                *template = filled;
            }
        }
    }

    /// The bytes of all the table's commands, variables and files, given the length of each fact.
    pub fn filled_length(&self, length_of: impl Fn(&Fact) -> usize) -> usize {
        self.templates().map(|template| template.filled_length(&length_of)).sum()
    }

    /// Whether a placeholder stands for a fact in this table. One that names no need of the table is text, which only a
    /// table from before there were needs can have.
    pub fn means(&self, fact: &Fact) -> bool {
        match fact {
            Fact::Need(need, _) | Fact::Secret(SecretRef { need: Some(need), .. }) => self.needs.contains_key(need),
            _ => true,
        }
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.templates().flat_map(Template::facts).filter(|fact| self.means(fact))
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let Hooks { timeout: _, init, reload, join, caught_up, safe_to_stop, before_stop, role, drain, forget } =
            &self.hooks;
        let check = self.health.as_ref().map(|health| &health.command);
        let commands = [&self.command, init, reload, join, caught_up, safe_to_stop, before_stop, role, drain, forget];
        let of_primary = self.primary.iter().flat_map(|primary| primary.hooks.by_name()).map(|(_, hook)| hook);
        commands.into_iter().chain(check).chain(of_primary).flatten().chain(self.env.values()).chain(self.file_texts())
    }

    pub fn file_texts(&self) -> impl Iterator<Item = &Template> {
        self.files.values().map(|file| &file.text)
    }
}

#[test]
fn a_stored_table_keeps_the_keys_of_a_newer_version_and_an_owners_table_has_none() {
    let newer = serde_json::json!({"command": ["serve"], "sandbox": {"kind": "strict"}, "hooks": {"warm": ["true"]},
        "ports": {"sql": {"number": 5432, "protocol": "udp"}}, "health": {"http": {"port": "sql", "path": "/", "tls": true}}});
    let run = Run::from_stored(&newer.to_string()).unwrap();
    assert!(run.is_for_agents() && run.health.is_some() && run.ports.len() == 1);
    assert_eq!(run.to_stored(), newer);
    assert!(serde_json::from_value::<Run>(newer).is_err());
    for unreadable in [r#"{"lease": "soon"}"#, r#"{"hooks": {"drain": ["{{node.rack}}"]}}"#, "[7]", "{"] {
        assert_eq!(Run::from_stored(unreadable), None);
    }
}
