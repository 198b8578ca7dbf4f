//! Real agents, rebooting and upgrading their hosts. A host's OS and its boot are files, which its commands change.

use serde_json::Value;

use crate::harness::*;

const HOSTS: [&str; 3] = ["h1", "h2", "h3"];

fn home() -> Home {
    let home = Home::configured(
        "zone.spare_hosts = 0\nmaintenance.hosts_percent = 100\n[timing]\nsilence = '8s'\nos_upgrade = '0s'",
    );
    for host in HOSTS {
        [("os", "12.1"), ("boot", "first")]
            .into_iter()
            .for_each(|(name, text)| home.write(&format!("{host}.{name}"), text));
    }
    home
}

fn fleet<'a>(home: &'a Home, more: &[&str]) -> Fleet<'a> {
    let flags = [
        "--allow-processes",
        "--boot-id-file={host}.boot",
        "--os-version-command=cat {host}.os",
        "--reboot-command=touch {host}.rebooting",
    ];
    let fleet = Fleet::with_flags(home, 3, &[&flags, more].concat());
    fleet.server.put(SHOP, &service(3, "one")).ok();
    fleet.settled(SHOP_ID, 3, |_| true);
    fleet
}

/// Plays the hardware of the next host that is told to reboot, and returns that host.
fn reboot_one(home: &Home, fleet: &mut Fleet) -> &'static str {
    let is_going_down = |host: &&str| std::fs::remove_file(home.path(&format!("{host}.rebooting"))).is_ok();
    let host = eventually("a host reboots", || {
        HOSTS.into_iter().find(is_going_down).ok_or_else(|| fleet.server.cli(&["status"]).stdout)
    });
    assert_eq!(HOSTS.map(|it| fleet.pid(&format!("{it}-1")).is_none()), HOSTS.map(|it| it == host));
    fleet.kill_agent(host);
    home.write(&format!("{host}.boot"), fleet.server.revision().to_string());
    fleet.start(host);
    host
}

fn await_words(fleet: &Fleet, command: &str, words: &str) {
    await_text(words, || fleet.server.cli(&[command]).stdout);
}

#[test]
fn a_fleet_gets_a_new_os_one_host_of_a_cluster_at_a_time_and_a_pending_reboot_goes_with_that() {
    let home = home();
    let mut fleet = fleet(&home, &["--os-upgrade-command=echo $WANTED_VERSION > {host}.os"]);
    fleet.server.cli(&["pause"]).succeeded();
    assert_says(fleet.server.cli(&["reboot", "h1-1"]).failed(), "there is no host h1-1");
    fleet.server.cli(&["upgrade", "os", "12.2"]).succeeded();
    assert_says(fleet.server.cli(&["upgrade"]).succeeded(), "0 done, 0 under way, 3 to go\n! the zone is paused");
    fleet.server.cli(&["resume"]).succeeded();
    await_words(&fleet, "upgrade", "3 under way");
    fleet.server.cli(&["reboot", "--all"]).succeeded();

    let first = reboot_one(&home, &mut fleet);
    let is_pending = |fleet: &Fleet, host: &str| {
        let host = fleet.server.node(host);
        host["currentRebootGeneration"] != 1 || host["currentOsVersion"] != "12.2.0"
    };
    let mut reboots = vec![first];
    eventually("every host has its new OS", || {
        if HOSTS.iter().any(|host| home.path(&format!("{host}.rebooting")).exists()) {
            reboots.push(reboot_one(&home, &mut fleet));
        }
        HOSTS.iter().find(|host| is_pending(&fleet, host)).map_or(Ok(()), |host| Err(host.to_string()))
    });
    // The first host may have begun before the reboot was asked for.
    assert_eq!(reboots.iter().filter(|&&host| host != first).count(), 2);
    await_words(&fleet, "upgrade", "3 done, 0 under way, 0 to go");
    fleet.settled(SHOP_ID, 3, |_| true);
}

#[test]
fn a_host_that_comes_back_with_its_old_os_halts_the_upgrade() {
    let home = home();
    let mut fleet = fleet(&home, &["--os-upgrade-command=true"]);
    fleet.server.cli(&["upgrade", "os", "12.2"]).succeeded();
    let host = reboot_one(&home, &mut fleet);
    await_words(&fleet, "upgrade", &format!("is halted, since {host} did not come up with it"));
}

#[test]
fn an_agent_that_is_restarted_during_an_installation_waits_for_it_and_the_os_counts_only_after_a_reboot() {
    let home = home();
    let install = "--os-upgrade-command=echo 12.2 > {host}.os; touch {host}.begun; \
                   while [ -e {host}.os ] && [ ! -e go ]; do sleep 0.1; done; echo done";
    let mut fleet = fleet(&home, &[install]);
    fleet.server.cli(&["upgrade", "os", "12.2"]).succeeded();
    let has_begun = |host: &&str| home.path(&format!("{host}.begun")).exists();
    let host = eventually("it has begun", || HOSTS.into_iter().find(has_begun).ok_or_else(String::new));
    fleet.kill_agent(host);
    fleet.start(host);
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(fleet.pid(&format!("{host}-1")), None);

    home.write("go", "");
    eventually("it reboots", || home.path(&format!("{host}.rebooting")).exists().then_some(()).ok_or_else(String::new));
    assert_eq!(fleet.server.node(host)["currentOsVersion"], "12.1.0");
}

#[test]
fn a_command_that_fails_or_is_missing_is_told_and_the_nodes_run_on() {
    let home = home();
    let fleet = fleet(&home, &["--os-upgrade-command=echo 'no space left' >&2; exit 3"]);
    fleet.server.cli(&["upgrade", "os", "12.2"]).succeeded();
    await_words(&fleet, "upgrade", "its --os-upgrade-command fails: no space left (exit status 3)");
    fleet.server.cli(&["upgrade", "firmware"]).succeeded();
    await_words(&fleet, "status", "its agent has no --firmware-command");
    fleet.settled(SHOP_ID, 3, |_| true);
    eventually("no host is suspended", || {
        HOSTS
            .iter()
            .find(|it| fleet.server.node(it)["orchestratorStatus"] != Value::Null)
            .map_or(Ok(()), |it| Err(it.to_string()))
    });
}

#[test]
fn firmware_is_checked_with_the_nodes_stopped_and_an_agent_is_replaced_with_them_running() {
    let home = home();
    let firmware = "--firmware-command=ls {host}/nodes/*/process.json >> running; echo {host} >> checked";
    let fleet = fleet(&home, &[firmware, "--agent-upgrade-command=echo $WANTED_VERSION >> {host}.agent"]);
    let read = |name: &str| std::fs::read_to_string(home.path(name)).unwrap_or_default();
    fleet.server.cli(&["upgrade", "firmware"]).succeeded();
    for host in HOSTS {
        eventually("it is checked", || {
            fleet.server.node(host).get("currentFirmwareCheck").map(drop).ok_or_else(|| read("checked"))
        });
    }
    fleet.settled(SHOP_ID, 3, |_| true);
    assert_eq!((read("checked").lines().count(), read("running")), (3, String::new()));

    fleet.server.cli(&["upgrade", "agents", "99.0"]).succeeded();
    fleet.explains("h1", "its agent is to have version 99.0.0, but its command has left version");
    assert_eq!((read("h1.agent"), starts(&fleet, "h1-1")), ("99.0.0\n".into(), "one 0; one 0; ".into()));
}

#[test]
fn nodes_are_kept_while_the_command_that_replaces_their_agent_hangs() {
    let home = home();
    let fleet =
        fleet(&home, &["--agent-upgrade-command=touch {host}.begun; while [ -e {host}.os ]; do sleep 0.1; done"]);
    fleet.server.cli(&["upgrade", "agents", "99.0"]).succeeded();
    let has_begun = |host: &&str| home.path(&format!("{host}.begun")).exists();
    let host = eventually("it has begun", || HOSTS.into_iter().find(has_begun).ok_or_else(String::new));
    fleet.explains(host, "the command for that is running");

    let node = format!("{host}-1");
    signal("KILL", fleet.pid(&node).unwrap());
    fleet.settled(SHOP_ID, 3, |_| starts(&fleet, &node).matches("one").count() == 2);
}
