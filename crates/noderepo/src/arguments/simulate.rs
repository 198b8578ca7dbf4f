//! The arguments of `simulate` and `bench`.

use std::path::PathBuf;

use clap::Args;
use types::{OsStrategy, Span};

#[derive(Args)]
pub(crate) struct Simulate {
    /// A CSV table with the columns time_s, application, cluster, type, nodes, vcpu, memory_gb, disk_gb and gpu_count,
    /// and optionally groups and copies
    #[arg(long, value_name = "FILE", required_unless_present_any = ["generated", "traffic", "failover"])]
    pub(crate) workload: Option<PathBuf>,
    /// In place of a workload, a CSV table with the columns at and query_rate. It drives a cluster that autoscales,
    /// and one that is sized for the peak
    #[arg(long, value_name = "FILE", requires = "application", conflicts_with_all = ["workload", "generated", "seeds"])]
    pub(crate) traffic: Option<PathBuf>,
    /// With --traffic, an application file in which one cluster has a range
    #[arg(long, value_name = "FILE", requires = "traffic")]
    pub(crate) application: Option<PathBuf>,
    /// How many queries a second one vcpu of that cluster can serve
    #[arg(long, value_name = "COUNT", requires = "traffic", default_value_t = 250)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) queries_per_vcpu: u32,
    /// The hosts, as for `hosts add`
    #[arg(long, value_name = "FILE")]
    pub(crate) hosts: Option<PathBuf>,
    /// A table of flavors to buy hosts of, in place of the zone file's provider and catalog
    #[arg(long, value_name = "FILE")]
    pub(crate) catalog: Option<PathBuf>,
    /// The zone file
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// In place of files, a small zone made from the seed, whose hosts run the real agent. With an even seed it buys its
    /// hosts
    #[arg(long, conflicts_with_all = ["workload", "hosts", "catalog", "config"])]
    pub(crate) generated: bool,
    /// In place of files, a few minutes of one cluster with a primary table, under faults
    #[arg(long, conflicts_with_all = ["workload", "traffic", "hosts", "catalog", "config", "generated", "timeline", "report"])]
    pub(crate) failover: bool,
    /// With --generated, a fleet of stateful clusters that gets a new OS: delegating, retiring, rebuilding or
    /// soft-rebuilding
    #[arg(long, value_name = "STRATEGY", requires = "generated")]
    pub(crate) upgrade: Option<OsStrategy>,
    /// The number of hosts in that fleet
    #[arg(long, value_name = "COUNT", requires = "upgrade", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u32).range(20..=100_000))]
    pub(crate) fleet_size: u32,
    /// Add dying hosts, lost racks, blank disks, slow drains, careless operators, server restarts, wrong clocks,
    /// restores from old backups and an unreliable cloud; with --generated also partitions, crashes and bad releases
    #[arg(long)]
    pub(crate) faults: bool,
    /// The same inputs and seed give the same run
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u64,
    /// Run this many seeds, from --seed on, and stop at the first that has a violation
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) seeds: u64,
    /// Write each machine's paid life to this CSV file
    #[arg(long, value_name = "FILE")]
    pub(crate) timeline: Option<PathBuf>,
    /// Write a web page that charts hosts, cost and moves over time
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Bench {
    /// The size of the zone. 100,000 take about 8 GB of memory, the server and the agents together
    #[arg(long, value_name = "COUNT", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(100..=500_000))]
    pub(crate) hosts: u32,
    /// For how long the server is watched at rest, and with agents
    #[arg(long, value_name = "TIME", default_value = "30s")]
    pub(crate) window: Span,
    /// The zone's timing.silence, which also sets how often agents report
    #[arg(long, value_name = "TIME", default_value = "1m")]
    pub(crate) silence: Span,
    /// A folder on the disk to measure [default: the one for temporary files]
    #[arg(long, value_name = "DIR")]
    pub(crate) folder: Option<PathBuf>,
}
