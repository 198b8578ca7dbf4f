//! Text in which facts about a node are filled in.

use std::fmt;
use std::str::FromStr;

use crate::text::{Invalid, text_form};
use crate::{SecretRef, Slug};

/// Only `{{node.…}}`, `{{folder.…}}`, `{{port.…}}`, `{{secret.…}}` and `{{needs.…}}` mean anything, so other template
/// languages pass through.
#[derive(Clone, PartialEq, Eq)]
pub struct Template {
    text: String,
    pieces: Vec<Piece>,
}

/// A part of the text, as it is written, and the fact that it stands for.
#[derive(Clone, PartialEq, Eq)]
struct Piece {
    text: String,
    fact: Option<Fact>,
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
    Secret(SecretRef),
    DnsName,
    DnsDomain,
    Need(Slug, NeedFact),
}

/// A fact about a cluster that the node needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NeedFact {
    Host,
    Addresses,
    Port(Slug),
}

const FACTS: [(&str, Fact); 10] = [
    ("node.index", Fact::Index),
    ("node.group", Fact::Group),
    ("node.hostname", Fact::Hostname),
    ("node.address", Fact::Address),
    ("node.failure_domain", Fact::FailureDomain),
    ("node.dns_name", Fact::DnsName),
    ("node.dns_domain", Fact::DnsDomain),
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
            ("needs", rest) => Self::of_need(name, rest).map(Ok),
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

    /// Other languages have `needs.` too, so what is not known here is text. See [`Template::other_placeholders`].
    fn of_need(name: &str, rest: &str) -> Option<Self> {
        let (need, part) = rest.split_once('.')?;
        let fact = match part.split_once('.') {
            None if part == "host" => NeedFact::Host,
            None if part == "addresses" => NeedFact::Addresses,
            Some(("port", port)) => NeedFact::Port(port.parse().ok()?),
            Some(("secret", _)) => return name.parse().ok().map(Self::Secret),
            _ => return None,
        };
        Some(Self::Need(need.parse().ok()?, fact))
    }
}

impl Template {
    /// The text with the facts that have a value, and with the placeholders of the others.
    pub fn fill(&self, value_of: impl Fn(&Fact) -> Option<String>) -> String {
        let text = |piece: &Piece| piece.fact.as_ref().and_then(&value_of).unwrap_or_else(|| piece.text.clone());
        self.pieces.iter().map(text).collect()
    }

    /// The length of the text once it is filled in.
    pub(crate) fn filled_length(&self, length_of: impl Fn(&Fact) -> usize) -> usize {
        self.pieces.iter().map(|piece| piece.fact.as_ref().map_or(piece.text.len(), &length_of)).sum()
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.pieces.iter().filter_map(|piece| piece.fact.as_ref())
    }

    /// The names in braces that stand for no fact.
    pub fn other_placeholders(&self) -> impl Iterator<Item = &str> {
        let texts = self.pieces.iter().filter(|piece| piece.fact.is_none());
        texts.filter_map(|piece| Some(final_placeholder(&piece.text)?.1))
    }
}

/// Splits a text that ends with a placeholder into what comes before that, and its name.
fn final_placeholder(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix("}}")?.rsplit_once("{{").map(|(before, name)| (before, name.trim()))
}

impl FromStr for Template {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.contains('\0') {
            return Err(Invalid::new("text", text, "leave out the NUL character"));
        }
        let mut pieces = Vec::new();
        for part in text.split_inclusive("}}") {
            let plain = |text: &str| Piece { text: text.into(), fact: None };
            match final_placeholder(part).and_then(|(before, name)| Some((before, Fact::named(name)?))) {
                Some((before, fact)) => {
                    let text = part.strip_prefix(before).unwrap_or(part).into();
                    pieces.extend([plain(before), Piece { text, fact: Some(fact?) }]);
                }
                None => pieces.push(plain(part)),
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
        let fill = |text: &str| text.parse::<Template>().map(|it| it.fill(|fact| Some(format!("<{fact:?}>"))));
        assert_eq!(
            fill(r#"{"n":{{ node.index }}} {{.Go}} {{port.web}}"#).unwrap(),
            r#"{"n":<Index>} {{.Go}} <Port(web)>"#
        );
        assert!(fill("{{Secrets.pw}}").unwrap_err().to_string().contains("secret.NAME"));
        assert!(fill("{{node.adress}}").unwrap_err().to_string().contains("node.address"));
        assert!(fill("{{secret.pw.old}}").unwrap_err().to_string().contains("NAME.alternate"));
        assert_eq!(
            fill("{{needs.db.port.sql}} {{needs.db.secret.pw.alternate}} ${{ needs.build.result }}").unwrap(),
            "<Need(db, Port(sql))> <Secret(needs.db.secret.pw.alternate)> ${{ needs.build.result }}"
        );
    }
}
