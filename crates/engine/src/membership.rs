//! Which servers are there, and the health of the config server nodes that they run on.

use std::convert::Infallible;
use std::time::Duration;

use journal::Cause;
use rules::health::Report;
use rules::health_reports;
use zone::Draft;

use crate::{Engine, ServerRole};

const INTERVAL: Duration = Duration::from_secs(2);

/// It outlasts a change of ZooKeeper's own leader.
const REPORT_LASTS: Duration = Duration::from_secs(10);

pub(crate) async fn keep(engine: Engine) {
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
    let (journal, warnings) = (engine.shared.journal.clone(), engine.shared.warnings.load_full());
    let servers =
        engine.compute(move |_| journal.election().map(|election| election.register(&warnings))).await.ok()?;
    let nodes = match servers.transpose().ok()? {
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
                let _ = health_reports::report(
                    draft,
                    &node,
                    Report { up: error.is_none(), error, ..Report::HEALTHY },
                    valid_until,
                );
            }
        }
        Ok::<_, Infallible>(())
    };
    engine.commit(Cause::new("system", "report the health of the servers"), rule).await.ok().map(drop)
}
