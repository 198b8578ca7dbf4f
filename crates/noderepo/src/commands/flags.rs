//! `flags`. The command edits the two common kinds of rule, for all and for one application, and leaves any others
//! alone.

use std::collections::BTreeMap;

use api::Client;
use api::vespa::flags_v1::Definition;
use api::zone_v1::{FlagCondition, FlagData, FlagOverview, FlagRule, NewFlag};
use serde_json::{Value, json};
use types::FlagDimension;

use crate::arguments::{FlagTarget, FlagsAction};
use crate::output::{Output, cell, table};
use crate::problem::Problem;

pub(super) async fn run(client: &Client, action: Option<FlagsAction>, output: &Output) -> Result<(), Problem> {
    match action {
        None => list(client, output).await,
        Some(FlagsAction::Unset(target)) => change(client, target, None, output).await,
        Some(FlagsAction::Set { target, value }) => {
            change(client, target, Some(serde_json::from_str(&value).unwrap_or(Value::String(value))), output).await
        }
    }
}

async fn list(client: &Client, output: &Output) -> Result<(), Problem> {
    let FlagOverview { defined, flags: set } = client.flags().await?;
    // `--json` prints the definitions in Vespa's format, which scripts rely on.
    let defined = BTreeMap::from_iter(defined.into_iter().map(|(id, it)| (id, Definition::from(it))));
    output.show(&json!({"defined": defined, "flags": set}), |_| {
        let ids: std::collections::BTreeSet<_> = defined.keys().chain(set.iter().map(|data| &data.id)).collect();
        let rows = ids.into_iter().map(|id| {
            let meaning = defined.get(id).map_or("Not defined in this version", |definition| &definition.description);
            [id.to_string(), rules(set.iter().find(|data| data.id == *id)), meaning.into()]
        });
        table(["FLAG", "VALUE", "MEANING"], rows)
    });
    Ok(())
}

async fn change(client: &Client, target: FlagTarget, value: Option<Value>, output: &Output) -> Result<(), Problem> {
    let FlagTarget { flag, application, force, write } = target;
    if let Some(id) = application.as_ref().filter(|_| value.is_some() && !force) {
        let unknown = |error| Problem::new(format!("{error}; add --force to set the flag before it is deployed"));
        client.application(id).await.map_err(unknown)?;
    }
    let conditions = Vec::from_iter(application.map(|id| FlagCondition {
        kind: "whitelist".into(),
        dimension: FlagDimension::Instance,
        values: vec![id.with_colons()],
        predicate: None,
    }));
    let present = client.flags().await?.flags.into_iter().find(|data| data.id == flag);
    let mut data = present.unwrap_or(FlagData { id: flag.clone(), rules: Vec::new(), attributes: Default::default() });
    if value.is_none() && !data.rules.iter().any(|rule| rule.conditions == conditions) {
        return Err(Problem::new(format!("{flag} has no such rule to unset; `noderepo flags` lists what is set")));
    }
    data.rules.retain(|rule| rule.conditions != conditions);
    if value.is_some() {
        // The first rule that holds decides, so the rule for all applications goes last.
        data.rules.insert(if conditions.is_empty() { data.rules.len() } else { 0 }, FlagRule { conditions, value });
    }
    let kept = Some(&data).filter(|data| !data.rules.is_empty());
    let dry_run = write.dry_run;
    match kept.cloned().map(|FlagData { rules, attributes, .. }| NewFlag { rules, attributes }) {
        Some(new) => client.set_flag(&flag, &new, force, &write.into()).await?,
        None => client.unset_flag(&flag, force, &write.into()).await?,
    };
    output.show(&data, |_| match dry_run {
        true => format!("{flag} would be {}. Nothing was changed.", rules(kept)),
        false => format!("{flag} is {}.", rules(kept)),
    });
    Ok(())
}

fn rules(data: Option<&FlagData>) -> String {
    let condition = |FlagCondition { kind, dimension, values, predicate }: &FlagCondition| {
        let negation = if kind == "blacklist" { "not " } else { "" };
        format!(" if {dimension} {negation}{}{}", values.join(","), cell(predicate))
    };
    let rule = |FlagRule { conditions, value }: &FlagRule| {
        value.as_ref().map_or("default".into(), ToString::to_string)
            + &String::from_iter(conditions.iter().map(condition))
    };
    let rules: Vec<_> = data.into_iter().flat_map(|data| &data.rules).map(rule).collect();
    if rules.is_empty() { "default".into() } else { rules.join(", else ") }
}
