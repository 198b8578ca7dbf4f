//! What consolidation is doing, and would do.

use std::sync::Arc;

use api::zone_v1::{Consolidation, PassedOver, Repack, RepackTarget};
use rules::consolidation::{self, HostStatus, Proposal};
use types::Timestamp;
use zone::{Destination, Zone};

use crate::app::App;
use crate::http::{Answer, json};

pub(super) async fn show(app: App) -> Answer<Consolidation> {
    let now = app.engine.now();
    app.compute(move |zone: &Arc<Zone>| json(&view(zone, now))).await
}

fn view(zone: &Zone, now: Timestamp) -> Consolidation {
    let Proposal { repacks, consolidation_plan, blocker } = consolidation::propose(zone, now);
    let under_way = zone.memory().repacks.all().map(|(_, repack)| view_repack(zone, repack, true));
    let passed_over = consolidation_plan.skipped.into_iter().map(|(host, (hitch, saving_per_hour))| PassedOver {
        host,
        saving_per_hour,
        reason: HostStatus::of_skip(hitch, saving_per_hour).to_string(),
    });
    let mut passed_over = Vec::from_iter(passed_over);
    passed_over.sort_by_key(|it| std::cmp::Reverse(it.saving_per_hour));
    Consolidation {
        cost_per_hour: zone.cost_per_hour(),
        moves_left: consolidation::moves_left(zone, now),
        held_because: blocker.map(|blocker| blocker.to_string()),
        repacks: under_way.chain(repacks.iter().map(|repack| view_repack(zone, repack, false))).collect(),
        draining: consolidation::draining(zone).map(|host| host.hostname.clone()).collect(),
        passed_over,
        complete: consolidation_plan.resume_at.is_none(),
    }
}

fn view_repack(zone: &Zone, repack: &zone::Repack, under_way: bool) -> Repack {
    let target = |(destination, nodes): &(Destination, Vec<_>)| {
        let (host, flavor) = match destination {
            Destination::Host(host) => (Some(host.clone()), zone.node(host).and_then(|host| host.flavor.clone())),
            Destination::ToBuy(flavor) => (None, Some(flavor.clone())),
        };
        RepackTarget { host, flavor, nodes: nodes.clone() }
    };
    let emptied = repack.emptied.clone();
    let targets = repack.loads.iter().map(target).collect();
    Repack { under_way, emptied, targets, saving_per_hour: repack.saving_per_hour }
}
