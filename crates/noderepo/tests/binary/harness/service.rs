//! A service for real agents to run.

use serde_json::{Value, json};

use super::{Fleet, content};

/// A service that notes each of its starts in its data, and is healthy once it has. The release `broken` ends at once.
pub(crate) fn service(nodes: usize, release: &str) -> Value {
    let script = r#"[ "$RELEASE" != broken ] || { echo "no such flag: --fast"; exit 1; }
        echo "$RELEASE {{node.index}}" >> "$NODE_DATA/starts"; exec sleep 600"#;
    let mut document = content(nodes);
    document["clusters"]["db"]["run"] = json!({
        "command": ["sh", "-c", script],
        "env": {"RELEASE": release},
        "settle": "0s",
        "health": {"command": ["test", "-s", "{{folder.data}}/starts"]},
    });
    document
}

pub(crate) fn starts(fleet: &Fleet, node: &str) -> String {
    std::fs::read_to_string(fleet.folder(node).join("data/starts")).unwrap_or_default().replace('\n', "; ")
}
