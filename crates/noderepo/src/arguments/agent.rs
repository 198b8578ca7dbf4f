//! The arguments of `agent`.

use std::net::IpAddr;
use std::path::PathBuf;

use clap::Args;
use types::{FailureDomain, GpuType, Hostname, Quantity};

use super::LogFormat;

#[derive(Args)]
pub(crate) struct Agent {
    /// The folder for the agent's own state and its nodes' data. It must be there
    #[arg(long, value_name = "DIR", default_value = "/var/lib/noderepo-agent")]
    pub(crate) data: PathBuf,
    /// Let whoever can deploy run any command on this machine, as the agent's user or as run.user
    #[arg(long)]
    pub(crate) allow_processes: bool,
    /// The Docker engine that runs images
    #[arg(long, value_name = "PATH", default_value = "/var/run/docker.sock")]
    pub(crate) docker_socket: PathBuf,
    /// The Docker network for nodes that have addresses of their own [default: the host's network]
    #[arg(long, value_name = "NAME")]
    pub(crate) network: Option<String>,
    /// Keep nftables rules, so that each node is reached only by those that its access control list admits
    #[arg(long)]
    pub(crate) firewall: bool,
    /// Let containers reach the cloud's metadata service, and so use this machine's credentials
    #[arg(long)]
    pub(crate) allow_metadata: bool,
    /// Kill the service in this node's folder when its lease is over. The agent starts such a process for each lease
    #[arg(long, hide = true, value_name = "NAME")]
    pub(crate) watchdog: Option<String>,
    /// Stop the services that an agent has left running, keep their data, and exit
    #[arg(long)]
    pub(crate) stop_nodes: bool,
    /// Make a folder the data of one of this host's nodes, and exit. It is emptied when that node is wiped
    #[arg(long, value_name = "NODE=DIR", value_parser = adoption, conflicts_with = "stop_nodes")]
    pub(crate) adopt: Option<(Hostname, PathBuf)>,
    /// Stop and wipe a node that the zone no longer has, and exit
    #[arg(long, value_name = "ID", conflicts_with_all = ["stop_nodes", "adopt"])]
    pub(crate) discard: Option<String>,
    /// Get a new token for this host, by the enrolment token in NODEREPO_TOKEN, and exit
    #[arg(long, conflicts_with_all = ["stop_nodes", "adopt", "discard"])]
    pub(crate) re_enrol: bool,
    /// Stop the nodes and exit when standard input ends. Provider `local` holds its hosts by this
    #[arg(long, hide = true)]
    pub(crate) leash: bool,
    /// How to write the log to standard error [default: text on a terminal, otherwise json]
    #[arg(long, value_name = "FORMAT")]
    pub(crate) log_format: Option<LogFormat>,
    #[command(flatten)]
    pub(crate) host_operations: HostOperations,
    #[command(flatten)]
    pub(crate) machine: Machine,
}

#[derive(Args)]
#[command(next_help_heading = "Commands for the host, each a line for sh")]
pub(crate) struct HostOperations {
    /// Such as 'systemctl reboot'
    #[arg(long, value_name = "COMMAND")]
    pub(crate) reboot_command: Option<String>,
    /// Installs the OS version $WANTED_VERSION. The host is then rebooted
    #[arg(long, value_name = "COMMAND", requires = "reboot_command")]
    pub(crate) os_upgrade_command: Option<String>,
    /// Prints the OS version [default: VERSION_ID of /etc/os-release]
    #[arg(long, value_name = "COMMAND")]
    pub(crate) os_version_command: Option<String>,
    /// Checks the firmware, and brings it up to date
    #[arg(long, value_name = "COMMAND")]
    pub(crate) firmware_command: Option<String>,
    /// Replaces this program by version $WANTED_VERSION
    #[arg(long, value_name = "COMMAND")]
    pub(crate) agent_upgrade_command: Option<String>,
    /// A file whose content differs after each boot
    #[arg(long, hide = true, default_value = agent::BOOT_ID_FILE)]
    pub(crate) boot_id_file: PathBuf,
}

#[derive(Args)]
#[command(next_help_heading = "At enrolment")]
pub(crate) struct Machine {
    /// [default: this machine's]
    #[arg(long)]
    pub(crate) hostname: Option<Hostname>,
    /// [default: the one from which the server is reached]
    #[arg(long)]
    pub(crate) address: Option<IpAddr>,
    /// What nodes may have [default: all]
    #[arg(long, value_parser = amount)]
    pub(crate) vcpu: Option<Quantity>,
    /// What nodes may have [default: all but a sixteenth, of which the host keeps from 0.5 to 8 GB]
    #[arg(long, value_parser = amount)]
    pub(crate) memory_gb: Option<Quantity>,
    /// What nodes may have [default: all of the data folder's disk]
    #[arg(long, value_parser = amount)]
    pub(crate) disk_gb: Option<Quantity>,
    /// [default: those that NVIDIA's driver has]
    #[arg(long)]
    pub(crate) gpu_count: Option<u32>,
    /// Such as T4
    #[arg(long)]
    pub(crate) gpu_type: Option<GpuType>,
    /// Of each GPU
    #[arg(long, value_parser = amount)]
    pub(crate) gpu_memory_gb: Option<Quantity>,
    /// Its rack or availability zone
    #[arg(long, value_name = "NAME")]
    pub(crate) failure_domain: Option<FailureDomain>,
}

pub(super) fn amount(text: &str) -> Result<Quantity, Box<dyn std::error::Error + Send + Sync>> {
    Ok(text.parse::<f64>()?.try_into()?)
}

fn adoption(text: &str) -> Result<(Hostname, PathBuf), Box<dyn std::error::Error + Send + Sync>> {
    let (node, folder) = text.split_once('=').ok_or("write it like db1-1.example=/var/lib/db")?;
    Ok((node.parse()?, folder.into()))
}
