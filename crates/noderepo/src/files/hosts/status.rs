//! Leaving out the machines that an inventory says are not in service.

use types::{abridged, counted, listed};

use super::HOSTNAME;
use crate::files::table::{Column, Row, Table};
use crate::problem::Problem;

const STATUS: Column = Column::text("status", &[]).or_else(&["state"]);
/// MAAS has a number in `status`, and the word for it here.
const STATUS_NAME: Column = Column::text("status_name", &[]);
const POWER: Column = Column::text("power_state", &[]).or_else(&["power"]);

pub(super) const COLUMNS: &[Column] = &[STATUS, STATUS_NAME, POWER];

/// The words for a machine in service: NetBox's, MAAS's, and those that people use.
const IN_SERVICE: &[&str] =
    &["active", "deployed", "in service", "in use", "live", "ok", "online", "production", "running", "up"];

/// The first word of every other status. A machine that MAAS calls ready or allocated has no operating system yet.
const OUT_OF_SERVICE: [&[&str]; 3] = [
    &["decommissioning", "failed", "inventory", "offline", "paused", "planned", "staged"],
    &[
        "allocated",
        "broken",
        "commissioning",
        "deploying",
        "disk",
        "entering",
        "exiting",
        "missing",
        "new",
        "ready",
        "releasing",
        "rescue",
        "reserved",
        "retired",
        "testing",
    ],
    &["decommissioned", "deprovisioned", "dirty", "down", "inactive", "maintenance", "off", "parked", "stopped"],
];

pub(super) fn is_stated(table: &Table) -> bool {
    [STATUS, STATUS_NAME].into_iter().any(|column| table.title(column).is_some())
}

/// The other cells of a row that is left out are never read, since a planned machine may have no name or size yet.
pub(super) fn keep_those_in_service(table: &mut Table) -> Result<(), Problem> {
    let mut left_out = Vec::new();
    table.retain(|row| {
        let Some(status) = absence(row)? else { return Ok(true) };
        let name = row.get::<String>(HOSTNAME).ok().flatten().unwrap_or_else(|| "one without a name".into());
        left_out.push(format!("{} ({})", abridged(&name), abridged(&status)));
        Ok(false)
    })?;
    if table.rows().next().is_none() {
        let remedy = "only those that are active or deployed are entered, so correct the status, or remove that column";
        return Err(table.problem(&format!("no machine in it is in service: {}; {remedy}", listed(&left_out))));
    }
    note(&left_out).into_iter().for_each(|text| table.note(text));
    Ok(())
}

pub(super) fn note(left_out: &[String]) -> Option<String> {
    let count = counted(left_out.len(), "host");
    let advice = "Any that the zone has already stays as it is, until you retire it";
    (!left_out.is_empty()).then(|| format!("left out as not in service, {count}: {}. {advice}", listed(left_out)))
}

/// The status of a machine that is not in service.
fn absence(row: &Row) -> Result<Option<String>, Problem> {
    if let Some(column) = [STATUS_NAME, STATUS].into_iter().find(|&column| row.has(column)) {
        let status: String = row.require(column)?;
        let words = status.to_lowercase().replace(['-', '_'], " ");
        let first = words.split(' ').next().unwrap_or_default();
        if OUT_OF_SERVICE.iter().any(|known| known.contains(&first)) {
            return Ok(Some(status));
        }
        if !IN_SERVICE.contains(&words.as_str()) {
            let remedy = "write active or offline, or rename the column if it means something else";
            let cause = format!("it is not known whether a machine that is '{}' is in service", abridged(&status));
            return Err(row.locate(Problem::new(format!("status: {cause}; {remedy}"))));
        }
    }
    Ok(row.get::<String>(POWER)?.filter(|power| power.eq_ignore_ascii_case("off")).map(|_| "powered off".into()))
}
