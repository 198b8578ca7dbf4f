//! `snapshots`.

use api::Client;
use api::vespa::nodes_v2::{Snapshot, Snapshots};

use super::show_message;
use crate::arguments::{SnapshotTarget, SnapshotsAction};
use crate::output::{Output, cell, table};
use crate::problem::Problem;

pub(super) async fn run(client: &Client, action: Option<SnapshotsAction>, output: &Output) -> Result<(), Problem> {
    let next = |hostname| format!("`noderepo explain {hostname}` shows how it goes.");
    let (answer, next) = match action {
        None => return list(client, output).await,
        Some(SnapshotsAction::Create { hostname, write }) => {
            (client.create_snapshot(&hostname, &write.into()).await?, next(hostname))
        }
        Some(SnapshotsAction::Restore { target: SnapshotTarget { hostname, id, write }, force }) => {
            (client.restore_snapshot(&hostname, &id, force, &write.into()).await?, next(hostname))
        }
        Some(SnapshotsAction::Delete { target: SnapshotTarget { hostname, id, write }, force }) => {
            // The route takes a snapshot that is not there for deleted, which would hide a typo.
            if !client.snapshots().await?.snapshots.iter().any(|it| it.hostname == hostname && it.id == id) {
                return Err(Problem::new(format!("{hostname} has no snapshot {id}; `noderepo snapshots` lists them")));
            }
            (client.delete_snapshot(&hostname, &id, force, &write.into()).await?, String::new())
        }
    };
    show_message(output, &answer, &next);
    Ok(())
}

async fn list(client: &Client, output: &Output) -> Result<(), Problem> {
    let row = |snapshot: &Snapshot| {
        [
            snapshot.hostname.to_string(),
            snapshot.id.to_string(),
            format!("{} {}/{}", snapshot.instance.0, snapshot.cluster, snapshot.cluster_index),
            cell(&snapshot.history.first().map(|event| format!("{:.0}", jiff::Timestamp::from(event.at)))),
            snapshot.state.to_string(),
            snapshot.sealing_key_version.clone(),
            cell(&snapshot.fault),
        ]
    };
    // `--json` prints the snapshots in Vespa's format, which scripts rely on.
    output.show(&client.snapshots().await?.into(), |Snapshots { snapshots }| match snapshots.is_empty() {
        true => "There are no snapshots. `noderepo snapshots create HOSTNAME` makes one.".into(),
        false => table(["NODE", "ID", "OF", "ORDERED", "STATE", "KEY", "NOT RESTORED"], snapshots.iter().map(row)),
    });
    Ok(())
}
