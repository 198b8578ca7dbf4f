//! Taking kept copies back, and going on from a backup.

use rules::restoring::{self, Seen};

use super::*;

#[test]
fn recovering_swaps_a_copy_with_its_replacement_and_deletes_neither() {
    let mut world = World::holding(content(1).managed());
    world.fail_with("h01", true, "").unwrap();
    world.settle();
    world.hear("h02-1", Report::HEALTHY);
    world.attempt(|draft| operations::recover(draft, &[the("h01")])).unwrap();
    world.hear("h01-1", Report::HEALTHY);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01 h01-1 h02-1"), "active active inactive");
    assert_eq!(world.sizes("db"), World::holding(content(1)).sizes("db"));
}

#[test]
fn a_voter_that_its_quorum_has_forgotten_is_not_taken_back_while_a_majority_is_up() {
    let mut world = World::holding(content(3).quorum());
    world.hear("h01-1", Report::DOWN);
    world.wait_minutes(11);
    world.hear("h04-1", Report::HEALTHY);
    world.settle();
    assert_says(world.attempt(|draft| operations::recover(draft, &[the("h01-1")])).unwrap_err(), "has forgotten it");
}

#[test]
fn a_restored_zone_fails_and_wipes_nothing_and_no_longer_trusts_what_it_knew_of_kept_copies() {
    let mut world = World::after_a_failure();
    world.hear("h04-1", Report::HEALTHY);
    world.run(restoring::restore);
    world.hear("h02-1", Report::DOWN);
    world.wait_minutes(30 * DAY);
    assert_eq!(world.states("h01-1 h02-1"), "failed active");
    world.hear("h02-1", Report::HEALTHY);
    world.run(operations::resume);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01-1"), "failed");
}

#[test]
fn a_node_that_is_reserved_in_a_backup_may_have_run_since_and_is_kept() {
    let mut world = World::holding(content(1).run_with(""));
    world.prepare(BANK, [content(1).run_with("").named("ledger")]);
    let reserved = world.zone.nodes_of(&the(BANK)).next().unwrap().hostname.clone();
    world.run(restoring::restore);
    world.run(operations::resume);
    world.wait_minutes(HOUR);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states(reserved.as_str()), "inactive");
}

#[test]
fn a_node_that_is_recovered_while_it_is_down_is_not_failed_again_as_a_mere_copy() {
    let mut world = World::after_a_failure();
    world.hear("h04-1", Report::HEALTHY);
    world.attempt(|draft| operations::recover(draft, &[the("h01-1")])).unwrap();
    world.hear("h01-1", Report::DOWN);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01-1"), "active");
}

#[test]
fn an_old_store_is_noticed_even_when_it_has_made_more_commits_than_the_agent_saw() {
    let mut world = World::holding(content(1));
    let seen = |revision, zone: &zone::Zone| Seen { epoch: 0, revision, issuer: Some(restoring::issuer(zone)) };
    let [known, unknown] = [0, 1].map(|later| seen(world.zone.revision() + later, &world.zone));
    world.skip_minutes(1);
    world.restart();
    world.add_hosts(5, host());
    world.run(|draft| restoring::catch_up_with(draft, known));
    assert!(!world.zone.is_restored());
    world.run(|draft| restoring::catch_up_with(draft, unknown));
    assert!(world.zone.is_restored() && !restoring::is_behind(&world.zone, unknown));
}

#[test]
fn reactivating_the_only_copy_displaces_its_empty_replacement() {
    let mut world = World::holding(content(1).replicated());
    world.fail_with("h01-1", true, "").unwrap();
    world.hear("h02-1", Report::HEALTHY);
    world.attempt(|draft| operations::reactivate(draft, &the("h01-1"), types::Agent::Operator)).unwrap();
    world.hear("h01-1", Report::HEALTHY);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01-1 h02-1"), "active inactive");
}

#[test]
fn recovering_withdraws_a_failure_that_waits_for_room() {
    for named in ["h01", "h01-1"] {
        let mut world = World::holding(content(6).managed());
        world.fail_with("h01", true, "db").unwrap();
        world.attempt(|draft| operations::recover(draft, &[the(named)])).unwrap();
        world.add_hosts(1, host());
        world.wait_minutes(365 * DAY);
        assert_eq!(
            (world.states("h01 h01-1"), world.node("h01-1").holding().unwrap().given_up),
            ("active active".into(), None)
        );
    }
}

#[test]
fn a_quorum_whose_last_voter_is_discarded_starts_from_scratch() {
    let mut world = World::holding(content(1).quorum());
    world.fail_with("h01-1", true, "").unwrap();
    assert_eq!(world.hosts("db"), "");
    world.attempt(|draft| operations::discard(draft, &[the("h01-1")])).unwrap();
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "h02");
}

#[test]
fn a_holder_that_has_been_down_since_a_restore_is_not_replaced_automatically() {
    let mut world = World::holding(content(3).replicated());
    world.run(restoring::restore);
    world.run(operations::resume);
    world.hear("h01-1", Report::DOWN);
    world.hear("h02-1 h03-1", Report::HEALTHY);
    world.wait_minutes(DAY);
    assert_eq!(world.states("h01-1"), "active");
    world.hear("h01-1", Report::HEALTHY);
    world.hear("h01-1", Report::DOWN);
    world.wait_minutes(11);
    assert_eq!(world.states("h01-1"), "failed");
}

#[test]
fn a_restored_zone_withdraws_the_wipes_that_rested_on_other_copies() {
    let mut world = World::after_a_failure();
    world.hear("h04-1", Report::HEALTHY);
    world.wait_minutes(4 * DAY + 1);
    assert_eq!(world.states("h01-1"), "dirty");
    world.run(restoring::restore);
    world.run(operations::resume);
    world.hear("h02-1 h03-1 h04-1", Report::HEALTHY);
    world.wait_minutes(365 * DAY);
    assert_says(world.grounds("h01-1").unwrap_err(), "no other node is known to have all of it");
}

#[test]
fn a_restored_zone_keeps_a_bought_host_without_an_agent_until_an_operator_has_checked_it() {
    let mut world = World::buying().configured(|it| it.gate.trust_unmanaged_content = false);
    world.deploy(SHOP, [container(1)]);
    world.work();
    let host = "host100.zone.internal";
    world.run(restoring::restore);
    world.run(operations::resume);
    world.remove_application(SHOP);
    world.work_for(48, 3600);
    assert_eq!(Vec::from_iter(rules::data::unchecked_hosts(&world.zone).map(Hostname::as_str)), [host]);
    assert_eq!(world.states(host), "active");
    world.attempt(|draft| operations::discard(draft, &[the(host)])).unwrap();
    world.work_for(48, 3600);
    assert_eq!(world.fleet(), "");
}
