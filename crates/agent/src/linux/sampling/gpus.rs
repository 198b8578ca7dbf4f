//! The load of a node's GPUs, as NVIDIA's own program tells it.

use std::io;
use std::time::Duration;

use tokio::process::Command;
use types::{Load, ratio};

use crate::command::{CommandError, run_on_host};
use crate::store::NodeFolder;

const TIMEOUT: Duration = Duration::from_secs(10);

/// The load is zero if the node has no GPUs. There is no load if they cannot be measured, since they may be busy.
pub(super) async fn load(folder: &NodeFolder) -> Option<Load> {
    let numbers = Vec::from_iter(folder.gpus().unwrap_or_default().iter().map(ToString::to_string));
    if numbers.is_empty() {
        return Some(Load::default());
    }
    let mut command = Command::new("nvidia-smi");
    command.args(["--query-gpu=utilization.gpu,memory.used,memory.total", "--format=csv,noheader,nounits"]);
    command.arg(format!("--id={}", numbers.join(","))).kill_on_drop(true);
    let table = tokio::time::timeout(TIMEOUT, run_on_host(command, "")).await;
    let table = table.unwrap_or(Err(CommandError::TimedOut(TIMEOUT.into())));
    let load = table.and_then(|table| Ok(read(&table).ok_or(io::Error::other(format!("it prints {table}")))?));
    load.inspect_err(|error| tracing::warn!(%error, "nvidia-smi fails, so no sample is sent")).ok()
}

/// The load of the busiest GPU, and the memory load of all GPUs together.
fn read(table: &str) -> Option<Load> {
    let [mut busiest, mut used, mut total] = [0.0_f64; 3];
    for line in table.lines() {
        let mut cells = line.split(',').map(|cell| cell.trim().parse::<u32>().ok().map(f64::from));
        busiest = busiest.max(cells.next()?? / 100.0);
        used += cells.next()??;
        total += cells.next()??;
    }
    Some(Load { gpu: busiest, gpu_memory: ratio(used, total), ..Load::default() })
}

#[test]
fn the_busiest_gpu_counts_and_the_memory_of_all() {
    let load = read("35, 1000, 16000\n80, 7000, 16000\n0, 4000, 16000").unwrap();
    assert_eq!(read("[N/A], 4000, 16000"), None);
    assert_eq!((load.gpu, load.gpu_memory), (0.8, 0.25));
}
