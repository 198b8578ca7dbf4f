//! What goes into a store comes out unchanged.

use std::sync::Arc;
use std::time::Duration;

use journal::{Cause, Entry, Event};
use types::{Action, ClusterType, Timestamp};
use zone::{Application, ChangeSet, ClusterRequest, Document, Draft, MemberId, Note, Prepared, Size};

use crate::harness::*;
use crate::specimens::{self, COUNT};

fn put_specimens(draft: &mut Draft) {
    for n in 0..COUNT {
        draft.put(specimens::node(n));
        draft.put_application(specimens::application(n));
        draft.put_snapshot(specimens::snapshot(n));
        draft.put_balancer(specimens::balancer(n));
        draft.put_secret(specimens::secret(n));
    }
    *draft.control_mut() = specimens::control();
}

/// Loads the zone from the log, and then from a checkpoint.
#[track_caller]
fn assert_survives(fixture: Fixture) -> Fixture {
    let fixture = fixture.reopened();
    fixture.assert_loads();

    fixture.checkpoint();
    let fixture = fixture.reopened();
    assert_eq!(fixture.journal.load().unwrap().log_bytes, 0);
    fixture.assert_loads();
    fixture
}

#[test]
fn every_field_and_every_word_survives_the_log_and_a_checkpoint() {
    let mut fixture = Fixture::new();
    fixture.commit(put_specimens);
    assert_survives(fixture);
}

#[test]
fn what_is_absent_stays_absent_and_what_is_empty_or_zero_stays_present() {
    let mut fixture = Fixture::new();
    let mut zeroed = host("zeroed");
    zeroed.site.extra_id = Some(String::new());
    zeroed.site.model = Some(String::new());
    zeroed.site.time_to_live = Some(Duration::ZERO);
    zeroed.site.empty_at = Some(Timestamp::default());
    zeroed.status.firmware_checked_at = Some(Timestamp::default());
    let plain = ClusterRequest::new(ClusterType::Container, Size::default().into());
    let emptied = ClusterRequest { run: Some(Default::default()), max_per_domain: Some(0), ..plain.clone() };
    let document = Document {
        account: None,
        host_ttl: None,
        clusters: [(the("plain"), Box::new(plain)), (the("emptied"), Box::new(emptied))].into(),
    };

    fixture.commit(|draft| {
        draft.put(host("bare"));
        draft.put(zeroed);
        draft.put_application(Application::new(the("shop.bare.default")));
        draft.put_application(Application {
            document: Some(Arc::new(document)),
            prepared: Some(Arc::new(Prepared {
                document: Arc::default(),
                members: Vec::new(),
                sizes: [].into(),
                stale: false,
                given_up: [].into(),
            })),
            clusters: [(the("plain"), Default::default())].into(),
            ..Application::new(the("shop.empty.default"))
        });
    });
    assert_survives(fixture);
}

#[test]
fn later_entries_replace_and_delete_what_a_checkpoint_has() {
    let mut fixture = Fixture::new();
    fixture.commit(put_specimens);
    fixture.checkpoint();
    let early = fixture.zone.clone();

    fixture.commit(|draft| {
        draft.put(host(specimens::node(0).hostname.as_str()));
        draft.delete(&specimens::node(1).hostname, specimens::permit(0));
        draft.delete(&specimens::node(2).hostname, specimens::permit(0));
        draft.put_application(Application::new(specimens::application(0).id));
        draft.delete_application(&specimens::application(1).id);
        draft.delete_secret(&specimens::secret(0).id);
        draft.delete_snapshot(&specimens::snapshot(0).name);
        draft.delete_balancer(&specimens::balancer(0).id);
        *draft.control_mut() = Default::default();
    });
    fixture.commit(|draft| draft.put(specimens::node(2)));
    assert_eq!(fixture.journal.follow(&early, fixture.extent()).unwrap().0.records(), fixture.zone.records());
    assert_survives(fixture);
}

#[test]
fn no_record_falls_between_the_pieces_of_a_checkpoint() {
    for (hosts, applications, pieces) in [(0, 0, 1), (1000, 0, 1), (999, 2, 2), (1000, 1, 2), (1, 1999, 2)] {
        let mut fixture = Fixture::new();
        fixture.commit(|draft| {
            (0..hosts).for_each(|n| draft.put(host(&format!("h{n}"))));
            (0..applications).for_each(|n| draft.put_application(Application::new(the(&format!("shop.a{n}.default")))));
            *draft.control_mut() = specimens::control();
        });
        assert_eq!(assert_survives(fixture).extent().checkpoint.chunks, pieces);
    }
}

#[test]
fn nodes_of_one_cluster_share_it_in_memory_once_they_are_loaded() {
    let mut fixture = Fixture::new();
    for name in ["first", "second"] {
        fixture.commit(|draft| draft.put(zone::Node { hostname: the(name), ..specimens::node(0) }));
    }
    let nodes = fixture.journal.load().unwrap().records.nodes;
    assert!(std::ptr::eq(nodes[&the("first")].cluster().unwrap(), nodes[&the("second")].cluster().unwrap()));
}

#[test]
fn an_event_survives_with_every_kind_of_note() {
    let note = |(index, &action): (u32, _)| Note {
        action,
        subject: format!("node{index}"),
        member: (index > 0).then(|| MemberId { application: the("shop.search.blue"), cluster: the("db"), index }),
        detail: format!("detail {index} → more"),
    };
    let notes = (0..).zip(Action::ALL).map(note).collect();
    let event = Event { revision: 1, at: day(9), cause: Cause::new("åse", "spring sale"), notes };
    let fixture = Fixture::new();

    fixture.journal.append(0, &[Entry::new(&event, &ChangeSet::default())]).unwrap();
    assert_eq!(fixture.reopened().journal.events(0, 10), Ok(vec![event]));
}
