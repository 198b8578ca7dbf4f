//! Random hosts and clusters. Values come from short lists, so that ties and near misses are common.

use proptest::bool::weighted;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use types::{ClusterType, DiskSpeed, Spread, StorageType};

use crate::harness::{BANK, CART, Cluster, Host, SHOP, host, the};

pub(super) fn any_application() -> impl Strategy<Value = &'static str> {
    select(&[SHOP, CART, BANK])
}

/// Picks one of these words, with this probability.
pub(super) fn sometimes(odds: f64, words: &'static [&'static str]) -> impl Strategy<Value = Option<&'static str>> {
    option::weighted(odds, select(words))
}

pub(super) fn any_node_size() -> impl Strategy<Value = &'static str> {
    select(&["1/4/20", "2/8/50", "2/16/50", "4/8/200", "4/16/100"])
}

pub(super) fn any_domain() -> impl Strategy<Value = Option<&'static str>> {
    sometimes(0.85, &["a", "b", "c", "d"])
}

pub(super) fn any_label() -> impl Strategy<Value = Option<&'static str>> {
    sometimes(0.8, &["gold", "gold", "gold", "iron"])
}

prop_compose! {
    pub(super) fn any_host()(
        size in select(&["4/16/100", "8/32/500", "8/64/300", "16/32/500", "16/64/1000", "16/64/1000"]),
        pool in select(&[0, 0, 2, 8, 8]),
        (gpus, slow, remote) in (weighted(0.25), weighted(0.1), weighted(0.2)),
        (domain, switch) in (any_domain(), sometimes(0.7, &["s1", "s2", "s3", "s4", "s5"])),
        (label, os) in (any_label(), sometimes(0.5, &["8.1", "8.2"])),
        (reserved_to, exclusive_to) in (sometimes(0.12, &["shop", "bank"]), sometimes(0.06, &[SHOP, BANK])),
        only_for in sometimes(0.05, &["content", "container"]),
    ) -> Host {
        let host = host().of(size).pool(pool);
        let host = if gpus { host.gpus(2, "T4", 16) } else { host };
        let host = if slow { host.slow() } else { host };
        host.with(|it| {
            it.resources.hardware.storage_type = if remote { StorageType::Remote } else { StorageType::Local };
            it.status.os_version = os.map(the);
            it.site.labels.extend(label.map(|value| (the("tier"), the(value))));
            it.site.failure_domain = domain.map(the);
            it.site.switch = switch.map(the);
            it.site.reserved_to = reserved_to.map(the);
            it.site.exclusive_to = exclusive_to.map(the);
            it.site.exclusive_to_cluster_type = only_for.map(the);
        })
    }
}

prop_compose! {
    /// A cluster that is usually of this type, with up to so many groups of up to so many nodes.
    pub(super) fn any_cluster(id: &'static str, usual_type: ClusterType, most_groups: u32, largest_group: u32)(
        cluster_type in prop_oneof![9 => Just(usual_type), 1 => select(ClusterType::ALL)],
        (groups, group_size, size) in (1..=most_groups, 1..=largest_group, any_node_size()),
        (exclusive, gpu, any_disk, labelled) in (weighted(0.1), weighted(0.05), weighted(0.5), weighted(0.15)),
        spread in prop_oneof![4 => Just(Spread::Preferred), 3 => select(Spread::ALL)],
        (per_domain, port) in (1..=3_u32, option::weighted(0.3, 80..=81_u16)),
    ) -> Cluster {
        let cluster = Cluster::new(id, cluster_type, groups * group_size).in_groups(groups).of(size).gpus(gpu.into());
        let cluster = if labelled { cluster.on_hosts_labelled("tier", "gold") } else { cluster };
        port.into_iter().fold(cluster, Cluster::listening_on).with(|it| {
            it.size.hardware.disk_speed = if any_disk { DiskSpeed::Any } else { DiskSpeed::Fast };
            it.exclusive = exclusive;
            it.spread = spread;
            it.max_per_domain = (spread == Spread::Required).then_some(per_domain);
        })
    }
}
