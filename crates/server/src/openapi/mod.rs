//! `/openapi.json`, made from the table of routes and the types that travel on them.

mod parameters;

use std::sync::LazyLock;

use api::ErrorBody;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::access::Grant::{self, Hosts, Readers, Tenants};
use crate::routes::{self, Route, get};

const JSON: &str = "application/json";

/// What a route says of itself.
#[derive(Default)]
pub(crate) struct About {
    summary: &'static str,
    takes: Option<Content>,
    gives: Option<Content>,
    denies: Option<MakeSchema>,
}

type MakeSchema = fn(&mut SchemaGenerator) -> Schema;

/// A media type and its schema.
type Content = (&'static str, MakeSchema);

impl Route {
    pub(crate) fn takes<T: JsonSchema>(mut self) -> Self {
        self.about.takes = Some((JSON, SchemaGenerator::subschema_for::<T>));
        self
    }

    pub(crate) fn takes_text(mut self) -> Self {
        self.about.takes = Some(("text/plain", SchemaGenerator::subschema_for::<String>));
        self
    }

    pub(crate) fn gives<T: JsonSchema>(self, summary: &'static str) -> Self {
        self.describe(summary, (JSON, SchemaGenerator::subschema_for::<T>))
    }

    /// For one whose answer is not JSON.
    pub(crate) fn sends(self, media_type: &'static str, summary: &'static str) -> Self {
        self.describe(summary, (media_type, |_| Schema::default()))
    }

    /// For one that answers with 204.
    pub(crate) fn gives_nothing(mut self, summary: &'static str) -> Self {
        self.about.summary = summary;
        self
    }

    /// For one whose denials have the form of its answer.
    pub(crate) fn gives_or_denies<T: JsonSchema>(mut self, summary: &'static str) -> Self {
        self.about.denies = Some(SchemaGenerator::subschema_for::<T>);
        self.gives::<T>(summary)
    }

    fn describe(mut self, summary: &'static str, gives: Content) -> Self {
        (self.about.summary, self.about.gives) = (summary, Some(gives));
        self
    }
}

pub(crate) fn routes() -> Vec<Route> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(document);
    let show = async || crate::http::json(&*DOCUMENT);
    vec![
        get("/openapi.json", show, &[Readers, Tenants, Hosts])
            .even_out_of_touch()
            .gives::<Map<String, Value>>("This description"),
    ]
}

fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let (mut types, mut paths) = (settings.into_generator(), Map::new());
    for route in routes::all() {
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

fn operation(Route { method, path, rules, about, .. }: &Route, types: &mut SchemaGenerator) -> Value {
    let blanks = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters = Vec::from_iter(blanks.map(|name| parameters::in_path(path, name, types)));
    parameters.extend(rules.parameters().map(|name| parameters::in_query(path, name, types)));
    let text = json!({"type": "string"});
    let header = |name, about| json!({"name": name, "in": "header", "description": about, "schema": text});
    if rules.parameters().any(|name| name == "dry_run") {
        parameters.push(header("Idempotency-Key", "A write that is sent again with the same key is carried out once"));
    }
    if rules.parameters().any(|name| name == "since") {
        parameters.push(header("Last-Event-ID", "In place of `since`"));
    }
    let error = types.subschema_for::<ErrorBody>();
    let refusal = about.denies.map_or(json!(error), |denial| json!({"anyOf": [error, denial(types)]}));
    let mut content = |(media_type, schema): Content| json!({media_type: {"schema": schema(types)}});
    let mut responses = json!({
        "204": {"description": "Done, with nothing to say"},
        "default": {"description": "Refused or failed", "content": {JSON: {"schema": refusal}}},
    });
    if let Some((fields, answer)) = responses.as_object_mut().zip(about.gives) {
        fields.insert("2XX".into(), json!({"description": "Done", "content": content(answer)}));
    }
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut operation = json!({
        "operationId": words.clone().fold(method.as_str().to_ascii_lowercase(), |id, word| id + "_" + word),
        "summary": about.summary,
        "description": format!("For the roles: {}.", roles(rules.grants)),
        "tags": Vec::from_iter(words.take(1)),
        "parameters": parameters,
        "responses": responses,
    });
    if let Some((fields, body)) = operation.as_object_mut().zip(about.takes) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_and_parameter_is_described_and_no_two_types_have_one_name() {
        let document = document();
        for Route { method, path, .. } in routes::all() {
            let operation = &document["paths"][path][method.as_str().to_lowercase()];
            assert_ne!(operation["summary"], "", "{method} {path}");
            for parameter in operation["parameters"].as_array().unwrap() {
                assert_ne!(parameter["description"], "", "{} of {path}", parameter["name"]);
            }
        }
        let names = document["components"]["schemas"].as_object().unwrap();
        let is_numbered = |name: &&String| name.strip_suffix('2').is_some_and(|stem| names.contains_key(stem));
        assert_eq!(names.keys().find(is_numbered), None);
    }
}
