//! Killing the server while it writes.
//!
//! The seed drives what the clients ask for and after which line of the log each kill comes. Where the kill then lands
//! is up to the machine, so the rounds go on until enough have landed between two pieces of a checkpoint.

mod deployer;
mod patcher;
mod provider;

use serde_json::Value;

use self::deployer::Deployer;
use self::patcher::Patcher;
use crate::harness::*;

const SEED: u64 = 20_240_229;
const FEWEST_ROUNDS: usize = 12;
const MOST_ROUNDS: usize = 100;
const FEWEST_TORN_CHECKPOINTS: usize = 3;

const HOSTS_IN_SERVICE: usize = 40;
/// Enough for a checkpoint to have three pieces.
const HOSTS: usize = 2100;

#[test]
fn no_kill_loses_an_acknowledged_write_or_leaves_half_a_deployment() {
    let home = Home::configured("[store]\ncheckpoint_every = 10\nkeep_events = 5");
    let mut server = home.serve().with_hosts(HOSTS_IN_SERVICE);
    server.post("/zone/v1/hosts", &hosts(HOSTS_IN_SERVICE + 1..=HOSTS, false)).ok();
    let mut dice = Dice(SEED);
    let mut deployers = ["red", "green", "blue"].map(|tenant| Deployer::new(tenant, Dice(dice.roll(u64::MAX))));
    let mut patchers = [1, 2].map(|first| Patcher::new((first..=HOSTS).step_by(150)));
    let mut rounds = 0;
    let mut torn_checkpoints = 0;
    let mut revision = server.revision();

    while rounds < FEWEST_ROUNDS || torn_checkpoints < FEWEST_TORN_CHECKPOINTS {
        assert!(rounds < MOST_ROUNDS, "only {torn_checkpoints} of {rounds} kills landed in a checkpoint");
        let api = Api::clone(&server);
        let log = std::thread::scope(|scope| {
            // Owned here, so that a failure ends the server, and with it the clients.
            let mut server = server;
            deployers.iter_mut().for_each(|deployer| _ = scope.spawn(|| deployer.write_until_cut_off(&api)));
            patchers.iter_mut().for_each(|patcher| _ = scope.spawn(|| patcher.write_until_cut_off(&api)));
            wait_for_the_moment(&mut server, rounds, &mut dice);
            server.kill()
        });
        rounds += 1;
        torn_checkpoints += usize::from(died_between_pieces(&home, &log));
        assert_eq!(log.iter().find(|entry| entry["level"] != "INFO"), None);

        server = home.serve();
        let committed = log.iter().filter_map(|entry| entry["revision"].as_u64());
        let reached = committed.chain(deployers.iter().map(|deployer| deployer.revision)).fold(revision, u64::max);
        revision = server.revision();
        assert!(revision >= reached, "kill {rounds} took the zone from revision {reached} back to {revision}");
        let applications = server.get("/zone/v1/application").ok();
        let nodes = server.get("/zone/v1/nodes").ok();
        deployers.iter_mut().for_each(|deployer| deployer.verify(&applications["applications"], &nodes["nodes"]));
        patchers.iter_mut().for_each(|patcher| patcher.verify(&server));
        server.assert_sound();
    }

    println!("{rounds} kills, {torn_checkpoints} of them between the pieces of a checkpoint; revision {revision}");
    let status = server.status();
    assert_eq!(
        status["hosts"],
        serde_json::json!({"provisioned": HOSTS - HOSTS_IN_SERVICE, "active": HOSTS_IN_SERVICE})
    );
    assert!(number(&status["events_since"]) > 0, "the log was never pruned, so no start depended on a checkpoint");
    assert!(deployers.iter().any(Deployer::has_removed_one), "the clients never got as far as a removal");
}

/// Kills come in turn at any time, early in the first checkpoint, and in one that follows a finished one.
fn wait_for_the_moment(server: &mut Server, round: usize, dice: &mut Dice) {
    let (milestones, most_commits) = match round % 3 {
        0 => (&[][..], 60),
        1 => (&["checkpoint begun"][..], 20),
        _ => (&["checkpoint written", "checkpoint begun"][..], 20),
    };
    let commits = std::iter::repeat_n(&"committed", dice.roll(most_commits) as usize);
    milestones.iter().chain(commits).for_each(|message| _ = server.wait_for_log(message));
}

/// Whether the log ends in a checkpoint, and the store has pieces of it that do not count yet.
fn died_between_pieces(home: &Home, log: &[Value]) -> bool {
    let last = log.iter().rfind(|entry| text(&entry["message"]).starts_with("checkpoint"));
    let Some(begun) = last.filter(|entry| entry["message"] == "checkpoint begun") else { return false };
    // Opening the database would mend it, and that is for the server to do.
    let copy = tempfile::tempdir().unwrap();
    for name in ["zone.sqlite", "zone.sqlite-wal"] {
        std::fs::copy(home.path("data").join(name), copy.path().join(name)).unwrap();
    }
    let sql = "SELECT count(*) > 0 FROM chunks, extent WHERE revision = ?1 AND revision != checkpoint_revision";
    let database = rusqlite::Connection::open(copy.path().join("zone.sqlite")).unwrap();
    database.query_row(sql, [begun["revision"].as_i64()], |row| row.get(0)).unwrap()
}

/// A xorshift generator.
struct Dice(u64);

impl Dice {
    /// A number from 1 to `sides`.
    fn roll(&mut self, sides: u64) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        1 + self.0 % sides
    }
}
