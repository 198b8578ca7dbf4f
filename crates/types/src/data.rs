//! How many copies a cluster keeps of its data, and what is known of the folder that holds one.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Invalid;
use crate::text::{schema, text_form};

/// The number of a cluster's nodes on which each piece of its data is stored. `All` is greater than any number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Copies {
    Count(u32),
    All,
}

impl Copies {
    /// The data may be thrown away.
    pub const NONE: Self = Self::Count(0);
    /// Each node has data that no other node has.
    pub const ONE: Self = Self::Count(1);

    /// A cluster cannot have more copies than it has nodes.
    pub fn within(self, nodes: u32) -> Self {
        match self {
            Self::Count(count) => Self::Count(count.min(nodes)),
            Self::All => Self::All,
        }
    }

    /// The number of copies in a cluster of so many nodes.
    pub fn count(self, nodes: u32) -> u32 {
        match self {
            Self::Count(count) => count.min(nodes),
            Self::All => nodes,
        }
    }
}

impl FromStr for Copies {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let remedy = "write \"all\", or the number of nodes that store each piece of the data";
        text.parse().map(Self::Count).map_err(|_| Invalid::new("number of copies", text, remedy))
    }
}

impl fmt::Display for Copies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::All => f.pad("all"),
        }
    }
}

impl Serialize for Copies {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Count(count) => serializer.serialize_u32(count),
            Self::All => serializer.serialize_str("all"),
        }
    }
}

impl<'de> Deserialize<'de> for Copies {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CopiesVisitor)
    }
}

struct CopiesVisitor;

impl de::Visitor<'_> for CopiesVisitor {
    type Value = Copies;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("\"all\", or a whole number of copies")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Copies, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, count: u64) -> Result<Copies, E> {
        self.visit_str(&count.to_string())
    }

    fn visit_i64<E: de::Error>(self, count: i64) -> Result<Copies, E> {
        self.visit_str(&count.to_string())
    }
}

schema!(Copies, |_| {"anyOf": [{"type": "integer", "minimum": 0, "maximum": u32::MAX}, {"enum": ["all"]}]});

/// The random id that an agent gives a data folder before a service first runs on it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FolderId(pub NonZeroU64);

impl FromStr for FolderId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let number = u64::from_str_radix(text, 16).ok().and_then(NonZeroU64::new);
        number.map(Self).ok_or_else(|| Invalid::new("folder id", text, "it has 16 hexadecimal digits"))
    }
}

impl fmt::Display for FolderId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

text_form!(FolderId, "folder id", "pattern": "^[0-9a-f]{16}$");

/// What the zone has on record about a node's data folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Folder {
    /// An agent is to run the node, and has not said whether it has.
    Unreported,
    /// The node's agent has never started it, and will ask the zone before it does.
    Unused,
    /// The node was activated without an agent to run it, so its data is in a place that the zone does not know.
    External,
    /// An agent may have run the node, and has yet to report the id of its folder.
    Unnamed,
    Present(FolderId),
    /// The node's agent finds the folder missing, or finds another in its place. The id is that of the lost folder.
    Lost(Option<FolderId>),
}

/// What an agent finds where a node's data folder belongs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FolderReport {
    /// There is no sign that the node has run on this host.
    Absent,
    Present(FolderId),
    /// The node has run on this host, and its data is gone.
    Missing,
}

impl Folder {
    /// The record after an agent's report. A lost folder that turns up again counts as present.
    pub fn after(self, report: FolderReport) -> Self {
        match (self, report) {
            (_, FolderReport::Present(found)) if self.id().is_none_or(|id| id == found) => Self::Present(found),
            (Self::Unreported | Self::Unused, FolderReport::Absent) => Self::Unused,
            (Self::External, FolderReport::Absent) => Self::External,
            _ => Self::Lost(self.id()),
        }
    }

    pub fn id(self) -> Option<FolderId> {
        match self {
            Self::Present(id) => Some(id),
            Self::Lost(id) => id,
            Self::Unreported | Self::Unused | Self::External | Self::Unnamed => None,
        }
    }

    pub fn is_lost(self) -> bool {
        matches!(self, Self::Lost(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_are_a_number_or_all_in_any_letter_case() {
        let read = |json: &str| serde_json::from_str::<Copies>(json).ok();
        assert_eq!(["2", "\"2\"", "\"ALL\""].map(read), [Copies::Count(2), Copies::Count(2), Copies::All].map(Some));
        assert_eq!(["-1", "1.5", "true", "\"most\"", "4294967296"].map(read), [None; 5]);
    }

    #[test]
    fn a_folder_with_another_id_is_lost_until_the_right_one_is_back() {
        let [own, other] = ["1", "2"].map(|id| id.parse().unwrap());
        let lost = Folder::Present(own).after(FolderReport::Present(other));
        assert_eq!(lost, Folder::Lost(Some(own)));
        assert_eq!(lost.after(FolderReport::Absent), lost);
        assert_eq!(lost.after(FolderReport::Present(own)), Folder::Present(own));
    }

    #[test]
    fn only_a_node_that_has_never_run_may_be_without_a_folder() {
        assert_eq!(Folder::Unreported.after(FolderReport::Absent), Folder::Unused);
        assert_eq!(Folder::Unnamed.after(FolderReport::Absent), Folder::Lost(None));
        assert_eq!(Folder::Unused.after(FolderReport::Missing), Folder::Lost(None));
    }
}
