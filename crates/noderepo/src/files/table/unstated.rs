//! Finding the unit of a size that is given without one.
//!
//! People mean GB by `memory` and `disk`, and NetBox and MAAS mean MB. The two are a thousand times apart, so for most
//! machines only one reading is possible. A column has one unit: it is refused unless some row shows which, and no row
//! shows the other.

use types::Quantity;

use super::measure::{DISK_MB, MEMORY_MB};
use super::{Column, Row, Table};
use crate::problem::Problem;

/// Which readings of a number describe a machine that could exist.
struct Possible {
    in_gb: bool,
    in_mb: bool,
}

impl Table {
    /// Settles the units that neither a title nor a cell states. The disk is judged by the memory, so it comes second.
    pub(in crate::files) fn with_units(mut self) -> Result<Self, Problem> {
        self.settle(Column::MEMORY, MEMORY_MB, ["GB", "MB"], memory)?;
        self.settle(Column::DISK, DISK_MB, ["GB", "MB"], disk)?;
        // A link of 1000 Mbps is common, and one of 1000 Gbps exists.
        self.settle(Column::BANDWIDTH, 1e-3, ["Gbps", "Mbps"], |_, it| Possible { in_gb: it < 1000.0, in_mb: false })?;
        Ok(self)
    }

    fn settle(
        &mut self,
        column: Column,
        size_of_mb: f64,
        [gb, mb]: [&str; 2],
        judge: fn(&Row, f64) -> Possible,
    ) -> Result<(), Problem> {
        let Some(title) = self.title(column).filter(|_| !self.units.contains_key(column.name)) else { return Ok(()) };
        let title = types::abridged(title);
        let numbers = || self.rows().filter_map(|row| Some((row.bare_number(column).filter(|&it| it > 0.0)?, row)));
        let showing = |is_mb: bool| {
            numbers().find(|(number, row)| {
                let Possible { in_gb, in_mb } = judge(row, *number);
                (in_gb, in_mb) == (!is_mb, is_mb)
            })
        };
        let refuse = |row: &Row, cause: String| {
            let remedy = format!("put the unit in the title, as '{title} ({gb})' or '{title} ({mb})', or in each cell");
            Err(row.locate(Problem::new(format!("{title}: {cause}; {remedy}"))))
        };
        match (showing(false), showing(true), numbers().next()) {
            (Some((other, _)), Some((number, row)), _) => {
                return refuse(&row, format!("{number} looks like {mb}, and {other} in another row like {gb}"));
            }
            (None, None, Some((number, row))) => return refuse(&row, format!("{number} could be {gb} or {mb}")),
            (None, Some(_), _) => {}
            _ => return Ok(()),
        }
        self.units.insert(column.name, size_of_mb);
        self.note(format!("'{title}' has no unit, and its numbers are read as {mb}"));
        Ok(())
    }
}

/// Machines have from 64 MB to 128 GB for each vcpu, and from 512 MB to under 64 TB in all.
fn memory(row: &Row, number: f64) -> Possible {
    let vcpu = amount(row, Column::VCPU);
    Possible {
        in_gb: number < 512.0 || (number < 65_536.0 && vcpu.is_none_or(|vcpu| number <= 128.0 * vcpu)),
        in_mb: number >= 512.0 && (number >= 65_536.0 || vcpu.is_none_or(|vcpu| number >= 64.0 * vcpu)),
    }
}

/// A disk holds at least 4 GB and a tenth of the memory. Few hold 100 TB, or a thousand times the memory. Only a table
/// that counts memory in MB is taken to count disks so.
fn disk(row: &Row, number: f64) -> Possible {
    let memory_gb = amount(row, Column::MEMORY);
    let counts_in_mb = row.table.units.get(Column::MEMORY.name) == Some(&MEMORY_MB);
    Possible {
        in_gb: number < 4000.0 || (number < 100_000.0 && memory_gb.is_none_or(|memory| number <= 1000.0 * memory)),
        in_mb: counts_in_mb && number >= 4000.0 && memory_gb.is_none_or(|memory| number >= 100.0 * memory),
    }
}

/// The amount in a cell. A cell that cannot be read gives none here, and is reported when its row is read.
fn amount(row: &Row, column: Column) -> Option<f64> {
    row.get::<Quantity>(column).ok()??.stated().map(Quantity::as_f64)
}
