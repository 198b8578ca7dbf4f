//! What a supervisor does with the folder of a node that holds data.

use std::fs;

use api::zone_v1::AssignedData;
use types::{Copies, Folder, FolderReport};

use super::*;

impl Fixture {
    /// A node from before folders had ids, whose id the zone has just been told.
    async fn holder(copies: Copies) -> Self {
        let mut fixture = Self::new().await;
        fixture.node.data = Some(AssignedData { epoch: 0, folder: Folder::Unnamed, copies: Some(copies) });
        assert_eq!(fixture.tick().await, "hasfolder check");
        assert!(matches!(fixture.take_report(), Folder::Present(_)));
        fixture
    }

    /// Does what the zone does with a report.
    fn take_report(&mut self) -> Folder {
        let data = self.node.data.as_mut().unwrap();
        data.folder = data.folder.after(self.fake.folder.take().unwrap());
        data.folder
    }

    fn data(&self) -> std::path::PathBuf {
        self.folder.subfolder(Subfolder::Data)
    }

    fn strays(&self) -> Vec<api::zone_v1::StrayFolder> {
        let strays = Store::open(self.root.path()).unwrap().strays([&self.node.member.id]);
        strays.iter().filter_map(NodeFolder::as_stray).collect()
    }
}

#[tokio::test]
async fn a_holder_first_starts_only_once_the_zone_has_the_id_of_its_folder() {
    let mut fixture = Fixture::new().await;
    fixture.folder.wipe("h-1").unwrap();
    fixture.fake.running.take();
    fixture.node.data = Some(AssignedData { epoch: 0, folder: Folder::Unused, copies: None });
    fixture.node.is_newcomer = true;
    fixture.refuse(&["hasfolder"]);
    assert_eq!(fixture.tick().await, "hasfolder");
    fixture.refuse(&[]);
    assert!(fixture.tick().await.ends_with("hasfolder join start"));
    assert_eq!(fs::read_dir(fixture.data()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_node_is_never_started_on_a_folder_that_is_blank_in_any_way() {
    let blankings: [fn(&Fixture); 4] = [
        |fixture| fs::remove_dir_all(fixture.data().parent().unwrap()).unwrap(),
        |fixture| fs::remove_dir_all(fixture.data()).unwrap(),
        |fixture| fs::remove_file(fixture.data().join("rows")).unwrap(),
        |fixture| {
            fs::remove_dir_all(fixture.data()).unwrap();
            fs::create_dir_all(fixture.data().join("lost+found")).unwrap();
        },
    ];
    for blank in blankings {
        let mut fixture = Fixture::holder(Copies::All).await;
        fixture.fake.running.take();
        blank(&fixture);
        assert_eq!(fixture.tick().await, "hasfolder");
        assert!(fixture.take_report().is_lost());
        assert_eq!((fixture.tick().await, fixture.condition().blame), (String::new(), Blame::Node));
    }
}

#[tokio::test]
async fn a_node_whose_folder_is_put_back_starts_again() {
    let mut fixture = Fixture::holder(Copies::ONE).await;
    let elsewhere = fixture.root.path().join("elsewhere");
    fixture.fake.running.take();
    fs::rename(fixture.data(), &elsewhere).unwrap();
    fixture.tick().await;
    assert!(fixture.take_report().is_lost());
    fs::rename(&elsewhere, fixture.data()).unwrap();
    assert!(fixture.tick().await.ends_with("hasfolder start"));
}

#[tokio::test]
async fn a_damaged_record_of_the_id_is_made_again_and_loses_nothing() {
    let fixture = Fixture::holder(Copies::All).await;
    fixture.fake.running.take();
    fs::write(fixture.folder.file("folder.json"), "{").unwrap();
    assert_eq!(fixture.tick().await, "start");
}

#[tokio::test]
async fn the_only_copy_may_be_emptied_by_its_own_service() {
    let fixture = Fixture::holder(Copies::ONE).await;
    let mut supervisor = fixture.supervisor();
    supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
    fs::remove_file(fixture.data().join("rows")).unwrap();
    supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
    assert_eq!(fixture.fake.log.take(), ["check", "check", "check"]);
}

#[tokio::test]
async fn the_only_copy_is_lost_if_its_service_dies_of_the_emptying() {
    let fixture = Fixture::holder(Copies::ONE).await;
    let mut supervisor = fixture.supervisor();
    supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
    fs::remove_file(fixture.data().join("rows")).unwrap();
    fixture.fake.running.take();
    supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
    assert_eq!(fixture.fake.log.take(), ["check", "hasfolder"]);
}

#[tokio::test]
async fn a_folder_that_is_swapped_for_another_with_files_is_lost_until_an_operator_vouches_for_it() {
    let mut fixture = Fixture::holder(Copies::ONE).await;
    fixture.fake.running.take();
    fs::remove_dir_all(fixture.data()).unwrap();
    fs::create_dir_all(fixture.data().join("other")).unwrap();
    assert_eq!(fixture.tick().await, "hasfolder");
    assert!(fixture.take_report().is_lost());
    fixture.node.data = Some(AssignedData { epoch: 0, folder: Folder::Unnamed, copies: None });
    assert!(fixture.tick().await.ends_with("start"));
}

#[tokio::test]
async fn a_holders_folder_is_wiped_as_one_without_data_only_if_its_node_has_run_as_such() {
    for has_run in [false, true] {
        let mut fixture = Fixture::holder(Copies::ONE).await;
        fixture.node.data = None;
        if has_run {
            fixture.tick().await;
        }
        fixture.order_wipe();
        assert_eq!((fixture.tick().await, fixture.strays().is_empty()), ("stop wiped".into(), has_run));
    }
}

#[tokio::test]
async fn an_order_to_wipe_is_only_for_the_folder_that_it_names() {
    let other = "1".parse().unwrap();
    for folder in [Folder::Present(other), Folder::Lost(Some(other)), Folder::Unused] {
        let mut fixture = Fixture::holder(Copies::ONE).await;
        fixture.order_wipe();
        fixture.node.data = Some(AssignedData { epoch: 0, folder, copies: None });
        assert_eq!(fixture.tick().await, "stop wiped");
        let [stray] = &fixture.strays()[..] else { panic!("the data is gone") };
        assert_eq!(stray.owner.as_ref().unwrap().node, stray.node);
        assert!(fixture.root.path().join("nodes").join(&stray.node).join("data/rows").exists());
    }
    let mut fixture = Fixture::holder(Copies::ONE).await;
    fixture.order_wipe();
    assert_eq!((fixture.tick().await, fixture.has_data(), fixture.strays()), ("stop wiped".into(), false, vec![]));
}

#[tokio::test]
async fn a_folder_that_was_emptied_by_order_is_not_lost() {
    let mut fixture = Fixture::holder(Copies::All).await;
    fixture.node.dropping = Some(Dropping::Asked);
    assert_eq!(fixture.tick().await, "stop dropping");
    fixture.node.dropping = Some(Dropping::Readied);
    assert_eq!((fixture.tick().await, fixture.fake.folder.take()), ("start".into(), None::<FolderReport>));
}

#[tokio::test]
async fn a_retired_node_has_drained_only_if_its_hook_says_so_once_it_may() {
    let mut fixture = Fixture::holder(Copies::ONE).await;
    fixture.node.member.retired = true;
    fixture.node.may_drain = true;
    assert_eq!((fixture.tick().await, fixture.condition().drained), ("check".into(), false));
    fixture.run(json!({"hooks": {"drain": ["drain"]}}));
    assert_eq!((fixture.tick().await, fixture.condition().drained), ("check drain".into(), true));
    fixture.node.may_drain = false;
    assert_eq!((fixture.tick().await, fixture.condition().drained), ("check".into(), false));
}

#[tokio::test]
async fn a_restored_zone_has_nothing_started_or_stopped() {
    let mut fixture = Fixture::holder(Copies::ONE).await;
    fixture.node.is_frozen = true;
    fixture.node.wanted.restart = 1;
    assert_eq!(fixture.tick().await, "check");
    fixture.node.state = State::Failed;
    fixture.node.must_stop = true;
    assert_eq!(fixture.tick().await, "");
    fixture.node.state = State::Active;
    fixture.node.must_stop = false;
    fixture.fake.running.take();
    assert_eq!((fixture.tick().await, fixture.condition().blame), (String::new(), Blame::Nobody));
}

#[tokio::test]
async fn a_fault_is_the_nodes_own_only_with_a_release_that_has_been_healthy() {
    let mut fixture = Fixture::holder(Copies::ONE).await;
    fixture.refuse(&["check"]);
    fixture.tick().await;
    assert_eq!(fixture.condition().blame, Blame::Node);
    fixture.run(json!({"command": ["broken"]}));
    assert_eq!([fixture.tick().await, fixture.tick().await], ["check suspendintrouble stop start", "check"]);
    assert_eq!(fixture.condition().blame, Blame::Release);
    fs::write(fixture.folder.file("adopted.json"), "{").unwrap();
    fixture.tick().await;
    assert_eq!(fixture.condition().blame, Blame::Agent);
}

#[tokio::test]
async fn a_folder_that_is_filled_by_hand_is_used_only_once_an_operator_has_vouched_for_it() {
    for is_whole_folder in [false, true] {
        let mut fixture = Fixture::holder(Copies::ONE).await;
        fixture.fake.running.take();
        match is_whole_folder {
            true => fs::remove_dir_all(fixture.data().parent().unwrap()).unwrap(),
            false => fs::remove_file(fixture.data().join("rows")).unwrap(),
        }
        fixture.tick().await;
        assert!(fixture.take_report().is_lost());
        fs::create_dir_all(fixture.data().join("from-a-backup")).unwrap();
        assert_eq!(fixture.tick().await, "");
        fixture.node.data = Some(AssignedData { epoch: 0, folder: Folder::Unnamed, copies: None });
        assert!(fixture.tick().await.ends_with("hasfolder start"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_hangs_is_restarted_once_and_not_again_until_it_has_been_healthy() {
    let mut fixture = Fixture::new().await;
    fixture.node.restart_after = Some(Span::from_mins(5));
    let mut supervisor = fixture.supervisor();
    let mut tick_after = async |minutes, refused| {
        fixture.refuse(refused);
        tokio::time::advance(Duration::from_mins(minutes)).await;
        supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
        fixture.fake.log.take().join(" ")
    };
    for _ in 0..2 {
        assert_eq!([tick_after(1, &["check"]).await, tick_after(4, &["check"]).await], ["check"; 2]);
        assert_eq!(tick_after(1, &["check"]).await, "check stop start");
        assert_eq!([tick_after(1, &["check"]).await, tick_after(60, &["check"]).await], ["check"; 2]);
        assert_eq!(fixture.condition().blame, Blame::Node);
        assert_eq!(tick_after(1, &[]).await, "check");
    }
}

#[tokio::test]
async fn data_that_others_keep_is_reported_only_if_a_restored_zone_does_not_know_its_node() {
    for (later_epoch, strays) in [(1, 0), (2, 1)] {
        let mut fixture = Fixture::new().await;
        let root = tempfile::tempdir().unwrap();
        let store = new_store(root.path());
        fixture.node.data =
            Some(api::zone_v1::AssignedData { epoch: 0, folder: types::Folder::External, copies: None });
        for (epoch, nodes) in [(1, vec![&fixture.node]), (later_epoch, vec![])] {
            store.track_external_data(&decode(json!({"epoch": epoch, "nodes": nodes}), &[])).unwrap();
        }
        assert_eq!(store.strays([]).iter().filter_map(NodeFolder::as_stray).count(), strays);
        assert_eq!(store.strays([]).len(), strays);
    }
}

#[tokio::test]
async fn a_host_is_blamed_if_it_cannot_run_a_service_and_not_if_the_image_is_missing() {
    let fixture = Fixture::new().await;
    fixture.fake.running.take();
    for (refused, blame) in [("engine", Blame::Agent), ("pull", Blame::Nobody)] {
        fixture.refuse(&[refused]);
        fixture.tick().await;
        assert_eq!(fixture.condition().blame, blame);
    }
}

#[tokio::test]
async fn what_an_interrupted_wipe_leaves_is_lost_and_is_wiped_by_the_next_order() {
    let mut fixture = Fixture::holder(Copies::All).await;
    // The wipe fails after the data, when it finds a file in place of the archive's folder.
    fs::write(fixture.root.path().join("archive"), "").unwrap();
    fixture.folder.wipe("h-1").unwrap_err();
    fs::create_dir_all(fixture.folder.subfolder(Subfolder::Data)).unwrap();
    fs::write(fixture.folder.subfolder(Subfolder::Data).join("rows"), "some of them").unwrap();
    assert_eq!(fixture.folder.inspect(&fixture.node).unwrap(), types::FolderReport::Missing);

    fs::remove_file(fixture.root.path().join("archive")).unwrap();
    fixture.node.data.iter_mut().for_each(|data| data.folder = types::Folder::Lost(data.folder.id()));
    fixture.order_wipe();
    fixture.tick().await;
    assert_eq!(fs::read_dir(fixture.root.path().join("nodes")).unwrap().count(), 0);
}
