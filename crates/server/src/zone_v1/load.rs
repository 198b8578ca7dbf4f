//! An application's load over time.

use std::sync::Arc;

use api::zone_v1::{ClusterLoad, LoadHistory, LoadPoint, Resize};
use samples::{ClusterSeries, Sample};
use types::{ApplicationId, Load, Timestamp};
use zone::{ScalingEvent, Zone};

use crate::http::{Answer, App, Path, json};
use crate::translate::view_resources;

const POINTS: i64 = 120;

/// The load of this many of a cluster's nodes stands for the whole cluster's.
const NODES: usize = 200;

pub(super) async fn show(app: App, Path(id): Path<ApplicationId>) -> Answer<LoadHistory> {
    let samples = app.engine.samples();
    let resize = |ScalingEvent { at, to, .. }: &_| Resize {
        at: (*at).into(),
        nodes: to.nodes,
        resources: view_resources(&to.resources),
    };
    let history = move |zone: &Arc<Zone>| {
        let clusters = zone.application(&id).into_iter().flat_map(|it| &it.clusters).map(|(cluster, record)| {
            let load = ClusterLoad {
                points: samples.of(&id, cluster).and_then(points).unwrap_or_default(),
                ideal: zone.decision(&id, cluster).map(|decision| decision.ideal),
                resizes: record.scaling_events.iter().map(resize).collect(),
            };
            (cluster.clone(), load)
        });
        json(&LoadHistory { clusters: clusters.collect() })
    };
    app.compute(history).await
}

/// A sample holds until its node's next, since an old one stands for all that were merged into it.
fn points(series: &ClusterSeries) -> Option<Vec<LoadPoint>> {
    let nodes: Vec<Vec<Sample>> = series.nodes().take(NODES).map(|node| node.samples().collect()).collect();
    let times = || nodes.iter().flatten().map(|sample| sample.at.millis());
    let start = times().min()?;
    let end = times().max()?;
    let point = |step| {
        let at = Timestamp::from_millis(start + (end - start) * step / POINTS);
        let loads =
            Vec::from_iter(nodes.iter().filter_map(|node| node.iter().rfind(|it| it.at <= at)).map(|it| it.load));
        let total = loads.iter().copied().fold(Load::default(), Load::plus);
        LoadPoint { at: at.into(), load: total.map(|share| share / loads.len() as f64) }
    };
    Some((0..=if start == end { 0 } else { POINTS }).map(point).collect())
}
