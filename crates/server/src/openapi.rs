//! `/openapi.json`, made from the routes and their handlers' signatures.

use api::ErrorBody;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::access::Grant::{self, Hosts, Readers, Tenants};
use crate::http::{Media, Parameter};
use crate::route::Route;

pub(crate) fn document(routes: impl Iterator<Item = Route>) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut types = settings.into_generator();
    let mut paths = Map::new();
    for route in routes {
        if let Value::Object(methods) = paths.entry(route.path).or_insert(json!({})) {
            methods.insert(route.method.as_str().to_ascii_lowercase(), operation(&route, &mut types));
        }
    }
    let responses = json!({"200": {"description": "It is"}, "default": {"description": "It is not"}});
    let health =
        json!({"summary": "Whether the zone is served", "tags": ["state"], "security": [], "responses": responses});
    paths.insert(api::HEALTH.into(), json!({"get": health}));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "noderepo", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": types.take_definitions(true),
        },
    })
}

fn parameter(name: &str, place: &str, parameter: &Parameter, types: &mut SchemaGenerator) -> Value {
    // An optional parameter is left out, and is never null.
    let mut schema = (parameter.schema)(types);
    if let Some(plain) = schema.pointer("/type/0").cloned() {
        schema.insert("type".into(), plain);
    }
    let schema = schema.pointer("/anyOf/0").unwrap_or(schema.as_value());
    let description = parameter.description.trim();
    json!({"name": name, "in": place, "required": place == "path", "description": description, "schema": schema})
}

fn operation(Route { method, path, grants, summary, contract, .. }: &Route, types: &mut SchemaGenerator) -> Value {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let segments = names.zip(&contract.segments).map(|(name, it)| parameter(name, "path", it, types));
    let mut parameters = Vec::from_iter(segments);
    parameters.extend(contract.query.iter().map(|it| parameter(it.name, "query", it, types)));
    parameters.extend(contract.headers.iter().map(|it| parameter(it.name, "header", it, types)));
    let error = types.subschema_for::<ErrorBody>();
    let denial = contract.answer.filter(|_| contract.is_deniable);
    let refusal = denial.map_or(json!(error), |denial| json!({"anyOf": [error, (denial.schema)(types)]}));
    let mut content = |Media { media_type, schema }| json!({media_type: {"schema": schema(types)}});
    let mut responses = json!({
        "204": {"description": "Done, with nothing to say"},
        "default": {"description": "Refused or failed", "content": {"application/json": {"schema": refusal}}},
    });
    if let Some((fields, answer)) = responses.as_object_mut().zip(contract.answer) {
        fields.insert("2XX".into(), json!({"description": "Done", "content": content(answer)}));
    }
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut operation = json!({
        "operationId": words.clone().fold(method.as_str().to_ascii_lowercase(), |id, word| id + "_" + word),
        "summary": summary,
        "description": format!("For the roles: {}.", roles(grants)),
        "tags": Vec::from_iter(words.take(1)),
        "parameters": parameters,
        "responses": responses,
    });
    if let Some((fields, body)) = operation.as_object_mut().zip(contract.body) {
        fields.insert("requestBody".into(), json!({"required": true, "content": content(body)}));
    }
    operation
}

fn roles(grants: &[Grant]) -> String {
    grants.iter().fold("admin".into(), |roles, grant| {
        roles
            + match grant {
                Readers => ", reader",
                Grant::Enrollers => ", enrol",
                Tenants | Grant::Owner | Grant::NamedOwner => ", tenant (its own)",
                Hosts | Grant::Itself | Grant::Family | Grant::NamedFamily => ", host (its own)",
            }
    })
}
