//! What a workload would cost by other means, to judge a run by.

use std::collections::BTreeMap;

use packing::{Flavor, Size};
use types::Quantity;
use zone::{Amounts, Settings};

use crate::Demand;

/// Two costs to compare a run with. Both cover the time from the workload's first row to its last, and count no time
/// for booting or moving.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CostBaselines {
    /// The cost of having, at each moment, the cheapest mix of flavors, in any fractions, that has the vcpu, memory and
    /// GPUs of all nodes.
    pub lower_bound: f64,
    /// The cost of running each node alone, on the cheapest flavor that has room for it.
    pub host_per_node: f64,
}

fn size(Amounts { vcpu, memory_gb, gpus, .. }: Amounts) -> Size {
    Size([vcpu, memory_gb, gpus, Quantity::ZERO, Quantity::ZERO].map(Quantity::millionths))
}

impl CostBaselines {
    /// A zone that buys nothing has no baselines. Nodes that no flavor has room for are left out.
    pub(crate) fn of(settings: &Settings, workload: &[Demand]) -> Option<Self> {
        settings.cloud.buying.as_ref()?;
        let flavor = |it: &zone::Flavor| Flavor { size: size(it.resources.amounts), price: it.cost_per_hour.as_f64() };
        let flavors = Vec::from_iter(settings.flavors.values().map(flavor));
        let mut clusters = BTreeMap::new();
        let mut totals = Size::default();
        let mut price = Quantity::ZERO;
        let mut sums = Self::default();
        for (row, next) in workload.iter().zip(workload.iter().skip(1)) {
            let wanted = row.request.as_ref().map(|request| request.size.min()).and_then(|it| {
                let all = size(it.resources.amounts).0.map(|each| each.saturating_mul(it.nodes.into()));
                Some((Size(all), settings.own_price(&it.resources)?.times(Quantity::whole(it.nodes))))
            });
            let wanted = wanted.unwrap_or_default();
            let before = clusters.insert((&row.application, &row.cluster), wanted).unwrap_or_default();
            totals = totals - before.0 + wanted.0;
            price = price - before.1 + wanted.1;
            let hours = next.at.saturating_sub(row.at).as_secs_f64() / 3600.0;
            if hours > 0.0 {
                sums.lower_bound += hours * packing::lower_bound(&flavors, totals);
                sums.host_per_node += hours * price.as_f64();
            }
        }
        Some(sums)
    }
}
