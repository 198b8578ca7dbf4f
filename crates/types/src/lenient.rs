//! Reading JSON that a newer version of noderepo may have written.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

/// An entry of a JSON object that this version cannot read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnreadEntry {
    /// The JSON pointer to the object that has the entry.
    pub parent: String,
    pub key: String,
    pub value: Value,
}

/// Reads a value without the entries that its type refuses, and returns those entries too. An array that has an
/// unreadable element is left out as a whole. Reading fails if the type cannot do without such an entry.
pub fn read_leniently<T: DeserializeOwned>(mut json: Value) -> Option<(T, Vec<UnreadEntry>)> {
    let mut unread = Vec::new();
    loop {
        let error = match serde_path_to_error::deserialize(&json) {
            Ok(value) => return Some((value, unread)),
            Err(error) => error,
        };
        let mut keys = Vec::from_iter(error.path().iter().map_while(|segment| match segment {
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Seq { .. } | Segment::Unknown => None,
        }));
        let key = keys.pop()?;
        let parent: String = keys.iter().map(|key| format!("/{key}")).collect();
        let value = json.pointer_mut(&parent)?.as_object_mut()?.shift_remove(&key)?;
        unread.push(UnreadEntry { parent, key, value });
    }
}
