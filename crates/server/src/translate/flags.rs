//! A feature flag's data.

use api::zone_v1 as wire;
use rules::flags::Definition;
use types::{Comparison, FlagDimension, FlagId, Invalid};
use zone::{Condition, FlagData, FlagRule, Test};

pub fn flag_data(data: wire::FlagData) -> Result<(FlagId, FlagData), Invalid> {
    let rule = |wire::FlagRule { conditions, value }| {
        Ok(FlagRule { conditions: conditions.into_iter().map(condition).collect::<Result<_, _>>()?, value })
    };
    let rules = data.rules.into_iter().map(rule).collect::<Result<_, Invalid>>()?;
    Ok((data.id, FlagData { rules, attributes: data.attributes }))
}

fn condition(
    wire::FlagCondition { kind, dimension, values, predicate }: wire::FlagCondition,
) -> Result<Condition, Invalid> {
    let test = match (kind.to_ascii_lowercase().as_str(), predicate) {
        ("whitelist", None) => Test::OneOf(values),
        ("blacklist", None) => Test::NoneOf(values),
        ("relational", Some(predicate)) if values.is_empty() && dimension == FlagDimension::Version => {
            let split =
                Comparison::ALL.iter().find_map(|&sign| Some((sign, predicate.trim().strip_prefix(sign.as_str())?)));
            let (sign, version) =
                split.ok_or_else(|| Invalid::new("predicate", &predicate, "write it like >= 8.1.2"))?;
            Test::Version(sign, version.trim().parse()?)
        }
        _ => {
            let remedy = "use whitelist or blacklist with values, or relational with a predicate on vespa-version";
            return Err(Invalid::new("type of condition with these fields", &kind, remedy));
        }
    };
    Ok(Condition { dimension, test })
}

pub(crate) fn show_flag((id, data): (&FlagId, &FlagData)) -> wire::FlagData {
    let condition = |Condition { dimension, test }| {
        let (kind, values, predicate) = match test {
            Test::OneOf(values) => ("whitelist", values, None),
            Test::NoneOf(values) => ("blacklist", values, None),
            Test::Version(sign, version) => ("relational", Vec::new(), Some(format!("{sign} {version}"))),
        };
        wire::FlagCondition { kind: kind.into(), dimension, values, predicate }
    };
    let rule = |FlagRule { conditions, value }| wire::FlagRule {
        conditions: conditions.into_iter().map(condition).collect(),
        value,
    };
    wire::FlagData {
        id: id.clone(),
        rules: data.rules.iter().cloned().map(rule).collect(),
        attributes: data.attributes.clone(),
    }
}

pub(crate) fn show_definition(Definition { description, effect, dimensions, .. }: &Definition) -> wire::FlagDefinition {
    wire::FlagDefinition {
        description: (*description).into(),
        effect: (*effect).into(),
        dimensions: dimensions.to_vec(),
    }
}
