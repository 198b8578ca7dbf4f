//! Turning values into text and back.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

/// The words by which a failure says that it is not known whether a write took effect.
pub const IN_DOUBT: &str = "may or may not have been made";

/// Text or a number that is not a value of the type that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("'{given}' is not a valid {what}: {remedy}")]
pub struct Invalid {
    what: &'static str,
    given: String,
    remedy: String,
}

impl Invalid {
    pub fn new(what: &'static str, given: &str, remedy: impl Into<String>) -> Self {
        Self { what, given: abridged(given), remedy: remedy.into() }
    }
}

/// A user's text, made short and harmless enough to quote in a message.
pub fn abridged(text: &str) -> String {
    const LONGEST: usize = 80;
    let mut shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    if text.chars().nth(LONGEST).is_some() {
        shown.push('…');
    }
    shown
}

/// The known word that `given` is most like, if any is close enough to be a slip of the hand.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = abridged(given).to_lowercase();
    known
        .into_iter()
        .map(|word| (strsim::jaro_winkler(&given, &word.to_lowercase()), word))
        .filter(|(likeness, _)| *likeness > 0.75)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, word)| word)
}

/// A count with its noun, such as "1 host" or "2 hosts".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The items joined by commas. More than five are cut to the first three and a count of the rest.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(5).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => {
            shown.truncate(3);
            format!("{} and {} more", shown.join(", "), rest + 2)
        }
    }
}

/// Whether `text` has from 1 to `longest` characters, all of them letters, digits or the given punctuation.
pub(crate) fn is_word(text: &str, punctuation: &[u8], longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || punctuation.contains(&b))
}

pub(crate) struct TextVisitor<T>(pub(crate) &'static str, pub(crate) PhantomData<T>);

impl<T: FromStr<Err = Invalid>> serde::de::Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the {} as text in quotes", self.0)
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Gives a type with `Display` and `FromStr` the same form in `Debug` and in serde. What follows its name in words goes
/// into its schema.
macro_rules! text_form {
    ($type:ty, $what:expr $(, $keyword:literal: $value:expr)*) => {
        $crate::text::schema!($type, |_| {"type": "string" $(, $keyword: $value)*});

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str($crate::text::TextVisitor($what, std::marker::PhantomData))
            }
        }
    };
}
pub(crate) use text_form;

/// The JSON Schema of a type that reads and writes itself.
macro_rules! schema {
    ($type:ty, |$generator:pat_param| $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use schema;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_finds_its_word_and_nonsense_finds_none() {
        let known = ["vcpu", "memory_gb", "disk_gb"];
        assert_eq!(nearest("Memory", known), Some("memory_gb"));
        assert_eq!(nearest("zebra", known), None);
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(listed(1..=5), "1, 2, 3, 4, 5");
        assert_eq!(listed(1..=6), "1, 2, 3 and 3 more");
    }

    #[test]
    fn quoted_text_cannot_steer_a_terminal() {
        assert_eq!(abridged("a\u{1b}[2J"), "a\u{fffd}[2J");
    }
}
