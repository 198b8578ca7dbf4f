//! How well a node fits a host.

use std::collections::BTreeMap;

use types::{DiskSpeed, StorageType};
use zone::{Amounts, Availability, Dimension, Envelope, Hardware, Zone};

/// This many of the commonest sizes stand for the nodes that are yet to come.
const SIZES: usize = 64;

/// About this many hosts stand for the fleet.
const SAMPLE: usize = 64;

/// What room is worth to the nodes that are yet to come, if they are like those that are here.
///
/// A *slot* is room for one node of some size. A slot is worth more the more nodes have that size, and the fewer slots
/// for it the fleet has left. So the last rooms that can take a large node are not cut up for small ones.
pub struct Slots(Vec<SlotValue>);

struct SlotValue {
    /// The reciprocal of each amount of the size.
    scale: [f64; 5],
    per_slot: f64,
}

fn floats(amounts: &Amounts) -> [f64; 5] {
    Dimension::ALL.map(|dimension| amounts.get(dimension).millionths().max(0) as f64)
}

impl SlotValue {
    #[inline]
    fn slots(&self, room: &[f64; 5]) -> f64 {
        const ROUNDING: f64 = 1e-9;
        // A resource that the size has none of gives infinity or no number, and neither is less than anything.
        let shares = room.iter().zip(&self.scale).map(|(has, scale)| has * scale);
        let least = shares.fold(f64::INFINITY, |least, share| if share < least { share } else { least });
        f64::from((least + ROUNDING) as u16)
    }
}

impl Slots {
    pub fn of(zone: &Zone) -> Self {
        let value = |(nodes, size)| SlotValue { scale: floats(&size).map(f64::recip), per_slot: nodes as f64 };
        let mut sizes = Vec::from_iter(zone.node_sizes().take(SIZES).map(|size| (value(size), 1.0)));
        let open = || zone.capacity_indexes().filter(|(_, class, _)| class.availability == Availability::Open);
        let stride = open().map(|(.., index)| index.hosts()).sum::<usize>() / SAMPLE;
        // Many hosts have the same room.
        let mut rooms = BTreeMap::<Amounts, usize>::new();
        for (.., index) in open().filter(|(.., index)| index.hosts() >= stride / 4) {
            index.sample(stride, |room, hosts| *rooms.entry(*room).or_default() += hosts);
        }
        let least =
            zone.node_sizes().take(SIZES).map(|(_, size)| size).reduce(|a, b| a.zip(b, Ord::min)).unwrap_or_default();
        for (room, hosts) in rooms.into_iter().filter(|(room, _)| room.covers(&least)) {
            let room = floats(&room);
            sizes.iter_mut().for_each(|(value, free)| *free += hosts as f64 * value.slots(&room));
        }
        Self(sizes.into_iter().map(|(value, free)| SlotValue { per_slot: value.per_slot / free, ..value }).collect())
    }

    /// The worth of the slots that a node would take out of a room, in millionths. Less is better.
    pub fn loss(&self, room: Amounts, wanted: Amounts) -> i64 {
        let before = floats(&room);
        let after = floats(&(room - wanted));
        (1e6 * self.0.iter().map(|it| it.per_slot * (it.slots(&before) - it.slots(&after))).sum::<f64>()) as i64
    }
}

/// The worth of what a host would have left, in millionths of a GB of memory. Less is better.
///
/// Taking the tightest fit keeps large rooms intact for large nodes. The weights are the proportions in which hosts are
/// commonly built, so that being left with half of any one resource counts about the same. The weights also make a node
/// that needs no GPU pay for the GPUs that it would leave harder to use.
pub fn leftover_score(left: Amounts) -> i64 {
    const GB_PER_VCPU: i64 = 8;
    const GB_PER_GPU: i64 = 128;
    const DISK_PER_GB: i64 = 64;
    (left.memory_gb.millionths())
        .saturating_add(left.vcpu.millionths().saturating_mul(GB_PER_VCPU))
        .saturating_add(left.gpus.millionths().saturating_mul(GB_PER_GPU))
        .saturating_add(left.disk_gb.millionths() / DISK_PER_GB)
}

/// The best score that a host within `envelope` can have for a node, if any there can have room.
pub(super) fn best_score(envelope: &Envelope, wanted: Amounts) -> Option<i64> {
    envelope.most.covers(&wanted).then(|| leftover_score(envelope.least.zip(wanted, Ord::max) - wanted))
}

/// Ranks slow disks before fast, and then remote before local, so that more expensive storage stays free for those who
/// ask for it.
pub(crate) fn storage_rank(hardware: &Hardware) -> u8 {
    2 * u8::from(hardware.disk_speed == DiskSpeed::Fast) + u8::from(hardware.storage_type == StorageType::Local)
}
