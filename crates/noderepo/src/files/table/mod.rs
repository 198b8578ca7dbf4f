//! Tables as spreadsheets save them and as people type them.
//!
//! The header is the row that names most known columns, under whichever separator gives one; what stands above it is a
//! title. Empty rows, comments, repeated headers and totals are passed over. What could mean two things is refused.

mod cell;
mod column;
mod number;

use std::collections::BTreeMap;
use std::ops::Range;

use terms::{abridged, listed};

pub(super) use self::cell::Cell;
pub(super) use self::column::Column;
pub(crate) use self::number::DecimalMark;
pub(super) use self::number::Notation;
use super::Source;
use crate::problem::Problem;

const SEPARATORS: [u8; 4] = *b",;\t|";

/// The most rows that may stand above the header.
const LONGEST_TITLE: usize = 50;

pub(super) struct Table {
    source: Source,
    header: Record,
    /// Where each column that it has is.
    positions: BTreeMap<&'static str, usize>,
    records: Vec<Record>,
    notation: Notation,
    /// What was passed over, or could have been meant otherwise.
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
        // The reader does not see the quotes of a cell that starts with a space.
        let cells = record.iter().map(|cell| cell.trim().trim_matches('"').trim().to_owned()).collect();
        Some(Record { cells, span: start + blank_lines..reader.position().byte() as usize })
    })
}

impl Table {
    /// Reads a table that may have these columns, and must have the first.
    pub(super) fn read(source: Source, columns: &[Column], decimal: Option<DecimalMark>) -> Result<Self, Problem> {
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
        let (positions, unused) = column::positions(&header.cells, columns)
            .map_err(|message| source.problem_at(header.span.clone(), message))?;
        let mut table =
            Self { source, header, positions, records: Vec::new(), notation: Notation::default(), notes: Vec::new() };
        if !unused.is_empty() {
            table.note(format!("these columns are not used: {}", listed(unused.iter().map(|title| abridged(title)))));
        }
        for record in records {
            table.take(record)?;
        }
        if table.records.is_empty() {
            return Err(table.source.problem("it has no rows below its header"));
        }
        table.settle_notation(columns, separator, decimal);
        Ok(table)
    }

    fn take(&mut self, record: Record) -> Result<(), Problem> {
        let Some(first) = record.cells.iter().find(|cell| !cell.is_empty()) else { return Ok(()) };
        let refuse = |message| Err(self.source.problem_at(record.span.clone(), message));
        let is_comment = first.starts_with(['#', '`']) && !first.ends_with(['!', '?']) && first != "#N/A";
        let is_filled = |&at: &usize| record.cells.get(at).is_some_and(|cell| !cell.is_empty());
        let begins_at = record.cells.iter().position(|cell| !cell.is_empty());
        let begins_aside = !self.positions.values().any(|&at| Some(at) == begins_at);
        if is_comment && begins_aside && self.positions.values().any(is_filled) {
            self.note(format!("the row '{}' is taken for a comment, and left out", terms::abridged(first)));
            return Ok(());
        }
        if is_comment || record.cells == self.header.cells || self.is_row_of_units(&record) {
            return Ok(());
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
            return refuse("this row has more cells than the header; put quotes round a cell that holds the separator");
        }
        self.records.push(record);
        Ok(())
    }

    /// Some tables give the units just below the header. They say nothing new, as long as they are the columns' own.
    fn is_row_of_units(&self, record: &Record) -> bool {
        let is_unit = |cell: &String| {
            let word = cell.trim_matches(['(', ')', '[', ']']).to_lowercase();
            ["", "-", "cores", "count"].contains(&word.as_str()) || number::UNITS.contains(&word.as_str())
        };
        self.records.is_empty() && record.cells.iter().all(is_unit)
    }

    fn settle_notation(&mut self, columns: &[Column], separator: u8, decimal: Option<DecimalMark>) {
        let numeric = columns.iter().filter(|column| column.is_numeric).filter_map(|it| self.positions.get(it.name));
        let cells =
            numeric.flat_map(|&position| self.records.iter().filter_map(move |record| record.cells.get(position)));
        let (notation, assumption) = Notation::of(cells.map(String::as_str), separator == b',', decimal);
        self.notation = notation;
        assumption.into_iter().for_each(|assumption| self.note(assumption));
    }

    fn note(&mut self, text: String) {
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

impl Row<'_> {
    pub(super) fn has(&self, column: Column) -> bool {
        self.table.positions.contains_key(column.name)
    }

    /// A cell's value, unless it is empty or the table lacks the column.
    pub(super) fn get<T: Cell>(&self, column: Column) -> Result<Option<T>, Problem> {
        let text = self.table.positions.get(column.name).and_then(|&position| self.record.cells.get(position));
        let means_nothing =
            |text: &str| ["", "-", "n/a", "#n/a", "na", "none", "null"].iter().any(|it| it.eq_ignore_ascii_case(text));
        let value = text.filter(|text| !means_nothing(text)).map(|text| {
            match text.starts_with('#') && text.ends_with(['!', '?']) {
                true => Err(format!("'{}' is a spreadsheet's error; mend its formula", abridged(text))),
                false => T::read(text, self.table.notation),
            }
        });
        value.transpose().map_err(|message| self.locate(Problem::new(format!("{}: {message}", column.name))))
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
