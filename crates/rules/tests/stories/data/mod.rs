//! The last copy of a cluster's data, in a zone that trusts no cluster to look after itself.

mod failing;
mod identity;
mod moving;
mod recovering;
mod relocating;

use rules::data::guard;
use rules::health::Report;
use rules::operations::{self, OperationError, Overrides};
use types::{Copies, FolderReport, Grounds, Hostname};

use crate::harness::*;

impl World {
    /// Six hosts, with a cluster on the first ones. A managed cluster's nodes are healthy.
    fn holding(cluster: Cluster) -> Self {
        let mut world = World::new().configured(|it| it.gate.trust_unmanaged_content = false).and_hosts(6, host());
        let nodes = cluster.request.size.nodes.min();
        let is_managed = cluster.request.is_managed();
        world.deploy(SHOP, [cluster]);
        if is_managed {
            world.hear(&first_nodes(1..=nodes), Report::HEALTHY);
        }
        world
    }

    fn finds(&mut self, hostname: &str, report: FolderReport) {
        let node = self.node(hostname);
        self.attempt(|draft| rules::agents::report_folder(draft, &node, report)).unwrap();
    }

    /// The grounds on which a node may be wiped now, or why it is kept.
    fn grounds(&self, hostname: &str) -> Result<Grounds, String> {
        let permit = guard::node(&self.zone, &self.node(hostname), self.now);
        permit.map(|permit| permit.grounds()).map_err(|kept| kept.to_string())
    }

    fn fail_with(&mut self, hostnames: &str, force: bool, given_up: &str) -> Result<(), OperationError> {
        let (hostnames, overrides) =
            (all::<Hostname, Vec<_>>(hostnames), Overrides { force, give_up_data: all(given_up) });
        self.attempt(|draft| operations::fail(draft, &hostnames, &overrides, "a story says so")).map(drop)
    }

    /// Three full copies, of which the first has failed and been replaced by `h04-1`.
    fn after_a_failure() -> Self {
        let mut world = World::holding(content(3).replicated());
        world.hear("h01-1", Report::DOWN);
        world.wait_minutes(11);
        assert_eq!(world.states("h01-1 h04-1"), "failed active");
        world
    }
}

#[test]
fn the_default_of_copies_follows_from_what_a_cluster_says_of_itself() {
    let cases = [
        (container(3), Copies::NONE),
        (content(3), Copies::ONE),
        (content(3).run_with("caught_up"), Copies::ONE),
        (content(4).in_groups(2), Copies::Count(2)),
        (content(3).quorum(), Copies::All),
        (container(3).quorum(), Copies::All),
        (content(3).run_with("caught_up role"), Copies::All),
        (content(2).copies("5"), Copies::Count(2)),
    ];
    for (cluster, expected) in cases {
        let world = World::holding(cluster);
        assert_eq!(world.zone.wanted_copies(&world.allocation("h01-1").cluster), Some(expected));
    }
}
