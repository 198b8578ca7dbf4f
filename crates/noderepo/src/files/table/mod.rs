//! Tables as spreadsheets save them and as people type them.
//!
//! The header is the row that names most known columns, under whichever separator gives one; what stands above it is a
//! title. Empty rows, comments, repeated headers and totals are passed over. What could mean two things is refused.

mod cell;
mod column;
mod error;
mod hardware;
mod measure;
mod number;
mod time;
mod unstated;

use std::collections::BTreeMap;
use std::ops::Range;

use icu_normalizer::ComposingNormalizerBorrowed;
use types::{abridged, listed};

pub(super) use self::cell::{Cell, OwnAddresses};
pub(super) use self::column::Column;
use self::error::CellError;
pub(super) use self::measure::Measure;
pub(crate) use self::number::DecimalMark;
use self::number::Notation;
pub(super) use self::time::Time;
use super::Source;
use crate::problem::Problem;

const SEPARATORS: [u8; 4] = *b",;\t|";

/// The most rows that may stand above the header.
const LONGEST_TITLE: usize = 50;

pub(super) struct Table {
    source: Source,
    header: Record,
    /// The position of each column that the table has.
    positions: BTreeMap<&'static str, usize>,
    records: Vec<Record>,
    /// The size of each column's unit, where that is known.
    units: BTreeMap<&'static str, f64>,
    mark: Option<DecimalMark>,
    /// The notes on what was skipped, or could have been meant otherwise.
    pub(super) notes: Vec<String>,
}

struct Record {
    cells: Vec<String>,
    span: Range<usize>,
}

pub(super) struct Row<'a> {
    table: &'a Table,
    record: &'a Record,
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        // With rows of any length allowed, and text that is valid already, the reader has nothing to fail on.
        reader.read_record(&mut record).ok().filter(|&has_more| has_more)?;
        let blank_lines = text.bytes().skip(start).take_while(|&byte| byte == b'\n').count();
        // Digits of full width, and accents that are stored apart from their letters, take their usual form.
        let cells = record.iter().map(|cell| ComposingNormalizerBorrowed::new_nfkc().normalize(cell));
        // The reader does not see the quotes of a cell that starts with a space.
        let cells = cells.map(|cell| cell.trim().trim_matches('"').trim().to_owned()).collect();
        Some(Record { cells, span: start + blank_lines..reader.position().byte() as usize })
    })
}

impl Table {
    /// Reads a table that may have these columns, and must have the first.
    pub(super) fn read(source: Source, columns: &[Column], decimal: Option<DecimalMark>) -> Result<Self, Problem> {
        Self::read_without_units(source, columns, decimal)?.with_units()
    }

    /// Reads a table but leaves its units open, so that rows or columns that the caller drops have no say in the units.
    pub(super) fn read_without_units(
        source: Source,
        columns: &[Column],
        decimal: Option<DecimalMark>,
    ) -> Result<Self, Problem> {
        let key = columns.first().copied().unwrap_or(Column::VCPU);
        let Some((separator, above)) = find_header(&source.text, columns, key) else {
            let expected = listed(columns.iter().map(|column| column.name));
            return Err(source.problem(&format!(
                "there is no header row with the column '{}'; this must be a CSV table, with columns such as {expected}",
                key.name
            )));
        };
        let mut records: Vec<_> = records(&source.text, separator).skip(above).collect();
        let header = records.remove(0);
        let (positions, unused) =
            column::positions(&header.cells, columns).map_err(|problem| source.locate(header.span.clone(), problem))?;
        let unit =
            |column: &Column| Some((column.name, column.unit_in(header.cells.get(*positions.get(column.name)?)?)?));
        let units = columns.iter().filter_map(unit).collect();
        let mut table = Self { source, header, positions, records: Vec::new(), units, mark: None, notes: Vec::new() };
        if !unused.is_empty() {
            table.note(format!("these columns are not used: {}", listed(unused.iter().map(|title| abridged(title)))));
        }
        for record in records {
            table.take(record, columns)?;
        }
        if table.records.is_empty() {
            return Err(table.source.problem("it has no rows below its header"));
        }
        table.settle_mark(columns, separator, decimal);
        Ok(table)
    }

    fn take(&mut self, record: Record, columns: &[Column]) -> Result<(), Problem> {
        let Some(first) = record.cells.iter().find(|cell| !cell.is_empty()) else { return Ok(()) };
        let refuse = |message| Err(self.source.problem_at(record.span.clone(), message));
        let is_comment = first.starts_with(['#', '`']) && !is_spreadsheet_error(first);
        let is_filled = |&at: &usize| record.cells.get(at).is_some_and(|cell| !cell.is_empty());
        let begins_at = record.cells.iter().position(|cell| !cell.is_empty());
        let begins_aside = !self.positions.values().any(|&at| Some(at) == begins_at);
        if is_comment && begins_aside && self.positions.values().any(is_filled) {
            self.note(format!("the row '{}' is taken for a comment, and left out", types::abridged(first)));
            return Ok(());
        }
        if is_comment || record.cells == self.header.cells {
            return Ok(());
        }
        if self.records.is_empty()
            && record.cells.iter().filter_map(|cell| unit_word(cell)).all(|it| Measure::is_unit(&it))
        {
            return self.take_units(&record, columns);
        }
        let is_total = |word: &&str| word.eq_ignore_ascii_case(first.trim_end_matches(':'));
        if ["total", "totals", "subtotal", "grand total", "sum"].iter().any(is_total) {
            self.note(format!("the row '{first}' is taken for a sum, and left out"));
            return Ok(());
        }
        let has_open_quote =
            self.source.text.get(record.span.clone()).is_some_and(|it| it.matches('"').count() % 2 == 1);
        if has_open_quote && record.cells.iter().any(|cell| cell.contains('\n')) {
            return refuse("a quote is opened here and never closed; close it");
        }
        if record.cells.iter().skip(self.header.cells.len()).any(|cell| !cell.is_empty()) {
            return refuse(
                "this row has more cells than the header; put quotes around a cell that holds the separator",
            );
        }
        self.records.push(record);
        Ok(())
    }

    /// Some tables give the units just below the header.
    fn take_units(&mut self, record: &Record, columns: &[Column]) -> Result<(), Problem> {
        for column in columns {
            let word = self.positions.get(column.name).and_then(|&at| unit_word(record.cells.get(at)?));
            let Some((word, measure)) = word.zip(column.measure) else { continue };
            match measure.size_of(&word) {
                Some(size) if *self.units.entry(column.name).or_insert(size) == size => {}
                _ => {
                    let title = abridged(self.title(*column).unwrap_or_default());
                    let message = format!("the unit '{word}' does not suit the column '{title}'; correct one of them");
                    return Err(self.source.problem_at(record.span.clone(), message));
                }
            }
        }
        Ok(())
    }

    fn settle_mark(&mut self, columns: &[Column], separator: u8, decimal: Option<DecimalMark>) {
        let numeric = columns.iter().filter_map(|column| column.measure.zip(self.positions.get(column.name)));
        let numbers = numeric.flat_map(|(measure, &at)| {
            self.records.iter().filter_map(move |record| Some(measure.split(record.cells.get(at)?).0))
        });
        let (mark, assumption) = DecimalMark::of(numbers, separator == b',', decimal);
        self.mark = mark;
        assumption.into_iter().for_each(|assumption| self.note(assumption));
    }

    /// The title that a column has here, if the table has it.
    pub(super) fn title(&self, column: Column) -> Option<&str> {
        self.header.cells.get(*self.positions.get(column.name)?).map(String::as_str)
    }

    /// Drops a column whose title can also mean something else, if it has that title and no cell shows it to be ours.
    pub(super) fn ignore_unless(&mut self, column: Column, title: &str, is_ours: impl Fn(&str) -> bool) {
        let Some(own) = self.title(column).filter(|own| own.eq_ignore_ascii_case(title)) else { return };
        let cells = || self.rows().filter_map(|row| row.text(column));
        if cells().any(is_ours) {
            return;
        }
        if cells().next().is_some() {
            self.note(format!("the column '{own}' is not used, since it seems not to mean a host's {}", column.name));
        }
        self.positions.remove(column.name);
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(&Row) -> Result<bool, Problem>) -> Result<(), Problem> {
        let mut verdicts = self.rows().map(|row| keep(&row)).collect::<Result<Vec<_>, _>>()?.into_iter();
        self.records.retain(|_| verdicts.next() == Some(true));
        Ok(())
    }

    pub(super) fn problem(&self, message: &str) -> Problem {
        self.source.problem(message)
    }

    pub(super) fn note(&mut self, text: String) {
        self.notes.push(format!("{}: {text}", self.source.name));
    }

    /// Refuses a table that has all of some columns, which show that it is of another kind.
    pub(super) fn refuse_if_it_has(&self, columns: &[Column], message: &str) -> Result<(), Problem> {
        match columns.iter().all(|column| self.header.cells.iter().any(|title| column.is_called(title))) {
            true => Err(self.source.problem_at(self.header.span.clone(), message)),
            false => Ok(()),
        }
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.records.iter().map(|record| Row { table: self, record })
    }
}

/// A lookup that failed says nothing of the machine, so `#N/A` must not pass for an empty cell.
fn is_spreadsheet_error(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("#N/A") || (cell.starts_with('#') && cell.ends_with(['!', '?']))
}

/// A cell as a row of units would have it, unless it is blank.
fn unit_word(cell: &str) -> Option<String> {
    Some(cell.trim_matches(['(', ')', '[', ']']).to_lowercase()).filter(|word| !["", "-"].contains(&word.as_str()))
}

/// The separator, and the number of rows above the header.
fn find_header(text: &str, columns: &[Column], key: Column) -> Option<(u8, usize)> {
    let rows = SEPARATORS.into_iter().flat_map(|separator| {
        records(text, separator).take(LONGEST_TITLE).enumerate().map(move |(above, record)| (separator, above, record))
    });
    let has = |record: &Record, column: &Column| record.cells.iter().any(|title| column.is_called(title));
    (rows.filter(|(.., record)| has(record, &key)))
        .min_by_key(|(_, above, record)| (columns.iter().filter(|column| !has(record, column)).count(), *above))
        .map(|(separator, above, _)| (separator, above))
}

impl<'a> Row<'a> {
    pub(super) fn has(&self, column: Column) -> bool {
        self.table.positions.contains_key(column.name)
    }

    fn text(&self, column: Column) -> Option<&'a str> {
        let text = self.record.cells.get(*self.table.positions.get(column.name)?)?;
        let means_nothing = ["", "-", "—", "n/a", "na", "none", "null"].iter().any(|it| it.eq_ignore_ascii_case(text));
        (!means_nothing).then_some(text)
    }

    fn notation(&self, column: Column) -> Notation {
        let unit = self.table.units.get(column.name).copied().unwrap_or(1.0);
        Notation { mark: self.table.mark, measure: column.measure.unwrap_or_default(), unit }
    }

    /// The number in a cell that has no unit of its own.
    fn bare_number(&self, column: Column) -> Option<f64> {
        let text = self.text(column)?;
        let notation = self.notation(column);
        notation.read(text).ok().filter(|_| notation.measure.split(text).1.is_none())
    }

    /// A cell's value, unless it is empty or the table lacks the column.
    pub(super) fn get<T: Cell>(&self, column: Column) -> Result<Option<T>, Problem> {
        let value = self.text(column).map(|text| match is_spreadsheet_error(text) {
            true => Err(CellError::Formula(abridged(text))),
            false => T::read(text, self.notation(column)),
        });
        value.transpose().map_err(|error| self.locate(Problem::new(format!("{}: {error}", column.name))))
    }

    pub(super) fn require<T: Cell>(&self, column: Column) -> Result<T, Problem> {
        let Table { source, header, .. } = self.table;
        self.get(column)?.ok_or_else(|| match self.has(column) {
            true => self.locate(Problem::new(format!("{} is empty; fill it in, or remove the row", column.name))),
            false => source.problem_at(header.span.clone(), format!("the column '{}' is missing; add it", column.name)),
        })
    }

    pub(super) fn locate(&self, problem: Problem) -> Problem {
        self.table.source.locate(self.record.span.clone(), problem)
    }
}
