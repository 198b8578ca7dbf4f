//! Switching machines and their agents on and off.

use std::path::Path;

use agent::{Files, Identity, Store};
use tokio::task::spawn_local;
use tokio::time::Instant;

use super::platform::Machine;
use super::world::{Shared, World};
use crate::hosts::{AGENT_FOLDER, Task};

/// Boots a machine unless it runs, and starts its agent unless that does.
pub(super) fn boot(shared: &Shared, host: usize) {
    let World { hosts, rng, .. } = &mut *shared.borrow_mut();
    let Some(machine) = hosts.get_mut(host).filter(|machine| machine.agent.is_none()) else { return };
    let store = Store::on(machine.disk.clone(), AGENT_FOLDER.into());
    if machine.disk.make_folder(Path::new(AGENT_FOLDER), 0o700).is_ok() {
        let _ =
            store.save_identity(&Identity { hostname: machine.name.clone(), secret: String::new(), is_enrolled: true });
    }
    let booted_at = *machine.booted_at.get_or_insert_with(|| {
        machine.disk.set(agent::BOOT_ID_FILE, &format!("{:x}", rng.range(0..=u64::MAX - 1)));
        Instant::now()
    });
    let platform = Machine { shared: shared.clone(), host, booted_at, clock_rate: machine.clock_rate };
    let life = machine.agent.insert(Task::default()).0.clone();
    let commands = agent::Commands {
        reboot: None,
        upgrade_os: None,
        os_version: None,
        check_firmware: None,
        upgrade_agent: None,
        boot_id_file: agent::BOOT_ID_FILE.into(),
    };
    spawn_local(async move { life.live(agent::manage(platform.into(), store.into(), commands)).await });
}

impl World {
    pub(super) fn cut_power(&mut self, host: usize) {
        let Some(machine) = self.hosts.get_mut(host) else { return };
        (machine.booted_at, machine.agent, machine.service, machine.port, machine.thaws_at) = Default::default();
        machine.watchdogs.clear();
        machine.disk.lose_power(|| self.rng.one_in(2));
    }

    /// Freezes or thaws a machine's agent, and with `is_whole` its watchdogs too.
    pub(super) fn set_frozen(&self, host: usize, is_whole: bool, is_frozen: bool) {
        let Some(machine) = self.hosts.get(host) else { return };
        let watchdogs = machine.watchdogs.values().filter(|_| is_whole);
        machine.agent.iter().chain(watchdogs).for_each(|task| task.set_frozen(is_frozen));
    }
}
