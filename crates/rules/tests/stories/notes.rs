//! What a commit is said to have done.

use zone::Removal;

use crate::harness::*;

fn notes(world: &World) -> Vec<String> {
    world.changes.notes().iter().map(|note| format!("{} {}: {}", note.action, note.subject, note.detail)).collect()
}

#[test]
fn a_first_deployment_lists_the_application_and_then_its_nodes_by_cluster_and_index() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [container(1).of("4/16/100"), content(2)]);
    assert_eq!(
        notes(&world),
        [
            "add shop.search.default: application with clusters: db, web",
            "add h01-2: active on h01 with 2 vcpu, 8 GB memory, 50 GB disk",
            "add h02-1: active on h02 with 2 vcpu, 8 GB memory, 50 GB disk",
            "add h01-1: active on h01 with 4 vcpu, 16 GB memory, 100 GB disk",
        ]
    );
}

#[test]
fn a_node_that_retires_says_why_and_one_that_comes_back_or_leaves_says_so() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    world.deploy(SHOP, [content(1)]);
    assert_eq!(notes(&world)[1..], ["retire h02-1: its group has more nodes than are wanted"]);
    world.deploy(SHOP, [content(2)]);
    assert_eq!(notes(&world)[1..], ["unretire h02-1: it stays after all"]);

    world.must(LetGo(Removal::KeepData), "h02-1");
    world.deploy(SHOP, [content(1)]);
    assert_eq!(notes(&world)[1..], ["release h02-1: active -> inactive; removable true -> false"]);
}

#[test]
fn a_resize_gives_the_numbers_that_change() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world.deploy(SHOP, [content(1).of("4/8/75")]);
    assert_eq!(
        notes(&world),
        [
            "update shop.search.default: document changed; size of db 1 node of 2 vcpu, 8 GB memory, 50 GB disk -> 1 node of 4 vcpu, 8 GB memory, 75 GB disk",
            "resize h01-1: 2 -> 4 vcpu; 50 -> 75 GB disk"
        ]
    );
}

#[test]
fn a_patch_names_each_field_that_it_changed() {
    let mut world = World::new().and_hosts(1, host().labelled("pci", "yes"));
    let patched = world.patch("h01", |it| {
        it.want_to_retire = Some(true);
        it.labels = Some([].into());
        it.failure_domain = Some(Some(the("a")));
    });
    patched.unwrap();
    assert_eq!(notes(&world), ["update h01: wantToRetire set; failure domain none -> a; label pci yes -> none"]);
}

#[test]
fn a_renewed_reservation_and_a_deleted_node_are_noted_too() {
    let mut world = World::with_hosts(1);
    world.prepare(SHOP, [content(1)]);
    world.prepare(SHOP, [content(1)]);
    assert_eq!(notes(&world), ["update h01-1: reserved again"]);

    world.must(Expire, "h01-1");
    assert_eq!(notes(&world), ["move h01-1: reserved -> dirty"]);
    world.must(Ready, "h01-1");
    assert_eq!(notes(&world), ["delete h01-1: was dirty"]);
}
