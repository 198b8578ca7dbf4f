//! A recipe's settings: their types, and putting their values into the recipe's texts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setting {
    /// The default also gives the setting its type.
    pub(crate) default: Scalar,
    pub(crate) about: String,
    /// The least and the greatest value of a number.
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<[f64; 2]>,
    /// The only values that a text may have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    choices: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "a setting is true or false, a number, or text")]
pub(crate) enum Scalar {
    Switch(bool),
    Whole(i64),
    Number(f64),
    Text(String),
}

impl Setting {
    fn admits(&self, value: &Value) -> bool {
        let is_within = |number: f64| self.range.is_none_or(|[least, most]| (least..=most).contains(&number));
        match self.default {
            Scalar::Switch(_) => value.is_boolean(),
            Scalar::Whole(_) => value.is_i64() && value.as_f64().is_some_and(is_within),
            Scalar::Number(_) => value.as_f64().is_some_and(is_within),
            Scalar::Text(_) => {
                value.as_str().is_some_and(|text| self.choices.is_empty() || self.choices.iter().any(|it| it == text))
            }
        }
    }

    /// The values that the setting takes, in words.
    pub(crate) fn takes(&self) -> String {
        let range = self.range.map(|[least, most]| format!(" from {least} to {most}")).unwrap_or_default();
        match self.default {
            Scalar::Switch(_) => "true or false".into(),
            Scalar::Whole(_) => format!("a whole number{range}"),
            Scalar::Number(_) => format!("a number{range}"),
            Scalar::Text(_) if self.choices.is_empty() => "text".into(),
            Scalar::Text(_) => format!("one of {}", self.choices.join(", ")),
        }
    }

    pub(crate) fn schema(&self) -> Value {
        let kind = match self.default {
            Scalar::Switch(_) => "boolean",
            Scalar::Whole(_) => "integer",
            Scalar::Number(_) => "number",
            Scalar::Text(_) => "string",
        };
        let own = [("type", json!(kind)), ("description", json!(self.about)), ("default", json!(self.default))];
        let range =
            self.range.into_iter().flat_map(|[least, most]| [("minimum", json!(least)), ("maximum", json!(most))]);
        let choices = (!self.choices.is_empty()).then(|| ("enum", json!(self.choices)));
        own.into_iter().chain(range).chain(choices).collect()
    }
}

/// The value of every setting of a recipe.
pub(super) struct Values(Map<String, Value>);

impl Values {
    pub(super) fn defaults(known: &BTreeMap<String, Setting>) -> Self {
        Self(known.iter().map(|(name, setting)| (name.clone(), json!(setting.default))).collect())
    }

    /// An error has the name of the setting that is at fault, and a message.
    pub(super) fn new(known: &BTreeMap<String, Setting>, given: Map<String, Value>) -> Result<Self, (String, String)> {
        let Self(mut values) = Self::defaults(known);
        for (name, value) in given {
            let problem = match known.get(&name) {
                None => unknown(&name, known.keys()),
                Some(setting) if !setting.admits(&value) => {
                    let found = value.to_string();
                    format!("the setting {name} takes {}, and not {}", setting.takes(), types::abridged(&found))
                }
                Some(_) => {
                    values.insert(name, value);
                    continue;
                }
            };
            return Err((name, problem));
        }
        Ok(Self(values))
    }

    /// Replaces each `{{setting.NAME}}` in the texts of a tree.
    pub(super) fn fill(&self, tree: &mut Value) -> Result<(), String> {
        match tree {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill(item)),
            Value::Object(table) => table.values_mut().try_for_each(|value| self.fill(value)),
            Value::String(text) => {
                *text = text.split_inclusive("}}").map(|part| self.fill_end(part)).collect::<Result<_, _>>()?;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn fill_end(&self, part: &str) -> Result<String, String> {
        let placeholder = part.strip_suffix("}}").and_then(|part| part.rsplit_once("{{"));
        let Some((before, (kind, name))) =
            placeholder.and_then(|(before, it)| Some((before, it.trim().split_once('.')?)))
        else {
            return Ok(part.into());
        };
        if kind != "setting" {
            let is_slip = kind.to_lowercase().trim_end_matches('s') == "setting" && self.0.contains_key(name);
            return if is_slip {
                Err(format!("'{kind}.{name}' is not a placeholder; write setting.{name}"))
            } else {
                Ok(part.into())
            };
        }
        match self.0.get(name).ok_or_else(|| unknown(name, self.0.keys()))? {
            Value::String(text) => Ok(format!("{before}{text}")),
            value => Ok(format!("{before}{value}")),
        }
    }
}

fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a String>) -> String {
    match Vec::from_iter(known.map(String::as_str)).as_slice() {
        [] => format!("unknown setting '{}'; the recipe has none", types::abridged(name)),
        known => api::unknown_word("setting", name, known),
    }
}
