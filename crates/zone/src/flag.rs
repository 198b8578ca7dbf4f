//! What operators have set a feature flag to.

use std::collections::BTreeMap;

use serde_json::Value;
use types::{Comparison, FlagDimension, Version};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FlagData {
    pub rules: Vec<FlagRule>,
    /// Values for the dimensions that a reader gives none.
    pub attributes: BTreeMap<FlagDimension, String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FlagRule {
    pub conditions: Vec<Condition>,
    /// A rule without a value gives the flag its default.
    pub value: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub dimension: FlagDimension,
    pub test: Test,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Test {
    OneOf(Vec<String>),
    NoneOf(Vec<String>),
    Version(Comparison, Version),
}

impl FlagData {
    /// The value of the first rule whose conditions all hold.
    pub fn resolve(&self, given: impl Fn(FlagDimension) -> Option<String>) -> Option<&Value> {
        let holds = |Condition { dimension, test }: &Condition| {
            test.passes(given(*dimension).as_ref().or(self.attributes.get(dimension)))
        };
        self.rules.iter().find(|rule| rule.conditions.iter().all(holds))?.value.as_ref()
    }
}

impl Test {
    fn passes(&self, value: Option<&String>) -> bool {
        match self {
            Self::OneOf(values) => value.is_some_and(|value| values.contains(value)),
            Self::NoneOf(values) => value.is_none_or(|value| !values.contains(value)),
            Self::Version(comparison, bound) => {
                let Some(Ok(version)) = value.map(|value| value.parse::<Version>()) else { return false };
                let order = version.cmp(bound);
                match comparison {
                    Comparison::Equal => order.is_eq(),
                    Comparison::NotEqual => order.is_ne(),
                    Comparison::AtMost => order.is_le(),
                    Comparison::AtLeast => order.is_ge(),
                    Comparison::Below => order.is_lt(),
                    Comparison::Above => order.is_gt(),
                }
            }
        }
    }
}
