//! A feature flag's data, as it is stored.

use std::collections::BTreeMap;

use prost::Message;
use types::FlagId;
use zone::{Condition, FlagData, FlagRule, Test};

use super::values::{parse, restore_all};
use super::{Decoded, Undecodable};

#[derive(Message)]
pub(super) struct StoredFlag {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(message, repeated, tag = "2")]
    rules: Vec<StoredRule>,
    #[prost(btree_map = "string, string", tag = "3")]
    attributes: BTreeMap<String, String>,
}

/// The value is JSON text.
#[derive(Message)]
struct StoredRule {
    #[prost(message, repeated, tag = "1")]
    conditions: Vec<StoredCondition>,
    #[prost(string, optional, tag = "2")]
    value: Option<String>,
}

#[derive(Message)]
struct StoredCondition {
    #[prost(string, tag = "1")]
    dimension: String,
    #[prost(string, repeated, tag = "2")]
    values: Vec<String>,
    #[prost(bool, tag = "3")]
    negated: bool,
    #[prost(string, optional, tag = "4")]
    comparison: Option<String>,
    #[prost(string, tag = "5")]
    version: String,
}

impl StoredFlag {
    pub(super) fn new((id, FlagData { rules, attributes }): (&FlagId, &FlagData)) -> Self {
        let rule = |FlagRule { conditions, value }: &FlagRule| StoredRule {
            conditions: conditions.iter().map(StoredCondition::new).collect(),
            value: value.as_ref().map(ToString::to_string),
        };
        let attributes = attributes.iter().map(|(dimension, value)| (dimension.to_string(), value.clone())).collect();
        Self { id: id.to_string(), rules: rules.iter().map(rule).collect(), attributes }
    }

    pub(super) fn restore(self) -> Decoded<(FlagId, FlagData)> {
        let rules = restore_all(self.rules, |StoredRule { conditions, value }| {
            let value =
                value.map(|json| serde_json::from_str(&json)).transpose().map_err(|_| Undecodable::Field("flag"))?;
            Ok(FlagRule { conditions: restore_all(conditions, StoredCondition::restore)?, value })
        })?;
        let attributes = self.attributes.into_iter().map(|(dimension, value)| Ok((parse(&dimension)?, value)));
        Ok((parse(&self.id)?, FlagData { rules, attributes: attributes.collect::<Decoded<_>>()? }))
    }
}

impl StoredCondition {
    fn new(Condition { dimension, test }: &Condition) -> Self {
        let blank = Self { dimension: dimension.to_string(), ..Self::default() };
        match test.clone() {
            Test::OneOf(values) => Self { values, ..blank },
            Test::NoneOf(values) => Self { values, negated: true, ..blank },
            Test::Version(sign, version) => {
                Self { comparison: Some(sign.to_string()), version: version.to_string(), ..blank }
            }
        }
    }

    fn restore(self) -> Decoded<Condition> {
        let test = match self.comparison {
            Some(sign) => Test::Version(parse(&sign)?, parse(&self.version)?),
            None if self.negated => Test::NoneOf(self.values),
            None => Test::OneOf(self.values),
        };
        Ok(Condition { dimension: parse(&self.dimension)?, test })
    }
}
