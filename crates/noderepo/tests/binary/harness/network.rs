//! Machines as network namespaces on one bridge, within the namespace that `scripts/test-services` has made for the
//! tests.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use super::Process;

pub(crate) struct Machine {
    /// A process that does nothing but keep the namespace.
    holder: Process,
    link: String,
    bridge: String,
    pub(crate) address: String,
}

fn ip(mut command: Command, arguments: &str) {
    command.args(arguments.split(' '));
    Process::start(command).finish().succeeded();
}

fn here(arguments: &str) {
    ip(Command::new("ip"), arguments);
}

/// Fails the test unless it runs in a network namespace that was made for it.
pub(crate) fn require_own_network() {
    assert!(std::env::var_os("NODEREPO_OWN_NETWORK").is_some(), "run this through scripts/test-services");
}

pub(crate) fn machines(count: usize) -> Vec<Machine> {
    static NETWORKS: AtomicU32 = AtomicU32::new(0);
    require_own_network();
    let network = NETWORKS.fetch_add(1, Ordering::Relaxed);
    here(&format!("link add net{network} up type bridge"));
    here(&format!("address add 10.77.{network}.254/24 dev net{network}"));
    let machine = |number| {
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-c", "echo made; exec sleep 3600"]);
        let mut holder = Process::start(command);
        holder.stdout.wait_for("made");
        let machine = Machine {
            holder,
            link: format!("net{network}m{number}"),
            bridge: format!("net{network}"),
            address: format!("10.77.{network}.{number}"),
        };
        here(&format!("link add {} type veth peer name eth0 netns {}", machine.link, machine.holder.id()));
        here(&format!("link set {} master net{network} up", machine.link));
        machine.ip(&format!("address add {}/24 dev eth0", machine.address));
        ["eth0", "lo"].into_iter().for_each(|link| machine.ip(&format!("link set {link} up")));
        machine
    };
    (1..=count).map(machine).collect()
}

impl Machine {
    /// The same command, to be run on this machine.
    pub(crate) fn running(&self, inner: &Command) -> Command {
        let mut command = Command::new("nsenter");
        command
            .args(["--net", "--target", &self.holder.id().to_string()])
            .arg(inner.get_program())
            .args(inner.get_args());
        inner.get_current_dir().map(|folder| command.current_dir(folder));
        for (name, value) in inner.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    pub(crate) fn ip(&self, arguments: &str) {
        ip(self.running(&Command::new("ip")), arguments);
    }

    /// Drops all that it sends and is sent, with no word to either side.
    pub(crate) fn set_plugged(&self, is_plugged: bool) {
        let socket = if is_plugged { format!("master {}", self.bridge) } else { "nomaster".into() };
        here(&format!("link set {} {socket}", self.link));
    }

    /// What one machine sends to the other goes to a hardware address that nobody has, and the other way round.
    pub(crate) fn set_reaching(&self, other: &Self, is_reaching: bool) {
        for (from, to) in [(self, other), (other, self)] {
            match is_reaching {
                true => from.ip(&format!("neighbour delete {} dev eth0", to.address)),
                false => from
                    .ip(&format!("neighbour replace {} dev eth0 lladdr 02:00:00:00:00:01 nud permanent", to.address)),
            }
        }
    }
}
