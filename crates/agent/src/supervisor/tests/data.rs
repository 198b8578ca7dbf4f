//! What a keeper does with the folder of a node that holds data.

use std::fs;

use api::zone_v1::AssignedData;
use types::{Copies, Folder, FolderReport};

use super::*;

impl Scene {
    /// A node from before folders had ids, whose id the zone has just been told.
    async fn holder(copies: Copies) -> Self {
        let mut scene = Self::new().await;
        scene.node.data = Some(AssignedData { folder: Folder::Unnamed, copies: Some(copies) });
        assert_eq!(scene.tick().await, "hasfolder check");
        assert!(matches!(scene.take_report(), Folder::Present(_)));
        scene
    }

    /// Does what the zone does with a report.
    fn take_report(&mut self) -> Folder {
        let data = self.node.data.as_mut().unwrap();
        data.folder = data.folder.after(self.stage.folder.take().unwrap());
        data.folder
    }

    fn condition(&self) -> Condition {
        self.stage.condition.take().unwrap()
    }

    fn data(&self) -> std::path::PathBuf {
        self.folder.room(Room::Data)
    }

    fn strays(&self) -> Vec<api::zone_v1::StrayFolder> {
        let strays = Store::open(self.root.path()).unwrap().strays(std::slice::from_ref(&self.node));
        strays.iter().filter_map(NodeFolder::as_stray).collect()
    }
}

#[tokio::test]
async fn a_holder_first_starts_only_once_the_zone_has_the_id_of_its_folder() {
    let mut scene = Scene::new().await;
    scene.folder.wipe("h-1").unwrap();
    scene.stage.running.take();
    (scene.node.data, scene.node.is_newcomer) = (Some(AssignedData { folder: Folder::Unused, copies: None }), true);
    scene.refuse(&["hasfolder"]);
    assert_eq!(scene.tick().await, "hasfolder");
    scene.refuse(&[]);
    assert!(scene.tick().await.ends_with("hasfolder join start"));
    assert_eq!(fs::read_dir(scene.data()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_node_is_never_started_on_a_folder_that_is_blank_in_any_way() {
    let blankings: [fn(&Scene); 4] = [
        |scene| fs::remove_dir_all(scene.data().parent().unwrap()).unwrap(),
        |scene| fs::remove_dir_all(scene.data()).unwrap(),
        |scene| fs::remove_file(scene.data().join("rows")).unwrap(),
        |scene| {
            fs::remove_dir_all(scene.data()).unwrap();
            fs::create_dir_all(scene.data().join("lost+found")).unwrap();
        },
    ];
    for blank in blankings {
        let mut scene = Scene::holder(Copies::All).await;
        scene.stage.running.take();
        blank(&scene);
        assert_eq!(scene.tick().await, "hasfolder");
        assert!(scene.take_report().is_lost());
        assert_eq!((scene.tick().await, scene.condition().blame), (String::new(), Blame::Node));
    }
}

#[tokio::test]
async fn a_node_whose_folder_is_put_back_starts_again() {
    let mut scene = Scene::holder(Copies::ONE).await;
    let elsewhere = scene.root.path().join("elsewhere");
    scene.stage.running.take();
    fs::rename(scene.data(), &elsewhere).unwrap();
    scene.tick().await;
    assert!(scene.take_report().is_lost());
    fs::rename(&elsewhere, scene.data()).unwrap();
    assert!(scene.tick().await.ends_with("hasfolder start"));
}

#[tokio::test]
async fn a_damaged_record_of_the_id_is_made_again_and_loses_nothing() {
    let scene = Scene::holder(Copies::All).await;
    scene.stage.running.take();
    fs::write(scene.folder.file("folder.json"), "{").unwrap();
    assert_eq!(scene.tick().await, "start");
}

#[tokio::test]
async fn the_only_copy_may_be_emptied_by_its_own_service() {
    let scene = Scene::holder(Copies::ONE).await;
    let mut supervisor = Supervisor::new(&scene.stage, &scene.stage, scene.folder.clone());
    supervisor.tick(&scene.node, true).await;
    fs::remove_file(scene.data().join("rows")).unwrap();
    supervisor.tick(&scene.node, true).await;
    assert_eq!(scene.stage.log.take(), ["check", "check", "check"]);
}

#[tokio::test]
async fn the_only_copy_is_lost_if_its_service_dies_of_the_emptying() {
    let scene = Scene::holder(Copies::ONE).await;
    let mut supervisor = Supervisor::new(&scene.stage, &scene.stage, scene.folder.clone());
    supervisor.tick(&scene.node, true).await;
    fs::remove_file(scene.data().join("rows")).unwrap();
    scene.stage.running.take();
    supervisor.tick(&scene.node, true).await;
    assert_eq!(scene.stage.log.take(), ["check", "hasfolder"]);
}

#[tokio::test]
async fn a_folder_that_is_swapped_for_another_with_files_is_lost_until_an_operator_vouches_for_it() {
    let mut scene = Scene::holder(Copies::ONE).await;
    scene.stage.running.take();
    fs::remove_dir_all(scene.data()).unwrap();
    fs::create_dir_all(scene.data().join("other")).unwrap();
    assert_eq!(scene.tick().await, "hasfolder");
    assert!(scene.take_report().is_lost());
    scene.node.data = Some(AssignedData { folder: Folder::Unnamed, copies: None });
    assert!(scene.tick().await.ends_with("start"));
}

#[tokio::test]
async fn a_holders_folder_is_wiped_as_one_without_data_only_if_its_node_has_run_as_such() {
    for has_run in [false, true] {
        let mut scene = Scene::holder(Copies::ONE).await;
        scene.node.data = None;
        if has_run {
            scene.tick().await;
        }
        (scene.node.state, scene.node.may_wipe) = (State::Dirty, true);
        assert_eq!((scene.tick().await, scene.strays().is_empty()), ("stop wiped".into(), has_run));
    }
}

#[tokio::test]
async fn an_order_to_wipe_is_only_for_the_folder_that_it_names() {
    let other = "1".parse().unwrap();
    for folder in [Folder::Present(other), Folder::Lost(Some(other)), Folder::Unused] {
        let mut scene = Scene::holder(Copies::ONE).await;
        (scene.node.state, scene.node.may_wipe) = (State::Dirty, true);
        scene.node.data = Some(AssignedData { folder, copies: None });
        assert_eq!(scene.tick().await, "stop wiped");
        let [stray] = &scene.strays()[..] else { panic!("the data is gone") };
        assert_eq!(stray.owner.as_ref().unwrap().node, stray.node);
        assert!(scene.root.path().join("nodes").join(&stray.node).join("data/rows").exists());
    }
    let mut scene = Scene::holder(Copies::ONE).await;
    (scene.node.state, scene.node.may_wipe) = (State::Dirty, true);
    assert_eq!((scene.tick().await, scene.has_data(), scene.strays()), ("stop wiped".into(), false, vec![]));
}

#[tokio::test]
async fn a_folder_that_was_emptied_by_order_is_not_lost() {
    let mut scene = Scene::holder(Copies::All).await;
    scene.node.dropping = Some(Dropping::Asked);
    assert_eq!(scene.tick().await, "stop dropping");
    scene.node.dropping = Some(Dropping::Readied);
    assert_eq!((scene.tick().await, scene.stage.folder.take()), ("start".into(), None::<FolderReport>));
}

#[tokio::test]
async fn a_retired_node_has_drained_only_if_its_hook_says_so_once_it_may() {
    let mut scene = Scene::holder(Copies::ONE).await;
    (scene.node.member.retired, scene.node.may_drain) = (true, true);
    assert_eq!((scene.tick().await, scene.condition().drained), ("check".into(), false));
    scene.run(json!({"hooks": {"drain": ["drain"]}}));
    assert_eq!((scene.tick().await, scene.condition().drained), ("check drain".into(), true));
    scene.node.may_drain = false;
    assert_eq!((scene.tick().await, scene.condition().drained), ("check".into(), false));
}

#[tokio::test]
async fn a_restored_zone_has_nothing_started_or_stopped() {
    let mut scene = Scene::holder(Copies::ONE).await;
    (scene.node.is_frozen, scene.node.wanted.restart) = (true, 1);
    assert_eq!(scene.tick().await, "check");
    (scene.node.state, scene.node.must_stop) = (State::Failed, true);
    assert_eq!(scene.tick().await, "");
    (scene.node.state, scene.node.must_stop, _) = (State::Active, false, scene.stage.running.take());
    assert_eq!((scene.tick().await, scene.condition().blame), (String::new(), Blame::Nobody));
}

#[tokio::test]
async fn a_fault_is_the_nodes_own_only_with_a_release_that_has_been_healthy() {
    let mut scene = Scene::holder(Copies::ONE).await;
    scene.refuse(&["check"]);
    scene.tick().await;
    assert_eq!(scene.condition().blame, Blame::Node);
    scene.run(json!({"command": ["broken"]}));
    assert_eq!([scene.tick().await, scene.tick().await], ["check suspend stop start", "check"]);
    assert_eq!(scene.condition().blame, Blame::Release);
    fs::write(scene.folder.file("run.json"), "{").unwrap();
    scene.tick().await;
    assert_eq!(scene.condition().blame, Blame::Agent);
}

#[tokio::test]
async fn a_folder_that_is_filled_by_hand_is_used_only_once_an_operator_has_vouched_for_it() {
    for is_whole_folder in [false, true] {
        let mut scene = Scene::holder(Copies::ONE).await;
        scene.stage.running.take();
        match is_whole_folder {
            true => fs::remove_dir_all(scene.data().parent().unwrap()).unwrap(),
            false => fs::remove_file(scene.data().join("rows")).unwrap(),
        }
        scene.tick().await;
        assert!(scene.take_report().is_lost());
        fs::create_dir_all(scene.data().join("from-a-backup")).unwrap();
        assert_eq!(scene.tick().await, "");
        scene.node.data = Some(AssignedData { folder: Folder::Unnamed, copies: None });
        assert!(scene.tick().await.ends_with("hasfolder start"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_hangs_is_restarted_once_and_not_again_until_it_has_been_healthy() {
    let mut scene = Scene::new().await;
    scene.node.restart_after = Some(Span::from_mins(5));
    let mut supervisor = Supervisor::new(&scene.stage, &scene.stage, scene.folder.clone());
    let mut tick_after = async |minutes, refused| {
        scene.refuse(refused);
        tokio::time::advance(Duration::from_mins(minutes)).await;
        supervisor.tick(&scene.node, true).await;
        scene.stage.log.take().join(" ")
    };
    for _ in 0..2 {
        assert_eq!([tick_after(1, &["check"]).await, tick_after(4, &["check"]).await], ["check"; 2]);
        assert_eq!(tick_after(1, &["check"]).await, "check stop start");
        assert_eq!([tick_after(1, &["check"]).await, tick_after(60, &["check"]).await], ["check"; 2]);
        assert_eq!(scene.condition().blame, Blame::Node);
        assert_eq!(tick_after(1, &[]).await, "check");
    }
}

#[tokio::test]
async fn data_that_others_keep_is_reported_only_if_a_restored_zone_does_not_know_its_node() {
    for (later_epoch, strays) in [(1, 0), (2, 1)] {
        let mut scene = Scene::new().await;
        let root = tempfile::tempdir().unwrap();
        let store = Store::open(root.path()).unwrap();
        store
            .keep_identity(&Identity { hostname: "h".parse().unwrap(), secret: String::new(), is_enrolled: true })
            .unwrap();
        scene.node.data = Some(api::zone_v1::AssignedData { folder: types::Folder::External, copies: None });
        for (epoch, nodes) in [(1, vec![&scene.node]), (later_epoch, vec![])] {
            let assignment = json!({"epoch": epoch, "revision": 1, "digest": "", "report_every_ms": 1,
                "awaits_ready": false, "nodes": nodes});
            store.track_external_data(&serde_json::from_value(assignment).unwrap()).unwrap();
        }
        assert_eq!(store.strays(&[]).iter().filter_map(NodeFolder::as_stray).count(), strays);
        assert_eq!(store.strays(&[]).len(), strays);
    }
}

#[tokio::test]
async fn a_host_is_blamed_if_it_cannot_run_a_service_and_not_if_the_image_is_missing() {
    let scene = Scene::new().await;
    scene.stage.running.take();
    for (refused, blame) in [("engine", Blame::Agent), ("pull", Blame::Nobody)] {
        scene.refuse(&[refused]);
        scene.tick().await;
        assert_eq!(scene.condition().blame, blame);
    }
}

#[tokio::test]
async fn what_an_interrupted_wipe_leaves_is_lost_and_is_wiped_by_the_next_order() {
    let mut scene = Scene::holder(Copies::All).await;
    // The wipe fails after the data, when it finds a file in place of the archive's folder.
    fs::write(scene.root.path().join("archive"), "").unwrap();
    scene.folder.wipe("h-1").unwrap_err();
    fs::create_dir_all(scene.folder.room(Room::Data)).unwrap();
    fs::write(scene.folder.room(Room::Data).join("rows"), "some of them").unwrap();
    assert_eq!(scene.folder.inspect(&scene.node).unwrap(), types::FolderReport::Missing);

    fs::remove_file(scene.root.path().join("archive")).unwrap();
    scene.node.data.iter_mut().for_each(|data| data.folder = types::Folder::Lost(data.folder.id()));
    (scene.node.state, scene.node.may_wipe) = (State::Dirty, true);
    scene.tick().await;
    assert_eq!(fs::read_dir(scene.root.path().join("nodes")).unwrap().count(), 0);
}
