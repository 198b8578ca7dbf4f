//! Which servers are there, and the health of the config server nodes that they run on.

use std::time::Duration;

use journal::Cause;
use rules::health::Report;
use rules::health_reports;
use zone::Draft;

use crate::{Engine, ServerRole};

const INTERVAL: Duration = Duration::from_secs(2);

/// A report outlasts a change of ZooKeeper's own leader.
const REPORT_LASTS: Duration = Duration::from_secs(10);

pub(crate) async fn run(engine: Engine) {
    loop {
        // A server that has not caught up could not take over, so it does not count as there.
        if matches!(engine.role(), ServerRole::Leading(_) | ServerRole::Following(_)) {
            register(&engine).await;
            tokio::time::sleep(INTERVAL).await;
        } else {
            tokio::time::sleep(INTERVAL / 10).await;
        }
    }
}

async fn register(engine: &Engine) -> Option<()> {
    let journal = engine.shared.journal.clone();
    let warnings = engine.shared.warnings.load_full();
    let register = move |_: &_| journal.election().map(|election| election.register(&warnings)).transpose();
    let nodes = match engine.compute(register).await.ok()?.ok()? {
        None => Vec::from_iter(engine.zone().settings().own_node.clone().map(|node| (node, None))),
        Some(servers) => {
            engine.shared.servers.store(servers.clone().into());
            servers.into_iter().filter_map(|server| Some((server.node?, server.fault))).collect()
        }
    };
    if nodes.is_empty() || !engine.is_leading() {
        return None;
    }
    let rule = move |draft: &mut Draft| {
        let valid_until = draft.now() + REPORT_LASTS;
        for (node, error) in nodes {
            if draft.node(&node).is_some_and(|node| node.is_server() && node.is_active()) {
                let report = Report { up: error.is_none(), error, ..Report::HEALTHY };
                let _ = health_reports::report(draft, &node, report, valid_until);
            }
        }
    };
    engine.commit_infallible(Cause::new("system", "report the health of the servers"), rule).await.ok()
}
