//! Printing, for people or as JSON.
//!
//! Answers go to standard output, and all else to standard error. A reader that has gone away is no error.

use std::io::Write;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use api::{ErrorBody, ErrorCode};
use comfy_table::{Table, presets};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::problem::Problem;

const ERROR: Style = AnsiColor::Red.on_default().bold();

pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints an answer, and says whether anyone is still reading.
    pub(crate) fn show<T: Serialize>(&self, answer: &T, in_words: impl FnOnce(&T) -> String) -> bool {
        if self.json {
            return writeln!(std::io::stdout(), "{}", serde_json::to_string(answer).unwrap_or_default()).is_ok();
        }
        let text = Vec::from_iter(harmless(&in_words(answer)).trim_end().lines().map(coloured)).join("\n");
        writeln!(anstream::stdout(), "{text}").is_ok()
    }

    /// Prints text of the program's own, as it is.
    pub(crate) fn print(&self, text: &str) {
        let _ = std::io::stdout().write_all(text.as_bytes());
    }

    /// Prints a note that is worth knowing, and stops nothing.
    pub(crate) fn note(&self, text: &str) {
        let _ = writeln!(std::io::stderr(), "note: {}", harmless(text));
    }

    /// Prints how far a long operation has got.
    pub(crate) fn progress(&self, text: &str) {
        let _ = writeln!(std::io::stderr(), "  {}", harmless(text));
    }

    pub(crate) fn problem(&self, problem: &Problem) {
        let message = problem.to_string();
        let _ = write!(
            anstream::stderr(),
            "{ERROR}error:{ERROR:#} {}\n{}",
            harmless(&message),
            harmless(&problem.excerpt().unwrap_or_default())
        );
        if self.json {
            let body = ErrorBody::new(problem.code.unwrap_or(ErrorCode::BadRequest), message);
            self.show(&body, |_| String::new());
        }
    }
}

/// A line is known by its mark, and a table's header by its capitals. The colours reach only a terminal.
fn coloured(line: &str) -> String {
    let style = match line.split_once(' ') {
        Some(("+", _)) => AnsiColor::Green.on_default(),
        Some(("-", _)) => AnsiColor::Red.on_default(),
        Some(("!", _)) => AnsiColor::Yellow.on_default(),
        Some((word, _))
            if word.len() > 2
                && word.bytes().all(|it| it.is_ascii_uppercase())
                && !line.contains(char::is_lowercase) =>
        {
            Style::new().bold()
        }
        _ => Style::new(),
    };
    format!("{style}{line}{style:#}")
}

/// Users' text must not be able to steer a terminal.
fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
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

/// A table whose rows name the column of each cell.
pub(crate) fn titled_table<const N: usize>(rows: impl Iterator<Item = [(&'static str, String); N]>) -> String {
    let mut rows = rows.peekable();
    let header = rows.peek().map_or([""; N], |row| row.each_ref().map(|(title, _)| *title));
    table(header, rows.map(|row| row.map(|(_, cell)| cell)))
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
