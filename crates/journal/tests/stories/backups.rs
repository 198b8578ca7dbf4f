//! A zone as one file.

use journal::backup::{self, BackupError};

use crate::harness::*;

fn saved(hosts: usize) -> (Fixture, Vec<u8>) {
    let fixture = Fixture::with_hosts(hosts);
    let file = backup::write(&fixture.zone).flatten().collect();
    (fixture, file)
}

#[test]
fn a_backup_of_several_pieces_reads_as_the_zone_that_it_was_made_of() {
    let (fixture, file) = saved(THREE_PIECES);
    assert_eq!(backup::read(file.as_slice()).unwrap(), fixture.zone.records());
}

#[test]
fn a_backup_that_is_cut_or_has_a_flipped_bit_anywhere_is_refused() {
    let (_, file) = saved(2);
    for position in 0..file.len() {
        let mut flipped = file.clone();
        flipped[position] ^= 0x40;
        assert!(backup::read(flipped.as_slice()).is_err() && backup::read(&file[..position]).is_err(), "{position}");
    }
}

#[test]
fn a_newer_backup_is_told_from_another_kind_of_file() {
    assert!(matches!(backup::read(&b"noderepo backup 3 anything"[..]), Err(BackupError::Newer(3))));
    assert!(matches!(backup::read(&b"{\"nodes\": []}"[..]), Err(BackupError::Foreign)));
}
