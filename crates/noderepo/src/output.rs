//! Printing, for people or as JSON.
//!
//! Answers go to standard output, and all else to standard error. A reader that has gone away is no error.

use std::io::Write;
use std::time::Duration;

use api::{ErrorBody, ErrorCode};
use comfy_table::{Table, presets};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::problem::Problem;

pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints an answer, and says whether anyone is still reading.
    pub(crate) fn show<T: Serialize>(&self, answer: &T, in_words: impl FnOnce(&T) -> String) -> bool {
        let text =
            if self.json { serde_json::to_string(answer).unwrap_or_default() } else { harmless(&in_words(answer)) };
        writeln!(std::io::stdout(), "{}", text.trim_end()).is_ok()
    }

    /// Something that is worth knowing, and stops nothing.
    pub(crate) fn note(&self, text: &str) {
        let _ = writeln!(std::io::stderr(), "note: {}", harmless(text));
    }

    /// How far something that takes long has got.
    pub(crate) fn progress(&self, text: &str) {
        let _ = writeln!(std::io::stderr(), "  {}", harmless(text));
    }

    pub(crate) fn problem(&self, problem: &Problem) {
        let message = problem.to_string();
        let _ = write!(std::io::stderr(), "error: {}\n{}", harmless(&message), problem.excerpt().unwrap_or_default());
        if self.json {
            let body = ErrorBody { code: problem.code.unwrap_or(ErrorCode::BadRequest), message, path: Vec::new() };
            self.show(&body, |_| String::new());
        }
    }
}

/// Users' text must not be able to steer a terminal.
fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Aligned columns under a header. A column in which every cell is empty is left out.
pub(crate) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let mut is_used = [false; N];
    for row in &rows {
        is_used.iter_mut().zip(row).for_each(|(is_used, cell)| *is_used |= !cell.is_empty());
    }
    let used =
        |row: [String; N]| Vec::from_iter(row.into_iter().zip(is_used).filter(|(_, used)| *used).map(|(cell, _)| cell));
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if header.iter().any(|title| !title.is_empty()) {
        table.set_header(used(header.map(String::from)));
    }
    table.add_rows(rows.into_iter().map(used));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

/// A cell for a value that may be absent.
pub(crate) fn cell(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

/// Waits for some work, showing on a terminal what it is and for how long it has gone on.
pub(crate) async fn with_progress<T>(what: String, work: impl Future<Output = T>) -> T {
    const NOTICEABLE: Duration = Duration::from_millis(300);
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(NOTICEABLE, &mut work).await {
        return done;
    }
    let style = indicatif::ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
    let spinner = ProgressBar::new_spinner().with_message(what);
    style.into_iter().for_each(|style| spinner.set_style(style));
    spinner.enable_steady_tick(Duration::from_millis(100));
    let done = work.await;
    spinner.finish_and_clear();
    done
}
