//! Hosts, nodes and changes as `/zone/v1` shows them.

use api::zone_v1 as wire;
use rules::primaries;
use types::{RetireCause, State, abridged};
use zone::{Amounts, Member, Node, Note, Resources, Zone};

pub(crate) fn changes(notes: Vec<Note>) -> Vec<wire::Change> {
    let change = |Note { action, subject, member, detail }| {
        let (application, cluster, index) = member
            .map(|member| (Some(member.application), Some(member.cluster), Some(member.index)))
            .unwrap_or_default();
        wire::Change { action, subject, application, cluster, index, detail }
    };
    notes.into_iter().map(change).collect()
}

pub(crate) fn view_resources(Resources { amounts, hardware }: &Resources) -> wire::Resources {
    wire::Resources {
        vcpu: amounts.vcpu,
        memory_gb: amounts.memory_gb,
        disk_gb: amounts.disk_gb,
        bandwidth_gbps: amounts.bandwidth_gbps,
        gpu_count: amounts.gpus.units(),
        hardware: hardware.clone(),
    }
}

pub(crate) fn totals(amounts: Amounts) -> wire::Totals {
    wire::Totals {
        vcpu: amounts.vcpu.as_f64(),
        memory_gb: amounts.memory_gb.as_f64(),
        disk_gb: amounts.disk_gb.as_f64(),
        bandwidth_gbps: amounts.bandwidth_gbps.as_f64(),
        gpu_count: amounts.gpus.units(),
    }
}

pub(crate) fn view_node(zone: &Zone, node: &Node) -> wire::Node {
    let allocation = node.allocation.as_ref();
    let retired = allocation.and_then(|allocation| allocation.retired).filter(|_| node.state.needs_allocation());
    wire::Node {
        hostname: node.hostname.clone(),
        host: node.parent.clone(),
        application: node.owner().cloned(),
        cluster: node.cluster().map(|cluster| cluster.id.clone()),
        index: allocation.map(|allocation| allocation.index),
        group: allocation.map(|allocation| allocation.group),
        state: node.state,
        retired: retired.is_some(),
        resources: view_resources(&node.resources),
        addresses: zone.addresses_of(node).into(),
        role: node.health.as_ref().filter(|_| node.is_active()).and_then(|health| health.role.clone()),
        term: primaries::term_of(zone, node).filter(|_| node.is_active()).map(|term| term.number),
        lag: primaries::report_of(zone, node).filter(|_| node.is_active() && !node.is_down()).and_then(|it| it.lag),
        remarks: remarks(node, retired),
    }
}

/// A node as a deployment has decided it, which until activation its record may not show.
pub(crate) fn view_member(zone: &Zone, member: &Member) -> Option<wire::Node> {
    let node = zone.node(&member.hostname)?;
    Some(wire::Node {
        group: Some(member.group),
        retired: member.retired.is_some(),
        resources: view_resources(&member.resources),
        remarks: remarks(node, member.retired),
        ..view_node(zone, node)
    })
}

pub(crate) fn view_host(zone: &Zone, host: &Node, is_spare: bool) -> wire::Host {
    let site = &*host.site;
    let mut remarks = remarks(host, None);
    remarks.extend(is_spare.then(|| "spare".into()));
    remarks.extend(site.reserved_to.as_ref().map(|tenant| format!("reserved to {tenant}")));
    remarks.extend(site.exclusive_to.as_ref().map(|application| format!("exclusive to {application}")));
    wire::Host {
        hostname: host.hostname.clone(),
        host_type: host.node_type,
        state: host.state,
        flavor: host.flavor.clone(),
        resources: view_resources(&host.resources),
        allocated: totals(host.resources.amounts - zone.room_on(host)),
        nodes: zone.children_of(&host.hostname).len(),
        addresses: host.addresses.to_vec(),
        pool_size: site.pool.size(),
        pool: None,
        model: site.model.clone(),
        leaving: host.retirement.retire || host.retirement.deprovision || host.want_to_fail,
        failure_domain: site.failure_domain.clone(),
        switch: site.switch.clone(),
        labels: site.labels.clone(),
        remarks,
    }
}

pub(crate) fn node_details(zone: &Zone, node: &Node) -> wire::NodeDetails {
    let event = |event: &zone::Event| {
        let reason = event.reason.as_deref().map(String::from);
        wire::NodeEvent { event: event.kind, at: event.at.into(), agent: event.agent, reason }
    };
    wire::NodeDetails {
        want_to_retire: node.retirement.retire,
        os_version: node.status.os_version.clone(),
        image: rules::images::current(zone, node).map(|image| image.to_string()),
        history: node.history.log().iter().map(event).collect(),
        reports: node.status.reports.iter().map(|(id, report)| (id.clone(), report.0.clone())).collect(),
    }
}

fn remarks(node: &Node, retired: Option<RetireCause>) -> Vec<String> {
    let flags = node.retirement;
    let is_gone = node.state == State::Deprovisioned;
    let marks = [
        (flags.retire && retired.is_none() && !is_gone && node.state != State::Parked, "to be retired"),
        (flags.deprovision && !is_gone, "to be deprovisioned"),
        (flags.rebuild, "to be rebuilt"),
        (node.is_on_order(), "on order"),
        (node.want_to_fail, "to be failed"),
        (node.suspension().is_some(), "suspended"),
        (node.is_down(), "down"),
        (node.is_active() && node.is_managed() && node.health.is_none(), "has not reported"),
        (
            node.is_active() && node.is_managed() && node.health.as_ref().is_some_and(|it| it.up && !it.caught_up),
            "catching up",
        ),
    ];
    let mut remarks = Vec::from_iter(retired.map(|cause| format!("retired, since {}", cause.explanation())));
    remarks.extend(marks.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into()));
    remarks.extend(node.failure_report().map(|(id, _)| format!("failure report '{}'", abridged(id))));
    remarks
}
