//! The parts of the zone file that sizes are chosen by.

use schemars::JsonSchema;
use serde::Deserialize;
use types::{Quantity, Span};
use zone::{Autoscaling, Prices};

use super::{Mistake, set};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AutoscalingKeys {
    sample_every: Option<Span>,
    decide_every: Option<Span>,
    window: Option<Span>,
    warm_up: Option<Span>,
    query_cost: Option<Quantity>,
    side_memory_gb: Option<Quantity>,
    ideal_query_cpu: Option<Quantity>,
    ideal_write_cpu: Option<Quantity>,
    ideal_content_memory: Option<Quantity>,
    ideal_other_memory: Option<Quantity>,
    ideal_stateful_disk: Option<Quantity>,
    ideal_stateless_disk: Option<Quantity>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PriceKeys {
    vcpu: Option<Quantity>,
    memory_gb: Option<Quantity>,
    disk_gb: Option<Quantity>,
    gpu_memory_gb: Option<Quantity>,
}

impl AutoscalingKeys {
    pub(super) fn apply(self, settings: &mut Autoscaling) -> Result<(), Mistake> {
        let times = [
            ("sample_every", self.sample_every, &mut settings.sample_every),
            ("decide_every", self.decide_every, &mut settings.decide_every),
            ("window", self.window, &mut settings.window),
            ("warm_up", self.warm_up, &mut settings.warm_up),
        ];
        for (key, given, setting) in times {
            set(setting, given);
            if !(Span::from_secs((key != "warm_up").into())..=Span::from_hours(24)).contains(setting) {
                return Err((["autoscaling", key], "this must be from 1s to 24h"));
            }
        }
        if settings.window < settings.sample_every {
            let key = if self.window.is_some() { "window" } else { "sample_every" };
            return Err((["autoscaling", key], "a window must hold a sample; make it at least sample_every"));
        }
        let ideal = &mut settings.ideal;
        let shares = [
            ("ideal_query_cpu", self.ideal_query_cpu, &mut ideal.query_cpu),
            ("ideal_write_cpu", self.ideal_write_cpu, &mut ideal.write_cpu),
            ("ideal_content_memory", self.ideal_content_memory, &mut ideal.content_memory),
            ("ideal_other_memory", self.ideal_other_memory, &mut ideal.other_memory),
            ("ideal_stateful_disk", self.ideal_stateful_disk, &mut ideal.stateful_disk),
            ("ideal_stateless_disk", self.ideal_stateless_disk, &mut ideal.stateless_disk),
        ];
        for (key, given, setting) in shares {
            set(setting, given);
            if !(Quantity::hundredths(1)..=Quantity::whole(1)).contains(setting) {
                return Err((["autoscaling", key], "this is a share, from 0.01 to 1"));
            }
        }
        if self.query_cost == Some(Quantity::ZERO) {
            return Err((["autoscaling", "query_cost"], "this must be above 0"));
        }
        set(&mut settings.query_cost, self.query_cost);
        set(&mut settings.side_memory_gb, self.side_memory_gb);
        Ok(())
    }
}

impl PriceKeys {
    pub(super) fn apply(self, prices: &mut Prices) -> Result<(), Mistake> {
        if self.vcpu == Some(Quantity::ZERO) {
            return Err((["prices", "vcpu"], "nothing would be scaled down if this were free; give a price above 0"));
        }
        set(&mut prices.vcpu, self.vcpu);
        set(&mut prices.memory_gb, self.memory_gb);
        set(&mut prices.disk_gb, self.disk_gb);
        set(&mut prices.gpu_memory_gb, self.gpu_memory_gb);
        Ok(())
    }
}
