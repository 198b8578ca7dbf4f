//! Setting an archive. Unlike on `/zone/v1`, unknown fields of the body are ignored.

use api::zone_v1::{Archive, Message};
use zone::ArchiveOwner;

use crate::http::{Answer, Json, Path, Write};

pub(super) async fn set(write: Write, Path(owner): Path<ArchiveOwner>, Json(new): Json<Archive>) -> Answer<Message> {
    crate::zone_v1::archives::change(write, owner, Some(new.uri)).await
}
