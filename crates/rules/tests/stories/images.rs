//! Which image a node runs.

use serde_json::json;
use types::Image;

use crate::harness::*;

fn image(world: &World, node: &str) -> String {
    spaced(rules::images::wanted(&world.zone, &world.node(node)))
}

fn running(image: &str) -> Cluster {
    container(2).version("8.1.2").with(|it| it.run.get_or_insert_default().image = Some(the(image)))
}

fn strict() -> World {
    let world = World::vespa().and_hosts(2, host().gpus(1, "T4", 16));
    world.configured(|it| (it.images.tenant, it.images.tenant_gpu) = (Some(the("registry.example.com/acme/db")), None))
}

#[test]
fn a_strict_zone_pulls_a_clusters_image_from_its_own_registry_and_any_other_runs_what_is_named() {
    let mut strict = strict();
    let mut generic = World::with_hosts(2);
    for world in [&mut strict, &mut generic] {
        world.deploy(SHOP, [running("other.example.com:5000/acme/special:1")]);
    }
    assert_eq!(image(&strict, "h01-1"), "registry.example.com/acme/special:8.1.2");
    assert_eq!(image(&generic, "h01-1"), "other.example.com:5000/acme/special:1");
}

#[test]
fn a_registry_is_all_but_the_last_two_segments_and_a_strict_zone_needs_one() {
    assert_eq!(
        the::<Image>("registry.example.com/project/repo/acme/db:1").registry(),
        Some("registry.example.com/project/repo")
    );
    assert_says(strict().try_deploy(SHOP, [running("registry.example.com/db")]).unwrap_err(), "two more segments");
}

#[test]
fn the_image_for_gpus_wins_and_must_be_there_and_a_flag_changes_the_tag() {
    let cluster = || [container(2).version("8.1.2").gpus(1)];
    assert_says(strict().try_deploy(SHOP, cluster()).unwrap_err(), "tenant_gpu_image");
    let mut world = strict().configured(|it| it.images.tenant_gpu = Some(the("gpus.example.com/acme/db")));
    world.deploy(SHOP, cluster());
    for (flag, tag) in [("", "8.1.2"), ("debug", "8.1.2.debug"), ("9.10.11", "9.10.11")] {
        world.set_flag("wanted-docker-tag", json!(flag));
        assert_eq!(image(&world, "h01-1"), format!("gpus.example.com/acme/db:{tag}"));
    }
}
