//! What agents and operators note about a node.

use serde_json::{Map, Value};
use types::Timestamp;

/// Any JSON object, kept whole. A few of its fields have a meaning.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report(pub Map<String, Value>);

/// How broken a report says that its node is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Soft,
    Hard,
}

impl Report {
    /// A report with these fields, dated `now` unless it has a date.
    pub fn new(mut fields: Map<String, Value>, now: Timestamp) -> Self {
        fields.entry("createdMillis").or_insert(now.millis().into());
        Self(fields)
    }

    pub fn severity(&self) -> Option<Severity> {
        match self.0.get("type")?.as_str()? {
            soft if soft.eq_ignore_ascii_case("SOFT_FAIL") => Some(Severity::Soft),
            hard if hard.eq_ignore_ascii_case("HARD_FAIL") => Some(Severity::Hard),
            _ => None,
        }
    }

    pub fn description(&self) -> Option<&str> {
        self.0.get("description")?.as_str()
    }
}

/// How far a node has got with an order to drop its data. The order ends when the node starts again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dropping {
    Asked,
    Dropped,
    /// The node's whole cluster has dropped its data, so the node may start.
    Readied,
}

impl Dropping {
    /// The id of the report through which Vespa's API shows and changes the stage.
    pub const REPORT: &str = "dropDocuments";

    /// Reads the stage from reports that were patched, imported, or stored in format 1.
    pub fn from_reports(reports: &std::collections::BTreeMap<String, Report>) -> Option<Self> {
        let Report(fields) = reports.get(Self::REPORT)?;
        match ["droppedAt", "readiedAt", "startedAt"].map(|key| fields.contains_key(key)) {
            [_, _, true] => None,
            [_, true, _] => Some(Self::Readied),
            [true, ..] => Some(Self::Dropped),
            _ => Some(Self::Asked),
        }
    }
}
