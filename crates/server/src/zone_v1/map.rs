//! The fleet by failure domain, summed up so far that it can be drawn.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use api::zone_v1::{FleetMap, MapCell, MapDomain, MapNode};
use rules::filter::Filter;
use types::{FailureDomain, Hostname, State, ratio};
use zone::{Amounts, Dimension, Node, Zone};

use crate::http::{Answer, App, Query, json, query};

const CELLS: usize = 4000;

/// With more failure domains than this, each domain is one cell.
const MANY_DOMAINS: usize = 100;

/// In a map of up to this many hosts, each host is drawn with its nodes.
const SMALL: usize = 300;

query! { MapQuery:
    /// Failure domains, each in a parameter of its own
    failure_domains as "failure_domain": Option<BTreeSet<FailureDomain>> = each,
}

pub(super) async fn show(app: App, Query(MapQuery { failure_domains }): Query<MapQuery>) -> Answer<FleetMap> {
    let filter = Filter { types: super::fleet::types(true), failure_domains, ..Filter::default() };
    app.compute(move |zone| json(&map(zone, filter.select(zone)))).await
}

fn map(zone: &Zone, hosts: Vec<Arc<Node>>) -> FleetMap {
    let hosts_per_cell = hosts.len().div_ceil(CELLS).max(1);
    let is_small = hosts.len() <= SMALL;
    let mut domains = BTreeMap::<_, Vec<_>>::new();
    for host in &hosts {
        domains.entry(host.site.failure_domain.as_ref()).or_default().push(&**host);
    }
    let per_cell = if domains.len() > MANY_DOMAINS { usize::MAX } else { hosts_per_cell };
    let is_small = is_small && domains.len() <= MANY_DOMAINS;
    let domain = |(name, hosts): (Option<&_>, Vec<&Node>)| {
        let groups = hosts.chunks(per_cell);
        let ends = std::iter::once(None).chain(groups.clone().map(|group| Some(group.last()?.hostname.clone())));
        let cells = Vec::from_iter(groups.zip(ends).filter_map(|(hosts, after)| cell(zone, hosts, after, is_small)));
        let fill = cells.iter().map(|cell| cell.fill * cell.hosts as f64).sum::<f64>() / hosts.len() as f64;
        MapDomain { name: name.cloned(), hosts: hosts.len(), fill, cells }
    };
    FleetMap {
        hosts_per_cell: Some(per_cell).filter(|&it| it < usize::MAX),
        domains: domains.into_iter().map(domain).collect(),
    }
}

fn cell(zone: &Zone, hosts: &[&Node], after: Option<Hostname>, with_nodes: bool) -> Option<MapCell> {
    let first = hosts.first()?.hostname.clone();
    let mut nodes = with_nodes.then(Vec::new);
    let mut fill = 0.0;
    let mut unhealthy = 0;
    let mut changing = 0;
    for host in hosts {
        let children = zone.children_of(&host.hostname);
        let used = host.resources.amounts - zone.room_on(host);
        let share =
            |part: &Amounts, of: Dimension| ratio(part.get(of).as_f64(), host.resources.amounts.get(of).as_f64());
        let scarcest = Dimension::ALL.into_iter().max_by(|&a, &b| share(&used, a).total_cmp(&share(&used, b)))?;
        let part = |child: &Arc<Node>| MapNode {
            application: child.owner().cloned(),
            share: share(&child.resources.amounts, scarcest),
        };
        nodes.iter_mut().for_each(|nodes| nodes.extend(children.iter().map(part)));
        fill += share(&used, scarcest);
        if is_unhealthy(host) || children.iter().any(|child| is_unhealthy(child)) {
            unhealthy += 1;
        } else if !host.is_serving() || host.is_asked_to_retire() {
            changing += 1;
        }
    }
    Some(MapCell { first, after, hosts: hosts.len(), fill: fill / hosts.len() as f64, unhealthy, changing, nodes })
}

fn is_unhealthy(node: &Node) -> bool {
    node.state == State::Failed || (node.is_active() && (node.is_down() || node.want_to_fail))
}
