//! The metrics of each host and node.

use std::sync::Arc;

use types::{EventKind, NodeType, ServiceStatus, Timestamp, Version};
use zone::{Node, Zone};

use super::{Collector, Labels, cluster_labels, truth};
use crate::health;

pub(super) fn report(zone: &Zone, now: Timestamp, report: &mut Collector) {
    let labels = |node: &Node| -> Labels {
        let own = [("host", node.hostname.to_string()), ("state", node.state.to_string())];
        own.into_iter().chain(node.cluster().into_iter().flat_map(cluster_labels)).collect()
    };
    let nodes = Vec::from_iter(zone.nodes().map(Arc::as_ref).map(|node| (labels(node), node)));
    let mut each =
        |name: &str, help, value: &dyn Fn(&Node) -> Option<f64>| report.each(name, help, &nodes, |it| value(it));
    let restart = |node: &Node| Some(node.allocation.as_ref()?.restart);

    each("wanted_reboot_generation", "The reboots that were asked for", &|it| Some(it.reboot.wanted as f64));
    each("current_reboot_generation", "The reboots that are done", &|it| Some(it.reboot.current as f64));
    each("want_to_reboot", "1 if a reboot is pending", &|it| truth(it.reboot.is_pending()));
    each("wanted_restart_generation", "The restarts that were asked for", &|it| Some(restart(it)?.wanted as f64));
    each("current_restart_generation", "The restarts that are done", &|it| Some(restart(it)?.current as f64));
    each("want_to_restart", "1 if a restart is pending", &|it| truth(restart(it)?.current < restart(it)?.wanted));
    each("want_to_retire", "1 if it is to be retired", &|it| truth(it.retirement.retire));
    each("want_to_deprovision", "1 if it is to be destroyed", &|it| truth(it.retirement.deprovision));
    each("retired", "1 if it is handing over its work", &|it| truth(it.allocation.as_ref()?.retired.is_some()));
    each("fail_report", "1 if a report says that it is broken", &|it| truth(it.failure_report().is_some()));

    let number = |version: &Version| {
        let [_, minor, micro] = version.numbers().map(f64::from);
        (*version != Version::default()).then_some(minor + micro / 1000.0)
    };
    each("wanted_vespa_version", "Its cluster's version, as minor + micro / 1000", &|it| {
        number(&it.cluster()?.version)
    });
    each("current_vespa_version", "The version that it runs", &|it| number(it.status.version.as_ref()?));
    each("want_to_change_vespa_version", "1 unless it runs its cluster's version", &|it| {
        truth(it.status.version.as_ref() != Some(&it.cluster()?.version))
    });

    let is_gated = |node: &Node| (node.is_active() && node.allocation.is_some()).then_some(());
    let seconds = |since: Timestamp| now.since(since).as_secs_f64();
    each("suspended", "1 if it is suspended", &|it| is_gated(it).and(truth(it.suspension().is_some())));
    each("suspended_seconds", "For how long it has been suspended", &|it| {
        is_gated(it).map(|()| it.suspension().map_or(0.0, |suspension| seconds(suspension.since)))
    });
    each("active_seconds", "For how long a node of a test has been active", &|it| {
        let is_timed = it.is_active() && it.node_type == NodeType::Tenant && zone.settings().environment.is_for_tests();
        it.history.last(EventKind::Activated).filter(|_| is_timed).map(|event| seconds(event.at))
    });

    // A node has one service, while it is active.
    let is = |node: &Node, status| is_gated(node).and(truth(health::status(zone, node) == status));
    each("number_of_services", "1 if it is active", &|it| truth(is_gated(it).is_some()));
    each("number_of_services_up", "1 if it is up", &|it| is(it, ServiceStatus::Up));
    each("number_of_services_not_checked", "1 if it has never reported", &|it| is(it, ServiceStatus::NotChecked));
    each("number_of_services_unknown", "1 if it has not reported since the server started", &|it| {
        is(it, ServiceStatus::Unknown)
    });
    for name in ["number_of_services_down", "some_services_down", "node_failer_bad_node"] {
        each(name, "1 if it is down", &|it| is(it, ServiceStatus::Down));
    }
    each("down_in_node_repo", "1 if its history says that it is down", &|it| {
        is_gated(it).and(truth(it.history.is_down()))
    });
}
