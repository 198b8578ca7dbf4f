//! What the zone knows of a node's data, as it is stored.

use std::num::NonZeroU64;

use prost::Message;
use types::{Copies, Folder, FolderId, Grounds, Uptime};
use zone::{Data, Freshness, Holding, Permit};

use super::codes::Coded;
use super::{Decoded, Undecodable};

/// A node with neither grounds nor a departure has no data.
#[derive(Message)]
pub(super) struct StoredData {
    #[prost(uint32, tag = "1")]
    grounds: u32,
    #[prost(uint32, tag = "2")]
    departure: u32,
    #[prost(bool, tag = "15")]
    may_have_more: bool,
    #[prost(uint32, tag = "3")]
    folder: u32,
    #[prost(uint64, tag = "4")]
    folder_id: u64,
    #[prost(int64, tag = "5")]
    copies: i64,
    #[prost(bool, tag = "6")]
    is_current: bool,
    #[prost(int64, optional, tag = "7")]
    current_until: Option<i64>,
    #[prost(bool, tag = "8")]
    is_drained: bool,
    #[prost(int64, optional, tag = "9")]
    given_up: Option<i64>,
}

/// "All" is stored as -1.
pub(super) fn store_copies(copies: Copies) -> i64 {
    match copies {
        Copies::Count(count) => count.into(),
        Copies::All => -1,
    }
}

pub(super) fn restore_copies(stored: i64) -> Decoded<Copies> {
    match stored {
        -1 => Ok(Copies::All),
        count => count.try_into().map(Copies::Count).map_err(|_| Undecodable::Field("number of copies")),
    }
}

/// Format 1 stored orders to delete without their grounds. Those orders stand, and count as being for disposable data.
#[expect(clippy::disallowed_methods, reason = "a stored permit was issued by the guard")]
pub(super) fn restore_permit(grounds: u32) -> Decoded<Permit> {
    Ok(Permit::issue(Option::from_code(grounds)?.unwrap_or(Grounds::Disposable)))
}

impl From<Data> for StoredData {
    fn from(data: Data) -> Self {
        let folder = data.folder().map_or(0, |folder| match folder {
            Folder::Unreported => 1,
            Folder::Unused => 2,
            Folder::External => 3,
            Folder::Unnamed => 4,
            Folder::Present(_) => 5,
            Folder::Lost(_) => 6,
        });
        let folder_id = data.folder().and_then(Folder::id).map_or(0, |FolderId(id)| id.get());
        let with_folder = Self { folder, folder_id, ..Self::default() };
        match data {
            Data::None => with_folder,
            Data::Released { permit, folder: _ } => Self { grounds: permit.grounds().code(), ..with_folder },
            Data::Held(Holding { folder: _, copies, freshness, departure, is_drained, given_up, may_have_more }) => {
                Self {
                    may_have_more,
                    departure: departure.code(),
                    copies: store_copies(copies),
                    is_current: freshness == Freshness::Current,
                    current_until: if let Freshness::Until(at) = freshness { Some(at.millis()) } else { None },
                    is_drained,
                    given_up: given_up.map(Uptime::millis),
                    ..with_folder
                }
            }
        }
    }
}

impl StoredData {
    pub(super) fn restore(self) -> Decoded<Data> {
        if self.grounds != 0 {
            return Ok(Data::Released { permit: restore_permit(self.grounds)?, folder: self.restore_folder()? });
        }
        let Some(departure) = Coded::from_code(self.departure)? else { return Ok(Data::None) };
        let freshness = match self.current_until {
            Some(at) => Freshness::Until(Uptime::from_millis(at)),
            None if self.is_current => Freshness::Current,
            None => Freshness::Unfilled,
        };
        Ok(Data::Held(Holding {
            folder: self.restore_folder()?,
            copies: restore_copies(self.copies)?,
            freshness,
            departure,
            is_drained: self.is_drained,
            may_have_more: self.may_have_more,
            given_up: self.given_up.map(Uptime::from_millis),
        }))
    }

    fn restore_folder(&self) -> Decoded<Folder> {
        match (self.folder, NonZeroU64::new(self.folder_id).map(FolderId)) {
            (1, None) => Ok(Folder::Unreported),
            (2, None) => Ok(Folder::Unused),
            (3, None) => Ok(Folder::External),
            (4, None) => Ok(Folder::Unnamed),
            (5, Some(id)) => Ok(Folder::Present(id)),
            (6, id) => Ok(Folder::Lost(id)),
            _ => Err(Undecodable::Field("folder")),
        }
    }
}
