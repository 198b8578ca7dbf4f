//! What a request comes to: by environment, by profile, and within a range.

use rules::deployment::{Advice, DeployError, Deployment, Problem};
use rules::placement::Rejection;
use types::{Architecture, Environment, Profile, Range, RetireCause};
use zone::{Dimension, Settings};

use crate::harness::*;

fn zone_in(environment: Environment) -> World {
    World::of(Profile::Generic, environment).and_hosts(4, host())
}

#[track_caller]
fn problem(mut world: World, cluster: Cluster) -> Problem {
    match world.try_deploy(SHOP, [cluster]) {
        Err(DeployError::Invalid { problem, .. }) => problem,
        other => panic!("expected an invalid cluster, and got {other:?}"),
    }
}

fn advice(deployment: Deployment) -> Vec<Advice> {
    deployment.warnings.into_iter().map(|warning| warning.advice).collect()
}

#[test]
fn outside_prod_a_cluster_is_scaled_down_and_its_groups_with_it() {
    for (environment, nodes, expected) in [
        (Environment::Staging, 66, "0 1 2"),
        (Environment::Staging, 6, "0 | 1"),
        (Environment::Perf, 6, "0 1 2"),
        (Environment::Test, 6, "0"),
    ] {
        let mut world = zone_in(environment);
        world.deploy(SHOP, [content(nodes).in_groups(2).with(|it| it.size.group_size = Some(Range::between(3, 33)))]);
        assert_eq!(world.indices("db"), expected, "{nodes} nodes in {environment}");
    }
}

#[test]
fn in_dev_a_cluster_is_one_idle_node_on_the_cheapest_disk_and_its_owner_is_told() {
    let mut world = World::of(Profile::Vespa, Environment::Dev).and_hosts(1, host()).and_hosts(1, host().slow());
    let deployment = world.deploy(SHOP, [container(4).of("1/4/100").exclusive()]);

    assert_eq!([world.hosts("web"), world.sizes("web")], ["h02", "0.1/4/100"]);
    assert!(!world.allocation("h02-1").cluster.exclusive);
    assert_says(&deployment.warnings[0], "in dev it is scaled down to 1 node of 0.1 vcpu");
}

#[test]
fn a_required_cluster_keeps_its_size_in_dev() {
    let mut world = zone_in(Environment::Dev);
    assert_eq!(advice(world.deploy(SHOP, [content(2).required()])), []);
    assert_eq!(world.sizes("db"), "2/8/50 2/8/50");
}

#[test]
fn what_is_not_stated_gets_the_default_for_its_kind_of_cluster() {
    let mut world = World::vespa().and_hosts(2, host());
    let controllers = admin(1).named("cluster-controllers").of_default_size();
    world.deploy(SHOP, [content(2).of("0/16"), admin(1).of_default_size(), controllers]);

    assert_eq!(world.sizes("db"), "1.5/16/50 1.5/16/50");
    assert_eq!([world.sizes("admin"), world.sizes("cluster-controllers")], ["0.5/2/50", "0.25/1.32/10"]);
}

#[test]
fn an_admin_cluster_follows_the_architecture_of_the_zone() {
    let arm = host().with(|it| it.resources.hardware.architecture = Architecture::Arm64);
    let mut world = World::vespa().and_hosts(1, host()).and_hosts(1, arm);
    world = world.configured(|it| it.defaults.admin_architecture = Architecture::Arm64);
    world.deploy(SHOP, [admin(1).named("logserver").of_default_size()]);
    assert_eq!([world.hosts("logserver"), world.sizes("logserver")], ["h02", "0.5/2.5/50"]);
}

#[test]
fn only_the_vespa_profile_has_a_least_size() {
    World::with_hosts(2).deploy(SHOP, [container(2).of("0.01/0.1/1")]);

    let refusal = World::vespa().try_deploy(SHOP, [container(2).of("1/2/50")]).unwrap_err();
    assert_says(&refusal, "cluster web: it asks for 2 GB memory, and this zone's least is 4");
    assert_eq!(refusal.path(), ["clusters", "web", "resources", "memory_gb"]);

    let alone = problem(World::vespa(), container(2).of("1/4/50").exclusive());
    assert_eq!(alone, Problem::BelowLimit { dimension: Dimension::Memory, asked: quantity(4.0), least: quantity(8.0) });
}

#[test]
fn a_single_node_in_prod_is_warned_of_or_refused_by_profile() {
    assert_eq!(advice(World::with_hosts(1).deploy(SHOP, [content(1)])), [Advice::SingleNode]);
    assert_eq!(problem(World::vespa(), content(1).required()), Problem::TooFewNodes { fewest: 2 });
    assert_eq!(advice(World::vespa().and_hosts(1, host()).deploy(SHOP, [admin(1)])), []);
}

#[test]
fn only_the_vespa_profile_keeps_gpus_for_containers() {
    World::new().and_hosts(2, host().gpus(1, "T4", 16)).deploy(SHOP, [content(2).gpus(1)]);
    assert_eq!(problem(World::vespa(), content(2).gpus(1)), Problem::GpusForContainersOnly);
}

#[test]
fn only_the_vespa_profile_warns_of_a_disk_too_small_for_a_dump() {
    let cramped = || [content(2).of("2/16/40")];
    assert_eq!(advice(World::with_hosts(2).deploy(SHOP, cramped())), []);
    let warned = World::vespa().and_hosts(2, host()).deploy(SHOP, cramped());
    assert_eq!(advice(warned), [Advice::SmallDisk { advised_gb: quantity(48.0) }]);
}

#[test]
fn only_prod_keeps_a_spare() {
    let spares = |environment| Settings::new(Profile::Generic, environment).spare_hosts;
    assert_eq!([spares(Environment::Prod), spares(Environment::Staging)], [1, 0]);
}

#[test]
fn a_cluster_that_makes_no_sense_is_refused_before_any_host_is_looked_for() {
    for (cluster, expected) in [
        (content(0), Problem::NoNodes),
        (content(10_001), Problem::TooManyNodes { nodes: 10_001, most: 10_000 }),
        (content(5).in_groups(2), Problem::UnevenGroups { nodes: 5, groups: 2 }),
        (content(4).with(|it| it.size.group_size = Some(Range::exactly(3))), Problem::GroupSize(Range::exactly(3))),
        (content(2).with(|it| it.stateful = false), Problem::StatelessContent),
        (content(2).with(|it| it.size.hardware.gpu_type = Some(the("T4"))), Problem::GpuWithoutCount),
        (content(2).with(|it| it.max_per_domain = Some(1)), Problem::DomainLimit),
        (content(2).at_most_per_domain(0), Problem::DomainLimit),
        (content(2).listening_on(0), Problem::Port(the("http"))),
    ] {
        assert_eq!(problem(World::new(), cluster), expected);
    }
    assert_eq!(World::new().try_deploy(SHOP, []), Err(DeployError::NoClusters));
}

#[test]
fn a_range_starts_at_its_low_end_and_then_takes_the_size_that_does_most_of_the_same_work_within_its_limits() {
    let mut world = World::with_hosts(20);
    let mut size_within = |limits| {
        world.deploy(SHOP, [limits]);
        world.application(SHOP).clusters[&the("db")].size().unwrap().to_string()
    };
    let from_four = content(4).in_groups(2).of("2/10/200");

    let first = size_within(from_four.clone().up_to(8, 4, "4/20/400"));
    assert_eq!(first, "4 nodes of 2 vcpu, 10 GB memory, 200 GB disk in 2 groups");
    let raised = size_within(content(8).in_groups(4).of("4/21/400").up_to(10, 5, "5/25/500"));
    assert_eq!(raised, "8 nodes of 4 vcpu, 21 GB memory, 400 GB disk in 4 groups");
    let lowered = size_within(from_four.clone().up_to(6, 3, "3/15/250"));
    assert_eq!(lowered, "6 nodes of 3 vcpu, 14.58 GB memory, 250 GB disk in 2 groups");
    assert_eq!(size_within(from_four.up_to(12, 6, "8/32/500")), lowered);
    assert!(world.changes.nodes.is_empty());
}

#[test]
fn a_failure_does_not_shrink_a_cluster_within_its_range() {
    let mut world = World::with_hosts(5);
    world.deploy(SHOP, [content(4)]);
    world.must(Fail, "h01-1");
    world.deploy(SHOP, [content(2).up_to(6, 1, "2/8/50")]);
    assert_eq!(world.indices("db"), "1 2 3 4");
}

#[test]
fn a_node_bears_its_share_of_the_overhead_of_its_host() {
    let mut world = World::with_hosts(1).configured(|it| it.cloud.overhead = amounts("0/4/100"));
    world.deploy(SHOP, [content(1).of("4/16/250")]);
    let real = |node| world.zone.real_resources(&world.node(node)).amounts;
    assert_eq!([real("h01"), real("h01-1")], [amounts("16/60/900/10"), amounts("4/15/225/0.3")]);
}

#[test]
fn a_host_whose_overhead_would_leave_a_node_too_little_is_ruled_out() {
    let mut world =
        World::vespa().configured(|it| it.cloud.overhead = amounts("0/4")).and_hosts(2, host().of("4/8/100"));
    assert_eq!(world.shortage(SHOP, [container(2).of("1/4/50")]).ruled_out, [(Rejection::RealResources, 2)].into());
}

#[test]
fn a_node_that_new_overhead_leaves_too_little_moves_to_a_larger_host() {
    let mut world = World::vespa().and_hosts(1, host().of("4/8/100")).and_hosts(2, host());
    world.deploy(SHOP, [container(2).of("1/4/50")]);
    world = world.configured(|it| it.cloud.overhead = amounts("0/4"));
    world.redeploy(SHOP);

    assert_eq!(world.hosts("web"), "(h01) h02 h03");
    assert_eq!(world.why_retired("h01-1"), Some(RetireCause::BelowLimits));
}
