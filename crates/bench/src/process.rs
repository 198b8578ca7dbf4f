//! The server that is measured, and what Linux says of it.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::{BenchResult, Caller, Setup, wrong};

const LONGEST_START: Duration = Duration::from_mins(5);

/// A server's process, which is killed when this value is dropped.
pub(crate) struct ServerProcess {
    child: Child,
    log: PathBuf,
    pub(crate) address: SocketAddr,
}

impl ServerProcess {
    pub(crate) fn start(setup: &Setup, folder: &Path, data: &Path, token: &str) -> BenchResult<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let log = folder.join("log");
        let zone_file = folder.join("zone.toml");
        fs::write(&zone_file, format!("timing.silence = '{}s'\n", setup.silence.as_secs()))?;
        let mut command = Command::new(&setup.program);
        command.args(["serve", "--listen", &address.to_string(), "--data"]).arg(data).arg("--config").arg(zone_file);
        command.env("NODEREPO_TOKEN", token);
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?).spawn()?;
        Ok(Self { child, log, address })
    }

    pub(crate) async fn until_healthy(&self, caller: &Caller) -> BenchResult {
        let began = Instant::now();
        while caller.get(api::HEALTH).await.is_err() {
            if began.elapsed() > LONGEST_START || self.stat().is_ok_and(|stat| stat.starts_with('Z')) {
                return Err(wrong(format!("the server did not start: {}", fs::read_to_string(&self.log)?)));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    /// The fields of the process's `stat` file, from its state on.
    fn stat(&self) -> BenchResult<String> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        Ok(stat.rsplit_once(") ").unwrap_or_default().1.into())
    }

    fn sum_of_fields(&self, first: usize, count: usize) -> BenchResult<u64> {
        Ok(self.stat()?.split(' ').skip(first).take(count).filter_map(|field| field.parse::<u64>().ok()).sum())
    }

    /// The process's CPU time, in user and in kernel mode together.
    pub(crate) fn cpu_time(&self) -> BenchResult<Duration> {
        Ok(Duration::from_millis(self.sum_of_fields(11, 2)? * 1000 / rustix::param::clock_ticks_per_second()))
    }

    pub(crate) fn resident_megabytes(&self) -> BenchResult<u64> {
        Ok((self.sum_of_fields(21, 1)? * rustix::param::page_size() as u64) >> 20)
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
