//! Text in which facts about a node are filled in.

use std::fmt;
use std::str::FromStr;

use crate::Slug;
use crate::text::{Invalid, text_form};

/// Only `{{node.…}}`, `{{folder.…}}`, `{{port.…}}` and `{{secret.…}}` mean anything, so other template languages pass
/// through.
#[derive(Clone, PartialEq, Eq)]
pub struct Template {
    text: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, PartialEq, Eq)]
enum Piece {
    Text(String),
    Fact(Fact),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fact {
    Index,
    Group,
    Hostname,
    Address,
    FailureDomain,
    DataFolder,
    LogFolder,
    ConfigFolder,
    Port(Slug),
    Secret(Slug),
}

const FACTS: [(&str, Fact); 8] = [
    ("node.index", Fact::Index),
    ("node.group", Fact::Group),
    ("node.hostname", Fact::Hostname),
    ("node.address", Fact::Address),
    ("node.failure_domain", Fact::FailureDomain),
    ("folder.data", Fact::DataFolder),
    ("folder.logs", Fact::LogFolder),
    ("folder.config", Fact::ConfigFolder),
];

impl Fact {
    /// The fact that a placeholder names, or none if the name is not meant for a fact.
    fn named(name: &str) -> Option<Result<Self, Invalid>> {
        match name.split_once('.')? {
            ("port", port) => Some(port.parse().map(Self::Port)),
            ("secret", secret) => Some(secret.parse().map(Self::Secret)),
            // A slip in the first word would otherwise make the placeholder itself a password.
            (kind, _) if ["node", "folder", "port", "secret"].contains(&kind.to_lowercase().trim_end_matches('s')) => {
                Some(FACTS.into_iter().find(|(known, _)| *known == name).map(|(_, fact)| fact).ok_or_else(|| {
                    Invalid::new(
                        "placeholder",
                        name,
                        format!("use port.NAME, secret.NAME, {}", FACTS.map(|(known, _)| known).join(", ")),
                    )
                }))
            }
            _ => None,
        }
    }
}

impl Template {
    pub fn fill(&self, value_of: impl Fn(&Fact) -> String) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Fact(fact) => value_of(fact),
        };
        self.pieces.iter().map(text).collect()
    }

    /// The length of the text once it is filled in.
    pub(crate) fn filled_length(&self, length_of: impl Fn(&Fact) -> usize) -> usize {
        let length = |piece: &Piece| match piece {
            Piece::Text(text) => text.len(),
            Piece::Fact(fact) => length_of(fact),
        };
        self.pieces.iter().map(length).sum()
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.pieces.iter().filter_map(|piece| if let Piece::Fact(fact) = piece { Some(fact) } else { None })
    }
}

impl FromStr for Template {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.contains('\0') {
            return Err(Invalid::new("text", text, "leave out the NUL character"));
        }
        let mut pieces = Vec::new();
        for part in text.split_inclusive("}}") {
            let placeholder = part.strip_suffix("}}").and_then(|part| part.rsplit_once("{{"));
            match placeholder.and_then(|(before, name)| Some((before, Fact::named(name.trim())?))) {
                Some((before, fact)) => pieces.extend([Piece::Text(before.into()), Piece::Fact(fact?)]),
                None => pieces.push(Piece::Text(part.into())),
            }
        }
        Ok(Self { text: text.into(), pieces })
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

text_form!(Template, "value, and any name with a dot in it,");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_placeholders_are_filled_in_and_a_slip_in_one_is_refused() {
        let fill = |text: &str| text.parse::<Template>().map(|it| it.fill(|fact| format!("<{fact:?}>")));
        assert_eq!(
            fill(r#"{"n":{{ node.index }}} {{.Go}} {{port.web}}"#).unwrap(),
            r#"{"n":<Index>} {{.Go}} <Port(web)>"#
        );
        assert!(fill("{{Secrets.pw}}").unwrap_err().to_string().contains("secret.NAME"));
        assert!(fill("{{node.adress}}").unwrap_err().to_string().contains("node.address"));
    }
}
