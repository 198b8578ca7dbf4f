//! Why a command failed.

use std::fmt;
use std::ops::Range;

use api::{ClientError, ErrorCode};
use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Problem {
    message: String,
    /// The server's error code, if it was the server that refused.
    pub(crate) code: Option<ErrorCode>,
    excerpt: Option<Box<Excerpt>>,
}

#[derive(Debug)]
struct Excerpt {
    file: NamedSource<String>,
    span: Range<usize>,
}

/// A line that is longer than this would fill the screen, so only its number is given.
const LONGEST_EXCERPT: usize = 400;

impl Problem {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), code: None, excerpt: None }
    }

    pub(crate) fn with_code(self, code: ErrorCode) -> Self {
        Self { code: Some(code), ..self }
    }

    /// Ties the problem to a place in a file.
    pub(crate) fn in_file(mut self, name: &str, text: &str, span: Range<usize>) -> Self {
        let start = text.floor_char_boundary(span.start);
        let (before, after) = text.split_at(start);
        let line = before.matches('\n').count() + 1;
        let rest_of_line = after.lines().next().unwrap_or_default().len();
        let mut shown = text.lines().skip(line.saturating_sub(2)).take(3);
        self.message = format!("{name}, line {line}: {}", self.message);
        if shown.all(|line| line.len() <= LONGEST_EXCERPT) {
            // Each control character is one byte, or is kept, so that the span still fits.
            let harmless = text.replace(|c: char| c.is_ascii_control() && !"\n\t".contains(c), "?");
            let span = start..text.floor_char_boundary(span.end.clamp(start, start + rest_of_line));
            self.excerpt = Some(Box::new(Excerpt { file: NamedSource::new(name, harmless), span }));
        }
        self
    }

    /// The line at fault and its neighbours, with the place marked.
    pub(crate) fn excerpt(&self) -> Option<String> {
        let excerpt = self.excerpt.as_deref()?;
        let mut drawn = String::new();
        let painter = GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor()).with_context_lines(1);
        painter.render_report(&mut drawn, excerpt).ok()?;
        // The first line is the message, which has been said.
        Some(drawn.lines().skip(1).map(|line| format!("{line}\n")).collect())
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

impl std::error::Error for Excerpt {}

impl Diagnostic for Excerpt {
    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.file)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(LabeledSpan::underline(self.span.clone()))))
    }
}

impl From<ClientError> for Problem {
    fn from(error: ClientError) -> Self {
        let code = if let ClientError::Refused(body) = &error { Some(body.code) } else { None };
        Self { code, ..Self::new(error) }
    }
}

impl From<journal::StoreError> for Problem {
    fn from(error: journal::StoreError) -> Self {
        Self::new(error)
    }
}

impl From<engine::EngineError> for Problem {
    fn from(error: engine::EngineError) -> Self {
        Self::new(error)
    }
}
