//! Elections, at the corners that the simulator's model of a service does not have.

use rules::agents::Heartbeat;
use rules::health::Report;
use rules::operations::{self, Overrides};
use rules::primaries;
use serde_json::json;
use types::{ReplicaReport, Term};

use crate::harness::*;

fn database(nodes: u32) -> Cluster {
    let hooks = json!({"position": ["a"], "promote": ["b"], "follow": ["c"], "demote": ["d"]});
    content(nodes)
        .with(|it| it.run = serde_json::from_value(json!({"image": "db:1", "primary": {"hooks": hooks}})).ok())
}

impl World {
    fn term(&self) -> Term {
        primaries::term_of(&self.zone, self.zone.nodes_of(&the(SHOP)).next().unwrap()).unwrap().clone()
    }

    /// The primary, its confirmers, and `synchronous`.
    fn roles(&self) -> String {
        let term = self.term();
        let primary = term.primary().map_or("none".into(), |it| it.hostname.to_string());
        format!(
            "{primary}: {} of {}",
            term.quorum.synchronous,
            spaced(term.quorum.confirmers.iter().map(|it| &it.hostname))
        )
    }

    /// A healthy node's agent has done all that the latest term asks, and is granted its lease by all.
    fn say(&mut self, name: &str, position: u64, change: impl FnOnce(&mut ReplicaReport)) {
        let (node, term) = (self.node(name), self.term());
        let mut replica = ReplicaReport {
            version: term.version,
            position: Some(position),
            data_term: u64::from(position > 0),
            is_in_step: term.primary().is_some(),
            is_demoted: !term.is_primary(node.id.as_str()),
            is_lease_over: true,
            granting: self.zone.nodes_of(&the(SHOP)).map(|it| it.id.to_string()).collect(),
            ..ReplicaReport::default()
        };
        change(&mut replica);
        let nodes = vec![(node.id.clone(), Report { replica: Some(replica), ..Report::HEALTHY }, None)];
        let heartbeat = Heartbeat { host: node.parent.clone().unwrap(), status_message: None, nodes, strays: None };
        self.attempt(|draft| heartbeat.take(draft, types::Timestamp::NEVER)).unwrap();
    }

    /// These nodes report until the zone has no more to ask of them.
    fn agree(&mut self, names: &str, position: u64) {
        (0..6).for_each(|_| names.split(' ').for_each(|name| self.say(name, position, |_| ())));
    }
}

fn running(nodes: u32, names: &str) -> World {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [database(nodes)]);
    world.pass(job("PrimaryElector"));
    world.agree(names, 100);
    world
}

#[test]
fn a_single_node_takes_writes_alone_until_its_first_replica_has_caught_up() {
    let mut world = running(1, "h01-1");
    world.deploy(SHOP, [database(2)]);
    world.agree("h01-1", 100);
    assert_eq!(world.roles(), "h01-1: 0 of ");
    world.agree("h01-1 h02-1", 100);
    assert_eq!(world.roles(), "h01-1: 1 of h02-1");
}

#[test]
fn a_primary_that_has_lost_data_is_not_chosen_again() {
    let mut world = running(3, "h01-1 h02-1 h03-1");
    world.say("h01-1", 0, |it| it.is_primary_lost = true);
    world.say("h01-1", 0, |it| it.has_waited = true);
    assert_eq!(world.roles(), "none: 1 of h02-1 h03-1");
    world.say("h02-1", 100, |_| ());
    world.say("h03-1", 101, |_| ());
    assert_eq!(world.term().primary().unwrap().hostname.as_str(), "h03-1");
}

#[test]
fn a_former_primary_that_is_ahead_of_its_successor_confirms_nothing_for_it() {
    let mut world = running(3, "h01-1 h02-1 h03-1");
    world.say("h01-1", 102, |it| it.is_primary_lost = true);
    for (node, position) in [("h01-1", 102), ("h02-1", 100), ("h03-1", 101)] {
        world.say(node, position, |it| it.is_demoted = true);
    }
    assert_eq!(world.roles(), "h03-1: 1 of h02-1");
}

#[test]
fn force_takes_an_empty_node_only_by_name_and_lapses() {
    let mut world = running(2, "h01-1 h02-1");
    world.attempt(|draft| operations::fail(draft, &[the("h01-1")], &Overrides::force(true), "")).unwrap();
    world.redeploy(SHOP);
    world.pass(job("PrimaryElector"));
    let force = |world: &mut World, to: Option<&str>| {
        world.attempt(|draft| primaries::request(draft, &the(SHOP), None, to.map(the).as_ref(), true)).unwrap();
        world.say("h03-1", 0, |it| it.has_waited = true);
    };
    force(&mut world, None);
    assert_eq!(world.term().primary(), None);

    world.skip_minutes(3);
    world.pass(job("PrimaryElector"));
    assert!(matches!(world.term().phase, types::Phase::Election { force: None, .. }));

    force(&mut world, Some("h03-1"));
    assert_eq!(world.roles(), "h03-1: 1 of ");
}

#[test]
fn a_primary_is_not_taken_out_while_its_confirmers_could_not_succeed_it() {
    let mut world = running(3, "h01-1 h02-1 h03-1");
    world.hear("h01-1 h02-1", Report::DOWN);
    let refusal =
        world.attempt(|draft| operations::fail(draft, &[the("h01-1")], &Overrides::default(), "")).unwrap_err();
    assert!(refusal.to_string().contains("h01-1"), "{refusal}");
    assert!(world.stuck().contains("waits to hear that from h02-1"), "{}", world.stuck());
}
