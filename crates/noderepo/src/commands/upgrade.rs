//! `upgrade`.

use api::zone_v1::{FleetUpgrade, HostUpgrade, OsUpgrade, Targets, Upgrades};
use api::{Client, Omittable, WriteOptions};
use types::counted;

use super::{diff, show_message};
use crate::arguments::{UpgradeAction, UpgradeScope};
use crate::output::{Output, cell, table};
use crate::problem::Problem;

const NEXT: &str = "`noderepo upgrade` shows how it goes.";

pub(super) async fn run(client: &Client, action: Option<UpgradeAction>, output: &Output) -> Result<(), Problem> {
    let set = async |targets, UpgradeScope { node_type, force, write }| {
        client.set_targets(node_type, &Targets { force, ..targets }, &write.into()).await
    };
    let answer = match action {
        None => {
            output.show(&client.upgrades().await?, in_words);
            return Ok(());
        }
        Some(UpgradeAction::Os { resume: true, scope, .. }) => {
            let options = WriteOptions::from(scope.write);
            let outcome = client.resume_os_upgrade(scope.node_type, &options).await?;
            let end = if options.dry_run { "Nothing was changed." } else { NEXT };
            output.show(&outcome, |it| diff::lines(&it.changes, usize::MAX) + &diff::holders(&it.holders) + end);
            return Ok(());
        }
        Some(UpgradeAction::Os { version, scope, .. }) => {
            set(Targets { os_version: Omittable(Some(version)), ..Targets::default() }, scope).await?
        }
        Some(UpgradeAction::Agents { version, scope }) => {
            set(Targets { version: Omittable(Some(Some(version))), ..Targets::default() }, scope).await?
        }
        Some(UpgradeAction::Firmware { cancel: true, write }) => client.cancel_firmware_check(&write.into()).await?,
        Some(UpgradeAction::Firmware { cancel: false, write }) => client.check_firmware(&write.into()).await?,
    };
    show_message(output, &answer, NEXT);
    Ok(())
}

fn in_words(Upgrades { fleets, .. }: &Upgrades) -> String {
    if fleets.is_empty() {
        "The zone has no hosts in service.".into()
    } else {
        Vec::from_iter(fleets.iter().map(fleet)).join("\n")
    }
}

fn fleet(fleet: &FleetUpgrade) -> String {
    let versions = fleet.os_versions.iter().map(|(version, count)| match version {
        Some(version) => format!("{count} on {version}"),
        None => format!("{count} unknown"),
    });
    let target = fleet.os.as_ref().map_or("none; `noderepo upgrade os VERSION` sets one".into(), |os| {
        let waiting: usize = os.waiting.iter().map(|(_, count)| count).sum();
        format!("{}: {} done, {} under way, {waiting} to go", os.target, os.done, os.under_way.len())
    });
    let to_go = |name: &str, count: usize, what: String| {
        (count > 0).then(|| [name.into(), format!("{} {what}", counted(count, "host"))])
    };
    let rows = [
        Some(["Type".into(), fleet.host_type.to_string()]),
        Some(["OS".into(), Vec::from_iter(versions).join(", ")]),
        Some(["Target".into(), target]),
        to_go("Agents", fleet.agents_behind, format!("yet to have version {}", cell(&fleet.agent_version))),
        to_go("Firmware", fleet.firmware_unchecked, "yet to be checked".into()),
        to_go("Reboots", fleet.reboots_pending, "yet to reboot".into()),
    ];
    table(["", ""], rows.into_iter().flatten()) + &fleet.os.as_ref().map(os).unwrap_or_default()
}

fn os(OsUpgrade { under_way, waiting, brakes, .. }: &OsUpgrade) -> String {
    let mut text: String = brakes.iter().map(|brake| format!("! {brake}\n")).collect();
    let waiting = waiting.iter().filter(|_| brakes.is_empty());
    text.extend(waiting.map(|(why, count)| format!("  {} not begun: {why}\n", counted(*count, "host"))));
    let row = |HostUpgrade { hostname, strategy, since, obstacle }: &HostUpgrade| {
        [hostname.to_string(), strategy.to_string(), cell(&since.map(|since| format!("{since:.0}"))), cell(obstacle)]
    };
    if under_way.is_empty() {
        text
    } else {
        text + "\n" + &table(["HOST", "BY", "SINCE", "WAITS"], under_way.iter().map(row))
    }
}
