//! Reading documents, and saying what is wrong with one in its author's terms.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_path_to_error::Segment;
use types::{abridged, nearest};

/// A field that may be left out, which is not the same as `null`. It takes `null` only if `T` does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Omittable<T>(pub Option<T>);

impl<T> Omittable<T> {
    pub fn is_absent(&self) -> bool {
        self.0.is_none()
    }
}

impl<T> Default for Omittable<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Omittable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(|value| Self(Some(value)))
    }
}

impl<T: Serialize> Serialize for Omittable<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<T: JsonSchema> JsonSchema for Omittable<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// A field that is left out changes nothing, so it has no default.
pub(crate) fn without_defaults(schema: &mut Schema) {
    schema.remove("default");
    schemars::transform::transform_subschemas(&mut without_defaults, schema);
}

/// JSON that is not the document that was expected.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{}{problem} (line {line}, column {column})", abridged(&path.join(".")), if path.is_empty() { "" } else { ": " })]
pub struct JsonError {
    pub path: Vec<String>,
    pub problem: String,
    pub line: usize,
    pub column: usize,
}

impl JsonError {
    pub fn new(path: Vec<String>, error: &serde_json::Error) -> Self {
        let text = error.to_string();
        let line = error.line();
        let column = error.column();
        let problem = text.strip_suffix(&format!(" at line {line} column {column}")).unwrap_or(&text);
        let problem = match error.classify() {
            serde_json::error::Category::Syntax | serde_json::error::Category::Eof => {
                format!("not valid JSON: {problem}")
            }
            _ => in_plain_words(problem),
        };
        Self { path, problem, line, column }
    }
}

pub fn read_object<T: DeserializeOwned>(json: &[u8]) -> Result<T, JsonError> {
    read(json, b'{', "expected a JSON object, in { }")
}

pub fn read_array<T: DeserializeOwned>(json: &[u8]) -> Result<Vec<T>, JsonError> {
    read(json, b'[', "expected a JSON array, in [ ]")
}

fn read<T: DeserializeOwned>(json: &[u8], opening: u8, otherwise: &str) -> Result<T, JsonError> {
    // Serde would take an array for an object, field by field.
    if json.trim_ascii_start().first() != Some(&opening) {
        return Err(JsonError { path: Vec::new(), problem: otherwise.into(), line: 1, column: 1 });
    }
    // Keeping track of the path slows reading, so it is done only to explain a failure.
    serde_json::from_slice(json).map_err(|error| {
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json)).err();
        let step = |segment: &Segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(abridged(key)),
            Segment::Unknown => None,
        };
        JsonError::new(tracked.iter().flat_map(|tracked| tracked.path()).filter_map(step).collect(), &error)
    })
}

/// Says that a key or a value is not known, and names the nearest known one, or all of them if none is near.
pub fn unknown_word(what: &str, given: &str, known: &[&str]) -> String {
    let remedy = match nearest(given, known.iter().copied()) {
        Some(word) => format!("did you mean '{word}'?"),
        None => format!("use one of {}", known.join(", ")),
    };
    format!("unknown {what} '{}'; {remedy}", abridged(given))
}

/// Rewords a message of serde without its Rust, and suggests the nearest known key for an unknown one.
pub fn in_plain_words(message: &str) -> String {
    for (opening, what) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some((given, expected)) = message.strip_prefix(opening).and_then(|rest| rest.rsplit_once("`, expected "))
        {
            let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
            return unknown_word(what, given, &known);
        }
    }
    if let Some(key) = message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
        return format!("the key '{key}' is missing; add it");
    }
    let Some((found, expected)) = message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid ")) else {
        return message.chars().take(500).collect();
    };
    let expected = match expected {
        "u16" => "a whole number from 0 to 65535",
        "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "i64" => "a whole number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        table if table == "a map" || table.starts_with("struct ") => "a table of keys and values",
        other => other,
    };
    format!("expected {expected}, but found {}", abridged(found.split_once(": ").map_or(found, |(_, found)| found)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::zone_v1::Document;

    fn json_error(json: &str) -> String {
        read_object::<Document>(json.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn an_unknown_key_is_named_with_its_line_and_the_nearest_known_one() {
        assert_eq!(
            json_error("{\"clusters\": {\"web\": {\n\"nodez\": 2}}}"),
            "clusters.web.nodez: unknown key 'nodez'; did you mean 'nodes'? (line 2, column 7)"
        );
    }

    #[test]
    fn a_wrong_type_is_told_without_rust() {
        let message = json_error(r#"{"clusters": {"web": {"nodes": 2.5}}}"#);
        assert!(message.contains("expected a whole number, 0 or more, but found floating point `2.5`"), "{message}");
    }

    #[test]
    fn an_array_is_not_an_object() {
        assert!(json_error("[]").starts_with("expected a JSON object"));
    }
}
