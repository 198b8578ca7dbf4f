//! The copies of data that a zone knows.

use api::zone_v1::{DataCopy, HolderChange, UnrecordedCopy};
use rules::data::Copy;
use rules::forecast::Forecast;
use samples::Samples;
use types::{Folder, Hostname, Quantity};
use zone::{StrayFolder, Zone};

pub(crate) fn holder_change(Forecast { node, fate, detail }: Forecast) -> Option<HolderChange> {
    let allocation = node.allocation.as_ref()?;
    Some(HolderChange {
        hostname: node.hostname.clone(),
        host: node.parent.clone(),
        application: allocation.cluster.owner.clone(),
        cluster: allocation.cluster.id.clone(),
        index: allocation.index,
        fate,
        detail,
    })
}

pub(crate) fn data_copy(
    zone: &Zone,
    samples: &Samples,
    Copy { node, cost_per_hour, deletion }: Copy,
) -> Option<DataCopy> {
    let allocation = node.allocation.as_ref()?;
    let folder = node.data().folder();
    let cluster = &allocation.cluster;
    let disk_gb = node.resources.amounts.disk_gb;
    let sample = samples.of(&cluster.owner, &cluster.id).and_then(|it| it.node(&node.hostname, &node.id)?.newest());
    Some(DataCopy {
        hostname: node.hostname.clone(),
        host: node.parent.clone(),
        application: cluster.owner.clone(),
        cluster: cluster.id.clone(),
        index: allocation.index,
        state: node.state,
        copies: zone.wanted_copies(cluster),
        folder: folder.and_then(Folder::id),
        lost: folder.is_some_and(Folder::is_lost),
        disk_gb,
        used_gb: sample.map(|sample| Quantity::near(sample.load.disk * disk_gb.as_f64()).rounded(2)),
        cost_per_hour,
        deleted_at: deletion.at.map(|at| zone.wall_clock(at).into()),
        grounds: deletion.grounds,
        explanation: deletion.explanation,
    })
}

pub(crate) fn unrecorded_copy(host: &Hostname, stray: &StrayFolder) -> UnrecordedCopy {
    let StrayFolder { node, folder, hostname, member, .. } = stray.clone();
    UnrecordedCopy {
        id: node.to_string(),
        hostname,
        host: host.clone(),
        application: member.application,
        cluster: member.cluster,
        index: member.index,
        folder,
    }
}
