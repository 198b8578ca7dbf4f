//! A node's run table, with the facts about that node filled in.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AssignedNode, Member};
use sha2::{Digest, Sha256};
use types::{ConfigFile, Fact, FileName, Probe, Replica, Run, SecretRef, Slug, Span, Template, Term};

use crate::files::Durability;
use crate::store::{NodeFolder, Running, Secrets, Size, Subfolder};

const MEMBERS_FILE: &str = "members.json";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const NETWORK_TIMEOUT: Duration = Duration::from_secs(2);

/// A longer value would keep a program from starting. The members file has the members of any cluster.
const LONGEST_VARIABLE: usize = 100_000;

pub struct Launch {
    pub node: Rc<AssignedNode>,
    pub run: Run,
    pub(crate) secrets: Secrets,
    pub folder: NodeFolder,
    /// Variables that stand in for those which the node's orders give.
    variables: Environment,
    release: OnceCell<String>,
}

pub type Environment = BTreeMap<String, String>;

/// Something that a run table names and the server has not sent. Nothing may be started without it.
#[derive(Debug, thiserror::Error)]
pub enum Missing {
    #[error("the server cannot read its secret {0}; restore the key file, or set it again")]
    Secret(SecretRef),
    #[error(
        "its need '{0}' is not met; that cluster must have nodes, and must grant the ports and secrets that it uses"
    )]
    Need(Slug),
}

/// Whether two releases differ at most in the texts of files that are reloaded.
pub(crate) fn is_same_process(release: &str, other: &str) -> bool {
    release.split('+').next() == other.split('+').next()
}

impl Launch {
    pub(crate) fn new(node: &Rc<AssignedNode>, running: Running, folder: &NodeFolder) -> Rc<Self> {
        let Running { run, secrets, size } = running;
        let node = match size.filter(|&size| size != Size::of(node)) {
            Some(Size { memory_gb, gpus }) => Rc::new(AssignedNode { memory_gb, gpus, ..(**node).clone() }),
            None => node.clone(),
        };
        Rc::new(Self {
            node,
            run,
            secrets,
            folder: folder.clone(),
            variables: Environment::new(),
            release: OnceCell::new(),
        })
    }

    pub(crate) fn with_variables(&self, variables: Environment) -> Self {
        let Self { node, run, secrets, folder, release, .. } = self;
        let (node, folder, release) = (node.clone(), folder.clone(), release.clone());
        Self { node, run: run.clone(), secrets: secrets.clone(), folder, variables, release }
    }

    /// What a node is to run, if it has a run table.
    pub(crate) fn wanted(node: &Rc<AssignedNode>, folder: &NodeFolder) -> Option<Rc<Self>> {
        Some(Self::new(node, Running { run: node.run.clone()?, secrets: node.secrets.clone(), size: None }, folder))
    }

    pub(crate) fn remember(&self) -> io::Result<()> {
        self.folder.note_running(&self.run, &self.secrets, Size::of(&self.node))
    }

    fn fact(&self, fact: &Fact) -> String {
        let member = &self.node.member;
        match fact {
            Fact::Index => member.index.to_string(),
            Fact::Group => member.group.to_string(),
            Fact::Hostname => member.hostname.to_string(),
            Fact::Address => address(member),
            Fact::FailureDomain => member.failure_domain.as_ref().map(ToString::to_string).unwrap_or_default(),
            Fact::DataFolder => self.path(Subfolder::Data),
            Fact::LogFolder => self.path(Subfolder::Logs),
            Fact::ConfigFolder => self.path(Subfolder::Config),
            Fact::Port(name) => self.run.ports.get(name).map(|port| port.number.to_string()).unwrap_or_default(),
            Fact::Secret(name) => self.secret(name),
            // The zone fills these in.
            Fact::DnsName | Fact::DnsDomain | Fact::Need(..) => String::new(),
        }
    }

    /// The path at which the service sees a subfolder.
    pub(crate) fn path(&self, subfolder: Subfolder) -> String {
        match (&self.run.image, &self.run.data_path) {
            (None, _) => self.folder.subfolder(subfolder).display().to_string(),
            (_, Some(path)) if subfolder == Subfolder::Data => path.to_string(),
            _ => format!("/node/{}", subfolder.name()),
        }
    }

    pub(crate) fn secret(&self, name: &SecretRef) -> String {
        self.secrets.get(name).map(|value| value.0.clone()).unwrap_or_default()
    }

    /// A document that was stored before there was a limit can be too large to fill in.
    pub(crate) fn check_size(&self) -> io::Result<()> {
        let length_of = |fact: &Fact| match fact {
            Fact::Secret(name) => self.secrets.get(name).map_or(0, |value| value.0.len()),
            fact => self.fact(fact).len(),
        };
        if self.run.filled_length(length_of) > Run::LARGEST_FILLED {
            let most = Run::LARGEST_FILLED >> 20;
            return Err(io::Error::other(format!(
                "its run table is over {most} MB once it is filled in; deploy a smaller one"
            )));
        }
        Ok(())
    }

    pub(crate) fn missing(&self) -> Option<Missing> {
        let secret = self.run.named_secrets().into_iter().find(|name| !self.secrets.contains_key(name));
        let need = self.run.facts().find_map(|fact| if let Fact::Need(need, _) = fact { Some(need) } else { None });
        let need = need.or(secret.as_ref().and_then(|secret| secret.need.as_ref())).cloned();
        need.map(Missing::Need).or(secret.map(Missing::Secret))
    }

    pub(crate) fn fill<'t>(&self, templates: impl IntoIterator<Item = &'t Template>) -> Vec<String> {
        templates
            .into_iter()
            .map(|template| template.fill(|fact| self.run.means(fact).then(|| self.fact(fact))))
            .collect()
    }

    /// A digest of all that the service is started with, apart from its peers. The part after a `+` is for the texts of
    /// files that are reloaded. Running services carry it, so a change to how it is computed would restart them all.
    pub(crate) fn release(&self) -> &str {
        self.release.get_or_init(|| {
            let Run { image, command, env, files, user, data_path, shm_gb, ulimits, ports, stop_signal, .. } =
                &self.run;
            let texts_of = |reload| self.fill(files.values().filter(|it| it.reload == reload).map(|it| &it.text));
            let texts = [self.fill(command), self.fill(env.values()), texts_of(false)];
            let names = (Vec::from_iter(env.keys()), Vec::from_iter(files.keys()));
            let ports = Vec::from_iter(ports.values().map(|port| port.number));
            let AssignedNode { memory_gb, gpus, member, .. } = &*self.node;
            let all = (image, texts, names, (user, data_path, shm_gb, ulimits), ports, memory_gb, gpus, member.address);
            let digest = Sha256::new_with_prefix(serde_json::to_vec(&all).unwrap_or_default());
            let digest = digest.chain_update(stop_signal.map_or("", |signal| signal.as_str()));
            let process_limit = self.run.process_limit.map(|limit| limit.to_string()).unwrap_or_default();
            let modes = files.iter().filter_map(|(name, file)| Some(format!(" {name} {}", file.mode?)));
            let other_user = self.run.user_if_root.iter().map(|user| format!(" {user}"));
            let reloaded = self.reloaded_files().map(|(name, _)| format!(" +{name}"));
            let rest = process_limit + &String::from_iter(modes.chain(other_user).chain(reloaded));
            let process = hex::encode(digest.chain_update(rest).finalize());
            match texts_of(true) {
                texts if texts.is_empty() => process,
                texts => format!("{process}+{}", hex::encode(Sha256::digest(texts.join("\0")))),
            }
        })
    }

    pub fn environment(&self) -> Environment {
        let AssignedNode { member, application, members, is_newcomer, memory_gb, .. } = &*self.node;
        let peers = |test: fn(&Member) -> bool| {
            let peers = members.iter().filter(|peer| peer.cluster == member.cluster && test(peer));
            Vec::from_iter(peers.map(|peer| format!("{}={}", peer.index, address(peer)))).join(" ")
        };
        let hosts_file = if self.run.image.is_some() { "/etc/hosts".into() } else { self.folder.hosts_file() };
        let own = [
            ("NODE_APPLICATION", application.to_string()),
            ("NODE_CLUSTER", member.cluster.to_string()),
            ("NODE_INDEX", self.fact(&Fact::Index)),
            ("NODE_GROUP", self.fact(&Fact::Group)),
            ("NODE_HOSTNAME", self.fact(&Fact::Hostname)),
            ("NODE_ADDRESS", self.fact(&Fact::Address)),
            ("NODE_FAILURE_DOMAIN", self.fact(&Fact::FailureDomain)),
            ("NODE_MEMORY_GB", memory_gb.to_string()),
            ("NODE_DATA", self.fact(&Fact::DataFolder)),
            ("NODE_LOGS", self.fact(&Fact::LogFolder)),
            ("NODE_CONFIG", self.fact(&Fact::ConfigFolder)),
            ("NODE_MEMBERS_FILE", format!("{}/{MEMBERS_FILE}", self.path(Subfolder::Zone))),
            ("NODE_HOSTS_FILE", hosts_file.display().to_string()),
            ("NODE_IS_NEWCOMER", is_newcomer.to_string()),
            ("NODE_PEERS", peers(|_| true)),
            ("NODE_STAYING_PEERS", peers(|peer| !peer.retired)),
        ];
        let own =
            own.into_iter().filter(|(_, value)| value.len() < LONGEST_VARIABLE).map(|(name, it)| (name.into(), it));
        let term = self.node.election.as_ref().map(|election| &election.term);
        let of_term = self.run.primary.iter().flat_map(|_| term_variables(term, term.and_then(Term::primary)));
        let stated = self.run.env.keys().map(ToString::to_string).zip(self.fill(self.run.env.values()));
        own.chain(stated).chain(of_term).chain(self.variables.clone()).collect()
    }

    /// Writes the run table's files. This is done only before a start, so that a running service keeps the files of its
    /// own release. The files are private until the runtime has opened them to the service's user.
    pub(crate) fn write_config(&self) -> io::Result<()> {
        let files = self.run.files.keys().map(|name| name.as_str()).zip(self.fill(self.run.file_texts()));
        self.folder.write_files(Subfolder::Config, &Vec::from_iter(files), 0o600)
    }

    pub(crate) fn reloaded_files(&self) -> impl Iterator<Item = (&FileName, &ConfigFile)> {
        self.run.files.iter().filter(|(_, file)| file.reload)
    }

    /// Where the next text of a file waits until it has its owner and mode. No file of a run table has such a name.
    pub(crate) fn staged_path(&self, name: &FileName) -> std::path::PathBuf {
        self.folder.subfolder(Subfolder::Config).join(format!(".{name}"))
    }

    pub(crate) fn stage_reloaded_files(&self) -> io::Result<()> {
        self.reloaded_files().try_for_each(|(name, file)| {
            let text = self.fill([&file.text]).concat();
            self.folder.disk.put(&self.staged_path(name), text.as_bytes(), 0o600, Durability::Cached)
        })
    }

    pub(crate) fn install_reloaded_files(&self) -> io::Result<()> {
        let config = self.folder.subfolder(Subfolder::Config);
        let install =
            |(name, _): (&FileName, _)| self.folder.disk.rename(&self.staged_path(name), &config.join(name.as_str()));
        self.reloaded_files().try_for_each(install)
    }

    /// Writes the files that say where other nodes are.
    pub(crate) fn write_members(&self) -> io::Result<()> {
        self.folder.write_names(&self.node.names)?;
        let members = serde_json::to_string_pretty(&self.node.members)?;
        self.folder.write_files(Subfolder::Zone, &[(MEMBERS_FILE, members)], 0o644)
    }

    pub(crate) fn settling_time(&self) -> Span {
        self.run.settle.unwrap_or(Span::from_secs(10))
    }

    pub(crate) fn hook_timeout(&self) -> Duration {
        self.run.hooks.timeout.and_then(Span::duration).unwrap_or(DEFAULT_TIMEOUT)
    }

    /// A long timeout for a `join` hook does not apply to the health check, which would then miss a hung service.
    pub(crate) fn health_timeout(&self) -> Duration {
        let is_command = matches!(self.run.probe(), Some(Probe::Command(_)));
        let usual = if is_command { self.hook_timeout().min(DEFAULT_TIMEOUT) } else { NETWORK_TIMEOUT };
        self.run.health.as_ref().and_then(|health| health.timeout?.duration()).unwrap_or(usual)
    }
}

/// The variables of a node whose cluster has a `primary` table. `primary` is the node that they name as that.
pub(crate) fn term_variables(term: Option<&Term>, primary: Option<&Replica>) -> Environment {
    let confirmers =
        term.iter().flat_map(|term| &term.quorum.confirmers).map(|it| format!("{}={}", it.index, it.address));
    let is_forced = term.is_some_and(|term| matches!(term.phase, types::Phase::Election { force: Some(_), .. }));
    let variables = [
        ("NODE_IS_FORCED", is_forced.to_string()),
        ("NODE_PRIMARY", primary.map(|primary| primary.address.to_string()).unwrap_or_default()),
        ("NODE_TERM", term.map_or(0, |term| term.number).to_string()),
        ("NODE_SYNCHRONOUS", term.map_or(0, |term| term.quorum.synchronous).to_string()),
        ("NODE_CONFIRMERS", Vec::from_iter(confirmers).join(" ")),
    ];
    variables.map(|(name, value)| (name.into(), value)).into()
}

pub(crate) fn stop_timeout(run: Option<&Run>) -> Duration {
    run.map_or(DEFAULT_TIMEOUT, Run::time_to_stop)
}

pub(crate) fn address(member: &Member) -> String {
    member.address.map(|address| address.to_string()).unwrap_or_default()
}
