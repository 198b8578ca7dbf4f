//! Where logs go.

use rules::archives;
use zone::ArchiveOwner;

use crate::harness::*;

#[test]
fn a_node_uses_its_tenants_archive_unless_it_is_in_an_account_of_its_own() {
    let world = World::new()
        .configured(|it| (it.cloud.account, it.cloud.isolated_accounts) = (Some(the("000000000000")), true));
    let mut world = world.and_hosts(1, host().with(|it| it.site.pool.hostnames = all("h432a.prod.tld")));
    world.deploy("t.music.main", [content(1).named("default")]);
    let set = |world: &mut World, whose, uri| world.attempt(|draft| archives::set(draft, whose, Some(the(uri))));
    let uri = |world: &World| {
        archives::of(&world.zone, &world.node("h432a.prod.tld")).map(|(base, folder)| format!("{base}{folder}"))
    };
    set(&mut world, ArchiveOwner::Tenant(the("t")), "scheme://bucket/dir").unwrap();
    assert_eq!(uri(&world).unwrap(), "scheme://bucket/dir/t/music/main/default/h432a/");

    world.rewrite("h432a.prod.tld", |node| node.account = Some(the("111222333444")));
    assert_eq!(uri(&world), None);
    assert!(set(&mut world, ArchiveOwner::Account(the("000000000000")), "s3://ours").is_err());
    set(&mut world, ArchiveOwner::Account(the("111222333444")), "s3://theirs").unwrap();
    assert_eq!(uri(&world).unwrap(), "s3://theirs/t/music/main/default/h432a/");
}
