//! The two sides of a relocation, and the mark that keeps both copies from running.

use api::zone_v1::AssignedData;
use futures_util::FutureExt;
use types::{Folder, FolderReport};

use super::*;
use crate::copying::{CopyError, Pass, Progress};

/// A copy whose passes end at once. The pass that is named here fails.
#[derive(Clone, Default)]
pub(super) struct FakeCopy(Rc<Cell<Option<Pass>>>);

impl Outgoing for FakeCopy {
    fn pass(&self, pass: Pass) -> LocalBoxFuture<'static, Result<(), CopyError>> {
        std::future::ready(if self.0.get() == Some(pass) { Err(CopyError::Differs) } else { Ok(()) }).boxed_local()
    }

    fn progress(&self) -> Progress {
        Progress::default()
    }
}

impl Incoming for FakeCopy {
    fn close(&self) -> bool {
        true
    }
}

impl Fixture {
    async fn ordered_to_leave() -> Self {
        let mut fixture = Self::new().await;
        fixture.node.data =
            Some(AssignedData { folder: Folder::Present("1".parse().unwrap()), copies: None, epoch: 1 });
        let order = json!({"target": "t", "host": "h2", "address": "127.0.0.1:1", "mb_per_second": 1});
        fixture.node.relocation = serde_json::from_value(order).unwrap();
        fixture
    }

    /// Begins a live pass, and returns the calls of the tick after it.
    async fn after_live_pass(&self) -> String {
        let mut supervisor = self.supervisor();
        assert_eq!(self.tick_with(&mut supervisor, Trust::Current).await, "check");
        self.tick_with(&mut supervisor, Trust::Current).await
    }
}

#[tokio::test]
async fn a_marked_folder_is_not_started_until_the_zone_has_aborted_its_relocation() {
    let mut fixture = Fixture::ordered_to_leave().await;
    assert_eq!(fixture.after_live_pass().await, "check suspend stop handedover");
    assert_eq!(fixture.tick().await, "handedover");
    fixture.node.relocation = None;
    assert_eq!(fixture.tick_with(&mut fixture.supervisor(), Trust::Stored).await, "");
    assert_eq!(fixture.tick().await, "start");
}

#[tokio::test]
async fn the_service_runs_on_while_the_gate_denies_and_is_started_again_if_the_final_pass_fails() {
    let fixture = Fixture::ordered_to_leave().await;
    fixture.refuse(&["suspend"]);
    assert_eq!(fixture.after_live_pass().await, "check suspend");
    fixture.refuse(&["abortrelocation"]);
    fixture.fake.copy.0.set(Some(Pass::Live));
    assert_eq!(fixture.after_live_pass().await, "abortrelocation check");
    fixture.fake.copy.0.set(Some(Pass::Final));
    assert_eq!(fixture.after_live_pass().await, "check suspend stop abortrelocation start");
}

#[tokio::test]
async fn a_zone_that_is_restored_from_before_the_hand_over_starts_the_old_copy_only_on_an_operators_word() {
    let mut fixture = Fixture::ordered_to_leave().await;
    fixture.after_live_pass().await;
    fixture.node.relocation = None;
    let mut tick_with = async |folder| {
        fixture.node.data = Some(AssignedData { folder, copies: None, epoch: 2 });
        (fixture.tick().await, fixture.fake.folder.take())
    };
    for folder in [Folder::Present("1".parse().unwrap()), Folder::Unnamed] {
        assert_eq!(tick_with(folder).await, ("hasfolder".into(), Some(FolderReport::Missing)));
    }
    assert_eq!(tick_with(Folder::Lost(None)).await, (String::new(), None));
    assert!(tick_with(Folder::Unnamed).await.0.ends_with("start"));
}

#[tokio::test]
async fn a_target_runs_only_on_a_copy_that_was_verified() {
    for (copy, calls) in [("arrived", "start"), ("incoming", "hasfolder")] {
        let mut fixture = Fixture::ordered_to_leave().await;
        fixture.folder = NodeFolder::clone(&Store::unlocked(fixture.root.path().canonicalize().unwrap()).node("t"));
        fixture.fake.running.take();
        fixture.node.is_newcomer = true;
        let active = fixture.node.clone();
        fixture.node = AssignedNode { state: State::Reserved, data: None, ..active.clone() };
        fixture.refuse(&["engine"]);
        assert_eq!(fixture.tick().await, "abortrelocation");
        fixture.refuse(&[]);
        assert_eq!(fixture.tick().await, "listen readytoreceive");
        std::fs::create_dir(fixture.folder.file(copy)).unwrap();
        std::fs::write(fixture.folder.file(copy).join("rows"), "precious").unwrap();
        fixture.node = AssignedNode { relocation: None, ..active };
        assert_eq!((fixture.tick().await, fixture.has_data()), (calls.into(), copy == "arrived"));
    }
}
