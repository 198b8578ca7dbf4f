//! Refusing settings that are out of range, or that contradict each other.

use types::{Quantity, Span};
use zone::{Autoscaling, Buying, Consolidation, Images, Settings, Timing};

use super::overlay::Overlay;
use crate::problem::Problem;

/// A bound far above the number of addresses that any cloud gives one machine.
const MOST_NODE_ADDRESSES: u32 = 1000;

const ONLY_FOR_BUYING: &str = "this concerns only hosts that are bought; set cloud.provider, or leave it out";

pub(super) fn check(file: &Overlay, settings: &Settings) -> Result<(), Problem> {
    check_images(file, &settings.images)?;
    check_timing(file, &settings.timing)?;
    check_numbers(file, settings)?;
    check_cloud(file, settings)?;
    check_consolidation(file, &settings.consolidation)?;
    let zone::Relocating { port, mb_per_second, per_host } = settings.relocation;
    for (key, value) in [("port", port.into()), ("mb_per_second", mb_per_second), ("per_host", per_host)] {
        file.require(value > 0, "relocation", key, "this must be at least 1")?;
    }
    check_autoscaling(file, &settings.autoscaling)
}

fn check_images(file: &Overlay, Images { default, tenant, tenant_gpu, is_strict }: &Images) -> Result<(), Problem> {
    if !is_strict {
        return Ok(());
    }
    for (key, image) in [("default_image", default), ("tenant_image", tenant), ("tenant_gpu_image", tenant_gpu)] {
        let remedy = "give a registry and two more segments, as in registry.example/team/name";
        file.require(image.as_ref().is_none_or(|image| image.registry().is_some()), "zone", key, remedy)?;
    }
    file.require(default.is_some(), "zone", "strict_images", "the registry to trust is that of default_image; set it")
}

/// With zero for any of these times, a job would act the moment that it could, and never rest.
fn check_timing(file: &Overlay, timing: &Timing) -> Result<(), Problem> {
    for (key, span) in [
        ("silence", timing.silence),
        ("grace", timing.grace),
        ("redeploy", timing.redeploy),
        ("dirty", timing.dirty),
        ("reserved", timing.reserved),
        ("provisioned", timing.provisioned),
    ] {
        file.require(span.secs() > 0, "timing", key, "this must be at least 1s")?;
    }
    Ok(())
}

fn check_numbers(file: &Overlay, Settings { gate, limits, balancing, prices, .. }: &Settings) -> Result<(), Problem> {
    for (table, key, number) in [
        ("maintenance", "config_servers", gate.config_servers),
        ("maintenance", "proxies", gate.proxies.unwrap_or(1)),
        ("limits", "fewest_prod_nodes", limits.fewest_prod_nodes),
        ("load_balancers", "port", balancing.port.into()),
        ("load_balancers", "server_port", balancing.server_port.into()),
    ] {
        file.require(number > 0, table, key, "this must be at least 1")?;
    }
    for (key, percent) in [("hosts_percent", gate.hosts_percent), ("proxies_percent", gate.proxies_percent)] {
        file.require(percent <= 100, "maintenance", key, "a share is at most 100")?;
    }
    let remedy = "nothing would be scaled down if this were free; give a price above 0";
    file.require(!prices.vcpu.is_zero(), "prices", "vcpu", remedy)
}

fn check_cloud(file: &Overlay, settings: &Settings) -> Result<(), Problem> {
    let cloud = &settings.cloud;
    let remedy = "enclaves are told from the zone's own account; set cloud.account";
    file.require(!cloud.allow_enclave || cloud.account.is_some(), "cloud", "allow_enclave", remedy)?;
    let Some(buying) = &cloud.buying else {
        let schema = schemars::schema_for!(Buying);
        for (key, _) in schema.get("properties").and_then(|it| it.as_object()).into_iter().flatten() {
            file.require(key == "provider" || !file.has("cloud", key), "cloud", key, ONLY_FOR_BUYING)?;
        }
        return file.require(!settings.verifies_dns, "dns", "verify", ONLY_FOR_BUYING);
    };
    let allowed = u32::from(settings.require_addresses)..=MOST_NODE_ADDRESSES;
    let remedy = "this is at most 1000, and with require_addresses at least 1";
    file.require(allowed.contains(&buying.node_addresses), "cloud", "node_addresses", remedy)?;
    let remedy = "there is nothing to buy; add cloud.catalog, or a [flavors.NAME]";
    file.require(!settings.flavors.is_empty(), "cloud", "provider", remedy)
}

fn check_consolidation(file: &Overlay, settings: &Consolidation) -> Result<(), Problem> {
    let &Consolidation { every, stateful_move, stateless_move, moves_per_node_day, .. } = settings;
    let times = Span::from_secs(1)..=Span::from_hours(7 * 24);
    for (key, span) in [("every", every), ("stateful_move", stateful_move), ("stateless_move", stateless_move)] {
        file.require(times.contains(&span), "consolidation", key, "this must be from 1s to 7d")?;
    }
    let budgets = Quantity::from_millionths(1000)..=Quantity::whole(100);
    let remedy = "this must be from 0.001 to 100; to have no moves, set enabled = false";
    file.require(budgets.contains(&moves_per_node_day), "consolidation", "moves_per_node_day", remedy)
}

fn check_autoscaling(file: &Overlay, settings: &Autoscaling) -> Result<(), Problem> {
    let require = |is_valid, key, remedy| file.require(is_valid, "autoscaling", key, remedy);
    for (key, span, least) in [
        ("sample_every", settings.sample_every, 1),
        ("decide_every", settings.decide_every, 1),
        ("window", settings.window, 1),
        ("warm_up", settings.warm_up, 0),
    ] {
        require((Span::from_secs(least)..=Span::from_hours(24)).contains(&span), key, "this must be from 1s to 24h")?;
    }
    let key = if file.has("autoscaling", "window") { "window" } else { "sample_every" };
    let remedy = "a window must hold a sample; make it at least sample_every";
    require(settings.window >= settings.sample_every, key, remedy)?;
    let shares = Quantity::hundredths(1)..=Quantity::whole(1);
    for (key, share) in [
        ("ideal_query_cpu", settings.ideal_query_cpu),
        ("ideal_write_cpu", settings.ideal_write_cpu),
        ("ideal_content_memory", settings.ideal_content_memory),
        ("ideal_other_memory", settings.ideal_other_memory),
        ("ideal_stateful_disk", settings.ideal_stateful_disk),
        ("ideal_stateless_disk", settings.ideal_stateless_disk),
    ] {
        require(shares.contains(&share), key, "this is a share, from 0.01 to 1")?;
    }
    require(!settings.query_cost.is_zero(), "query_cost", "this must be above 0")
}
