//! The JSON Schema of an application file, which has more keys than the document that a server takes.

use schemars::Schema;
use serde_json::{Value, json};

use super::Recipe;
use crate::problem::Problem;

pub(crate) fn application_schema() -> Result<Schema, Problem> {
    let mut generator = schemars::SchemaGenerator::default();
    let load = generator.subschema_for::<drill::Load>();
    let mut schema = generator.into_root_schema_for::<api::zone_v1::Document>();
    let recipes = Recipe::built_in()?;
    let settings_of = |recipe: &Recipe| {
        let settings = Value::from_iter(recipe.manifest.settings.iter().map(|(name, it)| (name.clone(), it.schema())));
        json!({
            "if": {"required": ["recipe"], "properties": {"recipe": {"const": recipe.name}}},
            "then": {"properties": {"settings": {"properties": settings, "additionalProperties": false}}},
        })
    };
    let keys = [
        (
            "recipe",
            json!({
                "description": "A built-in recipe, or the path of a folder, that supplies the other keys. Default: none.",
                "type": "string",
                "examples": Vec::from_iter(recipes.iter().map(|recipe| &recipe.name)),
            }),
        ),
        (
            "settings",
            json!({"description": "Values for the recipe's settings. Default: the recipe's.", "type": "object"}),
        ),
        ("drill", json!({"description": "The load for `noderepo drill`. Default: the recipe's.", "allOf": [load]})),
    ];
    extend(&mut schema, "/$defs/Cluster", "type", keys, json!({"required": ["recipe"]}));
    if let Some(cluster) = schema.pointer_mut("/$defs/Cluster").and_then(Value::as_object_mut) {
        cluster.insert("allOf".into(), recipes.iter().map(settings_of).collect());
    }
    let from =
        json!({"description": "The path of the file, from this file's folder. Default: none.", "type": "string"});
    extend(&mut schema, "/$defs/ConfigFile/anyOf/1", "text", [("from", from)], json!({"required": ["from"]}));
    Ok(schema)
}

/// Adds keys to a table, and lets it do without its one required key if it satisfies `instead`.
fn extend<const N: usize>(schema: &mut Schema, table: &str, required: &str, keys: [(&str, Value); N], instead: Value) {
    let Some(table) = schema.pointer_mut(table).and_then(Value::as_object_mut) else { return };
    table.remove("required");
    table.insert("anyOf".into(), json!([{"required": [required]}, instead]));
    let properties = table.get_mut("properties").and_then(Value::as_object_mut);
    properties.into_iter().for_each(|it| it.extend(keys.iter().map(|(key, value)| (key.to_string(), value.clone()))));
}
