//! The loss of hosts, as `/zone/v1` shows it.

use api::zone_v1 as wire;
use rules::capacity::{self, Impact, Loss};
use types::counted;
use zone::Zone;

pub(crate) fn shortage(loss: &Loss) -> Option<String> {
    if loss.is_total {
        return Some("no host would be left".into());
    }
    let stuck = loss.stuck.as_ref()?;
    let reasons = stuck.reasons.iter().map(|(reason, &(hosts, _))| format!("{} {reason}", counted(hosts, "host")));
    Some(format!("{} would have no place: {}", stuck.node, Vec::from_iter(reasons).join(", ")))
}

pub(crate) fn view_loss(zone: &Zone, loss: &Loss) -> wire::Loss {
    let show = |Impact { cluster, lost, of, harm }| wire::ClusterLoss {
        application: cluster.owner.clone(),
        cluster: cluster.id.clone(),
        lost,
        nodes: of,
        harm: harm.map(|harm| harm.to_string()),
    };
    let clusters = Vec::from_iter(capacity::impact(zone, &loss.hosts).into_iter().map(show));
    // A zone with a provider buys hosts for the nodes that have no place.
    let shortage = shortage(loss).filter(|_| !zone.settings().is_dynamic());
    wire::Loss {
        hosts: loss.hosts.iter().map(|host| host.hostname.clone()).collect(),
        bearable: shortage.is_none() && clusters.iter().all(|cluster| cluster.harm.is_none()),
        moves: loss.placed.iter().map(|it| (it.node.hostname.clone(), it.host.hostname.clone())).collect(),
        shortage,
        clusters,
    }
}
