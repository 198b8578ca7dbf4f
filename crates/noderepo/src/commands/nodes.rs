//! `nodes`.

use std::cmp::Reverse;

use api::Client;
use api::zone_v1::{self, Node};

use super::{joined, size_cells};
use crate::arguments::{NodeOrder, Nodes};
use crate::output::{Output, cell, titled_table};
use crate::problem::Problem;

pub(super) async fn list(client: &Client, arguments: Nodes, output: &Output) -> Result<(), Problem> {
    let Nodes { application, cluster, host, state, search, sort } = arguments;
    let filter = [
        ("application", cell(&application)),
        ("cluster", cell(&cluster)),
        ("host", cell(&host)),
        ("state", joined(&state, ",")),
        ("search", cell(&search)),
    ];
    let mut answer = client.nodes(&filter).await?;
    if let Some(id) = application.filter(|_| answer.nodes.is_empty()) {
        super::applications::find(client, &id).await?;
    }
    match sort {
        NodeOrder::Application => answer.nodes.sort_by_key(|it| (it.application.clone(), it.cluster.clone(), it.index)),
        NodeOrder::Name => {}
        NodeOrder::State => answer.nodes.sort_by_key(|node| node.state),
        NodeOrder::Host => answer.nodes.sort_by_key(|node| node.host.clone()),
        NodeOrder::Vcpu => answer.nodes.sort_by_key(|node| Reverse(node.resources.vcpu)),
        NodeOrder::Memory => answer.nodes.sort_by_key(|node| Reverse(node.resources.memory_gb)),
    }
    output.show(&answer, |zone_v1::Nodes { nodes, .. }| match nodes.is_empty() {
        true if filter.iter().all(|(_, value)| value.is_empty()) => "There are no nodes.".into(),
        true => "No node matches.".into(),
        false => titled_table(nodes.iter().map(row)),
    });
    Ok(())
}

fn row(node: &Node) -> [(&'static str, String); 15] {
    let [vcpu, memory, disk, gpus] = size_cells(&node.resources);
    [
        ("APPLICATION", cell(&node.application)),
        ("NODE", cell(&node.cluster.as_ref().zip(node.index).map(|(cluster, index)| format!("{cluster}/{index}")))),
        ("GROUP", cell(&node.group)),
        ("STATE", node.state.to_string()),
        ("ROLE", cell(&node.role)),
        ("TERM", cell(&node.term)),
        ("LAG", cell(&node.lag)),
        ("HOSTNAME", node.hostname.to_string()),
        ("ADDRESS", cell(&node.addresses.first())),
        ("HOST", cell(&node.host)),
        ("VCPU", vcpu),
        ("MEMORY GB", memory),
        ("DISK GB", disk),
        ("GPUS", gpus),
        ("REMARKS", node.remarks.join("; ")),
    ]
}
