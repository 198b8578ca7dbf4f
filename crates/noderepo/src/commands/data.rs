//! `data`.

use api::Client;
use api::zone_v1::{DataCopies, DataCopy, UnrecordedCopy};
use types::ApplicationId;

use crate::output::{Output, cell, table, titled_table};
use crate::problem::Problem;

pub(super) async fn list(client: &Client, application: Option<&ApplicationId>, output: &Output) -> Result<(), Problem> {
    output.show(&client.data(application).await?, |DataCopies { copies, strays, unchecked_hosts }| {
        let mut text =
            if copies.is_empty() { "No node holds data.\n".into() } else { titled_table(copies.iter().map(row)) };
        if !strays.is_empty() {
            text += "\nThese folders are of nodes that are not on record. `noderepo recover ID` takes one back.\n";
            text += &table(["APPLICATION", "CLUSTER", "NODE", "HOST", "ID"], strays.iter().map(stray_row));
        }
        if !unchecked_hosts.is_empty() {
            text += "\nThese hosts may have data of nodes that are not on record, so they are not given back. Once you have \
                     checked them, `noderepo data discard HOST…` lets them go.\n";
            text += &table(["HOST"], unchecked_hosts.iter().map(|host| [host.to_string()]));
        }
        text
    });
    Ok(())
}

fn row(copy: &DataCopy) -> [(&'static str, String); 9] {
    let DataCopy { cluster, index, disk_gb, explanation, .. } = copy;
    [
        ("APPLICATION", copy.application.to_string()),
        ("CLUSTER", format!("{cluster}/{index}")),
        ("COPIES", cell(&copy.copies)),
        ("NODE", copy.hostname.to_string()),
        ("HOST", cell(&copy.host)),
        ("STATE", copy.state.to_string()),
        ("DISK GB", copy.used_gb.map_or(disk_gb.to_string(), |used| format!("{used} of {disk_gb}"))),
        ("$/HOUR", format!("{:.3}", copy.cost_per_hour.as_f64())),
        ("DELETED", copy.deleted_at.map_or(format!("no: {explanation}"), |at| format!("at {at:.0}: {explanation}"))),
    ]
}

fn stray_row(UnrecordedCopy { id, hostname, host, application, cluster, index, .. }: &UnrecordedCopy) -> [String; 5] {
    [application.to_string(), format!("{cluster}/{index}"), hostname.to_string(), host.to_string(), id.clone()]
}
