//! What each parameter means.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};
use types::{BalancerState, NodeType, RoleName, Span, State};

pub(super) fn in_path(path: &str, name: &str, types: &mut SchemaGenerator) -> Value {
    let like = |example: &str| json!({"type": "string", "examples": [example]});
    let (schema, description) = match (name, path.split('/').nth(1).unwrap_or_default()) {
        ("id", "flags") => (like("max-hosts-per-hour"), "A flag"),
        ("id", "loadbalancers") => (like("shop:search:default:web"), "A load balancer"),
        ("id", _) if path.contains("/machines/") => (like("i-0123"), "The provider's id of a machine"),
        ("id", _) => (like("shop.search.default"), "An application, as tenant.application.instance"),
        ("name", _) if path.contains("/tokens/") => (like("monitoring"), "A token's name"),
        ("name", _) => (like("shop.search.default"), "A hostname or an application"),
        ("hostname" | "parent", _) => (like("a1.fleet.example"), "A hostname"),
        ("state", "loadbalancers") => (of::<BalancerState>(types), "A load balancer's state"),
        ("state", _) => (of::<State>(types), "A node's state"),
        ("type", _) => (of::<NodeType>(types), "A type of node"),
        ("secret", _) => (like("password"), "A secret's name"),
        ("job", _) => (like("NodeFailer"), "A job's name"),
        ("kind", _) => (json!({"enum": ["tenant", "account"]}), "Whose archive it is"),
        ("key", _) => (like("shop"), "That tenant or account"),
        ("snapshot", _) => (of::<String>(types), "A snapshot's id"),
        ("reference", _) => (like("shop:search:prod:default:default"), "An application, as /instances lists it"),
        _ => (of::<String>(types), ""),
    };
    json!({"name": name, "in": "path", "required": true, "description": description, "schema": schema})
}

pub(super) fn in_query(path: &str, name: &str, types: &mut SchemaGenerator) -> Value {
    let (flag, text) = (json!({"type": "boolean"}), json!({"type": "string"}));
    let (schema, description) = match name {
        "dry_run" => (flag, "Gives the same answer, and changes nothing"),
        "reason" => (text, "Why, for the zone's events"),
        "activate" => (flag, "False only reserves the new nodes"),
        "bootstrap" => (flag, "Confirms the nodes that there are, and adds none"),
        "give_up_data" => (text, "The clusters whose data may go, with commas between"),
        "force" => (flag, "Does it although a rule speaks against it"),
        "limit" => (json!({"type": "integer", "minimum": 1, "maximum": api::LONGEST_LIST}), "The length of a page"),
        "after" => (text, "The `next` of the page before"),
        "search" => (text, "A part of the name, in any letter case"),
        "since" => (of::<u64>(types), "Begins after this revision"),
        "follow" => (flag, "False ends the stream at the latest"),
        "seen" => (text, "The digest of the last assignment"),
        "instance" => (text, "Tells the agent from a copy of it on another machine"),
        "epoch" | "revision" | "issuer" => (of::<i64>(types), "That of the latest assignment that the agent has had"),
        "acls" => (flag, "Adds who may connect to each node"),
        "pools" => (flag, "Adds the addresses that each host has for its nodes"),
        "role" => (of::<RoleName>(types), "What the token may do"),
        "tenant" => (text, "The tenant that the token is for"),
        "expires_in" => (of::<Span>(types), "For how long the token lasts"),
        "detail" => (json!({"enum": ["zone", "clusters", "nodes"]}), "How much is reported"),
        "recursive" => (flag, "Lists the items whole, and not as links"),
        "children" => (flag, "Answers for the nodes on this host"),
        "json" => (flag, "Answers in JSON"),
        "includeDeprovisioned" => (flag, "Includes hosts that are gone"),
        "enclave" => (flag, "Only nodes in other accounts than the zone's"),
        "osVersion" => (text, "Only nodes with this OS"),
        "serviceType" | "configId" => (text, "Of the service"),
        "host" if path.contains("/tokens/") => (text, "The host that the token is for"),
        "application" if path.starts_with("/loadbalancers") || path.ends_with("/data") => (text, "An application"),
        "clusterId" if path.contains("{id}") || path.contains("{reference}") => (text, "A cluster's name"),
        "hostname" | "hosts" | "host" | "parentHost" => (text, "Hostnames, with commas between"),
        "application" => (text, "Applications, with commas between"),
        "cluster" | "clusterId" => (text, "Names of clusters, with commas between"),
        "state" => (text, "States, with commas between"),
        "type" | "clusterType" => (text, "Types, with commas between"),
        "flavor" => (text, "Flavors, with commas between"),
        "failure_domain" => (text, "A failure domain"),
        "switch" => (text, "A switch"),
        _ => (text, ""),
    };
    json!({"name": name, "in": "query", "description": description, "schema": schema})
}

fn of<T: JsonSchema>(types: &mut SchemaGenerator) -> Value {
    types.subschema_for::<T>().into()
}
