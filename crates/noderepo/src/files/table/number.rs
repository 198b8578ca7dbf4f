//! Numbers as any country writes them.
//!
//! Most numbers show which of `.` and `,` is their decimal mark. `1.024` and `1,024` do not, and go by the table's
//! other numbers.

use clap::ValueEnum;
use types::abridged;

use super::Measure;
use super::error::CellError;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DecimalMark {
    /// 1,024.5
    Point,
    /// 1.024,5
    Comma,
}

/// How the numbers of one column are written.
#[derive(Debug, Clone, Copy)]
pub(in crate::files) struct Notation {
    /// The table's decimal mark, if it is known.
    pub(super) mark: Option<DecimalMark>,
    pub(super) measure: Measure,
    /// The size of the unit of a cell that has none of its own.
    pub(super) unit: f64,
}

impl DecimalMark {
    /// The mark of some numbers without units, and what was assumed if they do not show it.
    pub(super) fn of<'a>(
        cells: impl Iterator<Item = &'a str> + Clone,
        comma_separated: bool,
        stated: Option<DecimalMark>,
    ) -> (Option<Self>, Option<String>) {
        let shows = |mark| cells.clone().any(|cell| value(cell, mark).is_some() && value(cell, mark.other()).is_none());
        match (stated, shows(DecimalMark::Point), shows(DecimalMark::Comma)) {
            (Some(mark), ..) => (Some(mark), None),
            (None, true, false) => (Some(DecimalMark::Point), None),
            (None, false, true) => (Some(DecimalMark::Comma), None),
            // Where the comma is the decimal mark, spreadsheets separate cells by something else.
            (None, false, false) if comma_separated => {
                let grouped = cells
                    .clone()
                    .find_map(|cell| Some((cell, value(cell, DecimalMark::Point).filter(|_| cell.contains(','))?)));
                let assumption = grouped.map(|(cell, number)| {
                    format!("'{cell}' is read as {number}; if that is wrong, write it with a decimal point, or give hosts add --decimal comma")
                });
                (Some(DecimalMark::Point), assumption)
            }
            _ => (None, None),
        }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    fn character(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }
}

impl Notation {
    pub(super) fn is_number(self, cell: &str) -> bool {
        let (digits, _) = self.measure.split(cell);
        [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| value(digits, mark).is_some())
    }

    /// The number in the unit that the zone counts in.
    pub(super) fn read(self, cell: &str) -> Result<f64, CellError> {
        let (digits, unit) = self.measure.split(cell);
        let number = match (value(digits, DecimalMark::Point), value(digits, DecimalMark::Comma), self.mark) {
            (Some(number), None, _) | (None, Some(number), _) => Ok(number),
            (Some(number), _, Some(DecimalMark::Point)) | (_, Some(number), Some(DecimalMark::Comma)) => Ok(number),
            (Some(one), Some(other), None) if one == other => Ok(one),
            (Some(one), Some(other), None) => Err(CellError::Ambiguous(cell.into(), one, other)),
            (None, None, _) => Err(CellError::NotANumber(abridged(cell))),
        };
        Ok(number? * unit.unwrap_or(self.unit))
    }
}

/// The value of a cell under one decimal mark, if the cell is a valid number with that mark.
fn value(cell: &str, mark: DecimalMark) -> Option<f64> {
    let lower = cell.to_ascii_lowercase();
    let bare = lower.trim_start_matches(['$', '+']).trim();
    let (digits, exponent) = bare.split_once('e').unwrap_or((bare, "0"));
    let (whole, fraction) = digits.split_once(mark.character()).unwrap_or((digits, ""));
    // A number has one kind of thousands separator, so the comma in `960 197,124` is its decimal mark.
    let separator = whole.chars().find(|&c| c == mark.other().character() || c.is_whitespace() || "'’_".contains(c));
    let groups: Vec<_> = whole.split(|c| Some(c) == separator).collect();
    let has_valid_groups = match groups.as_slice() {
        [first, rest @ ..] if !rest.is_empty() => {
            (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.iter().all(|group| group.len() == 3)
        }
        _ => true,
    };
    has_valid_groups.then(|| format!("{}.{fraction}e{exponent}", groups.concat()).parse().ok())?
}
