//! Records that are mangled behind a checksum that fits, as a bug or a forged backup would leave them.

use std::sync::{Arc, LazyLock};

use journal::backup;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use zone::{Draft, Zone};

use crate::harness::*;
use crate::specimens;

/// The one piece of a backup that has a record of every kind, without its envelope.
static PIECE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut draft = Draft::new(&empty_zone(), day(1), Default::default());
    for number in 0..3 {
        draft.put(specimens::node(number));
        draft.put_application(specimens::application(number));
        draft.put_balancer(specimens::balancer(number));
        draft.put_snapshot(specimens::snapshot(number));
        draft.put_secret(specimens::secret(number));
    }
    *draft.control_mut() = specimens::control();
    match &backup::write(&draft).last().unwrap()[12..] {
        [0, plain @ ..] => plain.into(),
        compressed => zstd::decode_all(&compressed[1..]).unwrap(),
    }
});

fn backup_of(piece: &[u8]) -> Vec<u8> {
    let body = [&[0], piece].concat();
    let place = [1_u64, 3].map(u64::to_le_bytes).concat();
    let checksum = crc32fast::hash(&[&place[..], &body].concat()).to_le_bytes();
    [&b"noderepo backup 1 1 1\n"[..], &(4 + body.len() as u64).to_le_bytes(), &checksum, &body].concat()
}

#[test]
fn the_forged_envelope_is_taken_for_real() {
    assert_eq!(backup::read(backup_of(&PIECE).as_slice()).unwrap().nodes.len(), 3);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Config::default() })]

    #[test]
    fn a_mangled_piece_is_refused_or_is_a_zone_that_can_be_checked_and_saved(
        edits in vec(any::<(Index, u8)>(), 0..3),
        end in proptest::option::weighted(0.2, any::<Index>()),
    ) {
        let mut piece = PIECE.clone();
        edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut piece) = byte);
        piece.truncate(end.map_or(usize::MAX, |end| end.index(piece.len())));
        if let Ok(records) = backup::read(backup_of(&piece).as_slice()) {
            let zone = Zone::new(Arc::clone(empty_zone().settings()), records);
            zone::violations(&zone);
            let saved = Vec::from_iter(backup::write(&zone).flatten());
            prop_assert_eq!(backup::read(saved.as_slice()).unwrap().nodes.len(), zone.nodes().len());
        }
    }
}
