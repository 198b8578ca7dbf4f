//! A node's run table, with the facts about that node filled in.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use api::zone_v1::{AssignedNode, Member};
use sha2::{Digest, Sha256};
use terms::{Fact, Run, Span, Template};

use crate::store::{self, NodeFolder};

const MEMBERS_FILE: &str = "members.json";
const USUAL_TIMEOUT: Duration = Duration::from_secs(30);

/// A longer value would keep a program from starting. The file has the members of any cluster.
const LONGEST_VARIABLE: usize = 100_000;

pub(crate) struct Launch<'a> {
    pub(crate) node: &'a AssignedNode,
    pub(crate) run: &'a Run,
    pub(crate) folder: &'a NodeFolder,
}

pub(crate) type Environment = BTreeMap<String, String>;

impl Launch<'_> {
    fn fact(&self, fact: &Fact) -> String {
        let member = &self.node.member;
        match fact {
            Fact::Index => member.index.to_string(),
            Fact::Group => member.group.to_string(),
            Fact::Hostname => member.hostname.to_string(),
            Fact::Address => address(member),
            Fact::FailureDomain => member.failure_domain.as_ref().map(ToString::to_string).unwrap_or_default(),
            Fact::DataFolder => self.folder.data().display().to_string(),
            Fact::LogFolder => self.folder.logs().display().to_string(),
            Fact::ConfigFolder => self.folder.config().display().to_string(),
            Fact::Port(name) => self.run.ports.get(name).map(ToString::to_string).unwrap_or_default(),
        }
    }

    pub(crate) fn fill<'t>(&self, templates: impl IntoIterator<Item = &'t Template>) -> Vec<String> {
        templates.into_iter().map(|template| template.fill(|fact| self.fact(fact))).collect()
    }

    /// It differs whenever the service must be started again to be what is wanted. Its peers are no part of it.
    pub(crate) fn release(&self) -> String {
        let Run { image, command, env, files, .. } = self.run;
        let texts = [self.fill(command), self.fill(env.values()), self.fill(files.values())];
        let names = (Vec::from_iter(env.keys()), Vec::from_iter(files.keys()));
        let all = (image, texts, names, &self.run.ports, self.node.memory_gb, self.node.member.address);
        hex::encode(Sha256::digest(serde_json::to_vec(&all).unwrap_or_default()))
    }

    pub(crate) fn environment(&self) -> Environment {
        let AssignedNode { member, application, members, is_newcomer, memory_gb, .. } = self.node;
        let peers = members.iter().filter(|peer| peer.cluster == member.cluster);
        let peers = Vec::from_iter(peers.map(|peer| format!("{}={}", peer.index, address(peer)))).join(" ");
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
            ("NODE_MEMBERS_FILE", self.folder.file(MEMBERS_FILE).display().to_string()),
            ("NODE_IS_NEWCOMER", is_newcomer.to_string()),
            ("NODE_PEERS", peers),
        ];
        let own =
            own.into_iter().filter(|(_, value)| value.len() < LONGEST_VARIABLE).map(|(name, it)| (name.into(), it));
        own.chain(self.run.env.keys().map(ToString::to_string).zip(self.fill(self.run.env.values()))).collect()
    }

    /// Only before a start, so that a running service keeps the files of its own release.
    pub(crate) fn write_config(&self) -> io::Result<()> {
        let mut files = self.run.files.keys().zip(self.fill(self.run.files.values()));
        files.try_for_each(|(name, text)| store::write(&self.folder.config().join(name.as_str()), text.as_bytes()))
    }

    pub(crate) fn write_members(&self) -> io::Result<()> {
        store::write_json(&self.folder.file(MEMBERS_FILE), &self.node.members)
    }

    pub(crate) fn hook_timeout(&self) -> Duration {
        timeout(self.run.hooks.timeout)
    }
}

pub(crate) fn timeout(stated: Option<Span>) -> Duration {
    stated.and_then(Span::duration).unwrap_or(USUAL_TIMEOUT)
}

pub(crate) fn address(member: &Member) -> String {
    member.address.map(|address| address.to_string()).unwrap_or_default()
}
