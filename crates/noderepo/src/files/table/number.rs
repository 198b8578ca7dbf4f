//! Numbers as any country writes them.
//!
//! Most say for themselves which of `.` and `,` is their decimal mark. `1.024` and `1,024` do not, and go by the
//! table's other numbers.

use clap::ValueEnum;
use terms::abridged;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DecimalMark {
    /// 1,024.5
    Point,
    /// 1.024,5
    Comma,
}

/// The decimal mark of a table, if it is known.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::files) struct Notation(Option<DecimalMark>);

/// Units that change nothing, since every column has its unit in its name.
pub(super) const UNITS: [&str; 5] = ["gbps", "gib", "gb", "vcpu", "usd"];

impl Notation {
    /// The notation of some cells, and what was assumed if they do not show it.
    pub(super) fn of<'a>(
        cells: impl Iterator<Item = &'a str> + Clone,
        comma_separated: bool,
        stated: Option<DecimalMark>,
    ) -> (Self, Option<String>) {
        let shows = |mark| cells.clone().any(|cell| value(cell, mark).is_some() && value(cell, mark.other()).is_none());
        match (stated, shows(DecimalMark::Point), shows(DecimalMark::Comma)) {
            (Some(mark), ..) => (Self(Some(mark)), None),
            (None, true, false) => (Self(Some(DecimalMark::Point)), None),
            (None, false, true) => (Self(Some(DecimalMark::Comma)), None),
            // Where the comma is the decimal mark, spreadsheets separate cells by something else.
            (None, false, false) if comma_separated => {
                let grouped = cells
                    .clone()
                    .find_map(|cell| Some((cell, value(cell, DecimalMark::Point).filter(|_| cell.contains(','))?)));
                let assumption = grouped.map(|(cell, number)| {
                    format!("'{cell}' is read as {number}; if that is wrong, write it with a decimal point, or give hosts add --decimal comma")
                });
                (Self(Some(DecimalMark::Point)), assumption)
            }
            _ => (Self(None), None),
        }
    }

    pub(super) fn read(self, cell: &str) -> Result<f64, String> {
        match (value(cell, DecimalMark::Point), value(cell, DecimalMark::Comma), self.0) {
            (Some(number), None, _) | (None, Some(number), _) => Ok(number),
            (Some(number), _, Some(DecimalMark::Point)) | (_, Some(number), Some(DecimalMark::Comma)) => Ok(number),
            (Some(one), Some(other), None) if one == other => Ok(one),
            (Some(one), Some(other), None) => Err(format!(
                "'{cell}' could be {one} or {other}; save the table without thousands separators, \
                 or give hosts add --decimal point or --decimal comma"
            )),
            (None, None, _) => {
                Err(format!("'{}' is not a number in this column's unit; write one such as 64", abridged(cell)))
            }
        }
    }
}

impl DecimalMark {
    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    fn character(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }
}

/// The number that a cell is under one decimal mark, if it is well formed so.
fn value(cell: &str, mark: DecimalMark) -> Option<f64> {
    let lower = cell.to_ascii_lowercase();
    let bare =
        UNITS.iter().find_map(|unit| lower.strip_suffix(unit)).unwrap_or(&lower).trim_start_matches(['$', '+']).trim();
    let (digits, exponent) = bare.split_once('e').unwrap_or((bare, "0"));
    let (whole, fraction) = digits.split_once(mark.character()).unwrap_or((digits, ""));
    let groups: Vec<_> =
        whole.split(|c: char| c == mark.other().character() || c.is_whitespace() || "'’_".contains(c)).collect();
    let is_grouped_well = match groups.as_slice() {
        [first, rest @ ..] if !rest.is_empty() => {
            (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.iter().all(|group| group.len() == 3)
        }
        _ => true,
    };
    is_grouped_well.then(|| format!("{}.{fraction}e{exponent}", groups.concat()).parse().ok())?
}
