//! The text of a file, and places in it.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::problem::Problem;

/// The largest file that is read, which is several times the largest table that one request can carry.
const LARGEST_FILE: usize = 64 << 20;

pub(crate) struct Source {
    pub(super) name: String,
    pub(super) text: String,
}

impl Source {
    pub(crate) fn new(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.replace("\r\n", "\n").replace('\r', "\n") }
    }

    pub(crate) fn read(path: &Path) -> Result<Self, Problem> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let read =
            std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes));
        if read.map_err(|error| Problem::new(format!("cannot read {name}: {error}; check its path")))? > LARGEST_FILE {
            return Err(Problem::new(format!("{name} is over {} MB; split it", LARGEST_FILE >> 20)));
        }
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self::new(&name, &text);
        match source.text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_garbled) {
            Some(at) => {
                Err(source
                    .problem_at(at..at, "this is not text in UTF-8; save it so, and a spreadsheet as \"CSV UTF-8\""))
            }
            None => Ok(source),
        }
    }

    /// The folder in which the paths in the file begin.
    pub(super) fn folder(&self) -> &Path {
        Path::new(&self.name).parent().unwrap_or(Path::new(""))
    }

    pub(super) fn problem_at(&self, span: Range<usize>, message: impl ToString) -> Problem {
        self.locate(span, Problem::new(message))
    }

    pub(super) fn locate(&self, span: Range<usize>, problem: Problem) -> Problem {
        problem.in_file(&self.name, &self.text, span)
    }

    pub(super) fn problem(&self, message: &str) -> Problem {
        Problem::new(format!("{}: {message}", self.name))
    }

    /// Reads TOML. `what` says what the file was expected to be.
    pub(super) fn toml<T: DeserializeOwned>(&self, what: &str) -> Result<T, Problem> {
        T::deserialize(Deserializer::from(self.toml_table(what)?)).map_err(|error| self.toml_problem(&error))
    }

    /// Parses TOML into values that know their places in the text.
    pub(super) fn toml_table(&self, what: &str) -> Result<Spanned<DeTable<'_>>, Problem> {
        DeTable::parse(&self.text).map_err(|error| {
            let message = format!("{what} is in TOML, and this is not: {}", error.message());
            self.problem_at(error.span().unwrap_or_default(), message)
        })
    }

    /// Explains valid TOML that has the wrong keys or values.
    pub(super) fn toml_problem(&self, error: &toml::de::Error) -> Problem {
        self.problem_at(error.span().unwrap_or_default(), api::in_plain_words(error.message()))
    }

    pub(super) fn is_json(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }

    /// Reads a JSON object.
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        api::read_object(self.text.as_bytes()).map_err(|error| {
            let line: usize = self.text.split_inclusive('\n').take(error.line.saturating_sub(1)).map(str::len).sum();
            let end = line + error.column;
            self.problem_at(end.saturating_sub(1).max(line)..end, error.problem)
        })
    }

    /// The place of the last of some nested keys that a TOML file has.
    pub(super) fn span_of_key(&self, path: &[impl AsRef<str>]) -> Option<Range<usize>> {
        let root = DeTable::parse(&self.text).ok()?;
        let mut table = root.get_ref();
        let mut span = None;
        for step in path {
            let Some((key, value)) = table.get_key_value(step.as_ref()) else { break };
            span = Some(key.span());
            let DeValue::Table(inner) = value.get_ref() else { break };
            table = inner;
        }
        span
    }
}
