//! A file that an agent writes to a node's config folder.

use std::fmt;
use std::str::FromStr;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Template;
use crate::text::{Invalid, text_form};

/// A file, which is written as a table or as its text alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct ConfigFile {
    pub text: Template,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<FileMode>,
    /// Whether a new text reaches a running service, with no restart.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reload: bool,
}

/// The permissions of a file, for its owner, its group and all others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileMode(u32);

impl FileMode {
    pub fn bits(self) -> u32 {
        self.0
    }
}

impl FromStr for FileMode {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let has_digits = matches!(text.len(), 3..=4) && text.bytes().all(|byte| byte.is_ascii_digit());
        let bits = u32::from_str_radix(text, 8).ok().filter(|&bits| has_digits && (0o400..=0o777).contains(&bits));
        bits.map(Self)
            .ok_or_else(|| Invalid::new("mode", text, "use three octal digits from 400 to 777, such as \"755\""))
    }
}

impl fmt::Display for FileMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:o}", self.0)
    }
}

text_form!(FileMode, "mode", "pattern": "^0?[4-7][0-7]{2}$");

impl Serialize for ConfigFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.mode.is_none() && !self.reload {
            self.text.serialize(serializer)
        } else {
            Self::serialize(self, serializer)
        }
    }
}

impl<'de> Deserialize<'de> for ConfigFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FileVisitor)
    }
}

crate::text::schema!(ConfigFile, |generator| {"anyOf": [generator.subschema_for::<Template>(), {
    "type": "object",
    "properties": {
        "text": {"description": "The file's text. Required.", "allOf": [generator.subschema_for::<Template>()]},
        "mode": {
            "description": "The file's permissions, such as \"755\". Default: \"644\". A file with a secret is only for its user.",
            "allOf": [generator.subschema_for::<FileMode>()],
        },
        "reload": {
            "description": "Whether a new text is written while the service runs, followed by the `reload` hook. Default: false.",
            "type": "boolean",
        },
    },
    "required": ["text"],
    "additionalProperties": false,
}]});

struct FileVisitor;

impl<'de> Visitor<'de> for FileVisitor {
    type Value = ConfigFile;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the file's text in quotes, or a table such as { text = \"…\", mode = \"755\" }")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<ConfigFile, E> {
        Ok(ConfigFile { text: text.parse().map_err(E::custom)?, mode: None, reload: false })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ConfigFile, A::Error> {
        ConfigFile::deserialize(MapAccessDeserializer::new(map))
    }
}

#[test]
fn a_mode_is_octal_and_sets_no_special_bit() {
    let bits = |text: &str| text.parse().ok().map(FileMode::bits);
    assert_eq!([bits("755"), bits("0640")], [Some(0o755), Some(0o640)]);
    assert_eq!(["4755", "+755", "789", "044", "rwx", ""].map(bits), [None; 6]);
}
