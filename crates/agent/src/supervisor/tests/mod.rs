//! A keeper, with a runtime and a zone that only take notes.

mod data;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use api::zone_v1::SecretValue;
use serde_json::json;
use types::Quantity;

use super::*;
use crate::launch::Environment;
use crate::leases::{self, Lease};
use crate::runtime::{NotReady, RunningRevision};
use crate::store::Room;
use crate::{Identity, Store};

#[derive(Default)]
struct Stage {
    running: RefCell<Option<RunningRevision>>,
    /// The programs that fail, and the deeds that are denied.
    refused: RefCell<Vec<&'static str>>,
    cpu: Cell<Option<Cpu>>,
    condition: RefCell<Option<Condition>>,
    lease: Cell<Option<Lease>>,
    folder: Cell<Option<types::FolderReport>>,
    log: RefCell<Vec<String>>,
}

impl Stage {
    fn note(&self, what: &str) -> Result<(), String> {
        self.log.borrow_mut().push(what.into());
        if self.refused.borrow().contains(&what) { Err("no".into()) } else { Ok(()) }
    }
}

impl Runtime for Stage {
    async fn prepare(&self, _: &Launch<'_>) -> Result<(), NotReady> {
        match self.refused.borrow().clone() {
            refused if refused.contains(&"engine") => Err(NotReady::Host("no engine".into())),
            refused if refused.contains(&"pull") => self.note("pull").map_err(NotReady::Waiting),
            _ => Ok(()),
        }
    }

    async fn find(&self, _: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        Ok(self.running.borrow().clone())
    }

    async fn start(&self, _: &Launch<'_>, revision: &RunningRevision, cpu: Cpu) -> io::Result<()> {
        self.cpu.set(Some(cpu));
        self.running.replace(Some(revision.clone()));
        self.note("start").map_err(io::Error::other)
    }

    async fn limit(&self, _: &NodeFolder, cpu: Cpu) -> io::Result<()> {
        self.cpu.set(Some(cpu));
        Ok(())
    }

    async fn last_output(&self, _: &NodeFolder) -> String {
        "connecting with hunter2".into()
    }

    async fn stop(&self, _: &NodeFolder, _: Duration) -> io::Result<()> {
        self.running.take();
        self.note("stop").map_err(io::Error::other)
    }

    async fn call(&self, _: &Launch<'_>, command: Vec<String>, _: Environment) -> Result<String, String> {
        command.first().map_or(Ok(()), |program| self.note(program)).map(|()| String::new())
    }
}

impl Link for Stage {
    fn set_condition(&self, _: &str, condition: Option<Condition>) {
        self.condition.replace(condition);
    }

    async fn ask(&self, request: AgentRequest) -> Result<(), String> {
        if let AgentRequest::HasFolder(_, report) = request {
            self.folder.set(Some(report));
        }
        self.note(&match request {
            AgentRequest::CarriedOut(_, Generations { restart, reboot }) => {
                format!("restart={restart},reboot={reboot}")
            }
            other => format!("{other:?}").split('(').next().unwrap().to_lowercase(),
        })
    }

    async fn snapshot_key(&self, _: &types::Hostname, _: &types::SnapshotId) -> Result<DataKey, String> {
        Err("it has none".into())
    }

    fn lease(&self, _: &AssignedNode) -> Lease {
        self.lease.get().unwrap_or(Lease::Valid)
    }
}

/// A node that is running and well.
struct Scene {
    stage: Stage,
    node: AssignedNode,
    folder: NodeFolder,
    root: tempfile::TempDir,
}

impl Scene {
    async fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let store = Store::open(root.path()).unwrap();
        store
            .keep_identity(&Identity { hostname: "h".parse().unwrap(), secret: String::new(), is_enrolled: true })
            .unwrap();
        let none = json!({"restart": 0, "reboot": 0});
        let node = json!({"id": "n", "hostname": "h-1", "cluster": "db", "index": 0, "group": 0, "retired": false,
            "application": "a.b.c", "state": "active", "suspended": false, "may_wipe": false, "is_newcomer": false,
            "memory_gb": 16, "wanted": none, "current": none, "members": [], "has_own_address": false,
            "cpu": {"cores": 2}, "warm_up": "0s", "gpus": 0, "secrets": {}, "version": "1.0.0", "reported": {"version": "1.0.0"},
            "run": {"command": ["serve"], "settle": "0s", "health": {"command": ["check"]}, "hooks": {"join": ["join"]}}});
        let scene = Self {
            stage: Stage::default(),
            node: serde_json::from_value(node).unwrap(),
            folder: store.node("n"),
            root,
        };
        assert_eq!([scene.tick().await, scene.tick().await], ["start", "check"]);
        std::fs::write(scene.folder.room(Room::Data).join("rows"), "precious").unwrap();
        scene
    }

    /// Each is by a new keeper, as after a restart of the agent.
    async fn tick(&self) -> String {
        self.tick_by(true).await
    }

    async fn tick_by(&self, is_fresh: bool) -> String {
        Supervisor::new(&self.stage, &self.stage, self.folder.clone()).tick(&self.node, is_fresh).await;
        self.stage.log.take().join(" ")
    }

    fn run(&mut self, more: serde_json::Value) {
        let mut run = serde_json::to_value(&self.node.run).unwrap();
        run.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.node.run = serde_json::from_value(run).unwrap();
    }

    fn refuse(&self, what: &[&'static str]) {
        self.stage.refused.replace(what.into());
    }

    fn has_data(&self) -> bool {
        self.folder.room(Room::Data).join("rows").exists()
    }
}

#[tokio::test]
async fn the_old_release_serves_on_and_the_gate_is_not_asked_while_a_new_image_is_pulled() {
    let mut scene = Scene::new().await;
    scene.run(json!({"image": "db:2"}));
    scene.refuse(&["pull"]);
    assert_eq!(scene.tick().await, "pull check");
    scene.refuse(&[]);
    assert_eq!([scene.tick().await, scene.tick().await], ["check suspend stop start", "check runs"]);
}

#[tokio::test]
async fn the_image_of_a_reserved_node_is_pulled_and_nothing_is_started() {
    let mut scene = Scene::new().await;
    (scene.node.state, _) = (State::Reserved, scene.stage.running.take());
    scene.refuse(&["pull"]);
    assert_eq!(scene.tick().await, "pull");
}

#[tokio::test]
async fn more_cpu_is_given_in_place() {
    let mut scene = Scene::new().await;
    scene.node.cpu = Cpu { cores: Quantity::whole(4), cap: Some(Quantity::hundredths(920)) };
    assert_eq!((scene.tick().await, scene.stage.cpu.get()), ("check".into(), Some(scene.node.cpu)));
}

#[tokio::test(start_paused = true)]
async fn a_restarted_node_gets_its_cap_and_ends_its_suspension_only_once_it_has_been_healthy_for_its_warm_up() {
    let mut scene = Scene::new().await;
    (scene.node.warm_up, scene.node.cpu.cap) = (Span::from_secs(30), Some(Quantity::whole(4)));
    (scene.node.wanted.restart, scene.node.suspended) = (1, true);
    let mut supervisor = Supervisor::new(&scene.stage, &scene.stage, scene.folder.clone());
    let mut tick_after = async |seconds| {
        tokio::time::advance(Duration::from_secs(seconds)).await;
        supervisor.tick(&scene.node, true).await;
        (scene.stage.log.take().join(" "), scene.stage.cpu.get().unwrap().cap.is_some())
    };
    assert_eq!(tick_after(0).await, ("check suspend stop start".into(), false));
    scene.refuse(&["check"]);
    for _ in 0..3 {
        assert_eq!(tick_after(20).await, ("check".into(), false));
    }
    scene.refuse(&[]);
    assert_eq!([tick_after(1).await, tick_after(29).await], [("check".into(), false), ("check".into(), false)]);
    assert_eq!(tick_after(2).await, ("check restart=1,reboot=0 resume".into(), true));
}

#[tokio::test]
async fn until_it_is_restarted_a_node_is_checked_and_stopped_by_the_hooks_and_secrets_that_it_has() {
    let mut scene = Scene::new().await;
    let set =
        |scene: &mut Scene, value: &str| scene.node.secrets.insert("pw".parse().unwrap(), SecretValue(value.into()));
    set(&mut scene, "hunter2");
    scene.run(json!({"env": {"PW": "{{secret.pw}}"}, "health": {"command": ["{{secret.pw}}"]}, "hooks": {"before_stop": ["bye"]}}));
    assert_eq!(scene.tick().await, "check suspend stop start");

    set(&mut scene, "swordfish");
    scene.refuse(&["hunter2", "suspend"]);
    assert_eq!(scene.tick().await, "hunter2 suspend");
    assert!(scene.stage.condition.take().unwrap().status_message.unwrap().ends_with("connecting with [secret]"));
    scene.refuse(&["bye"]);
    assert_eq!([scene.tick().await, scene.tick().await], ["hunter2 suspend bye stop start", "swordfish"]);

    scene.node.secrets.clear();
    assert_eq!(scene.tick().await, "swordfish");
    scene.stage.running.take();
    assert_eq!(scene.tick().await, "");
}

#[tokio::test]
async fn a_new_check_counts_only_once_it_has_passed() {
    let mut scene = Scene::new().await;
    scene.run(json!({"health": {"command": ["chekc"]}}));
    scene.refuse(&["chekc"]);
    assert_eq!(scene.tick().await, "chekc check");
    let Condition { fault, status_message, .. } = scene.stage.condition.take().unwrap();
    assert!(fault.is_none() && status_message.unwrap().contains("its old checks count"));

    scene.refuse(&[]);
    assert_eq!(scene.tick().await, "chekc");
    scene.refuse(&["chekc"]);
    assert_eq!((scene.tick().await, scene.stage.condition.take().unwrap().fault.is_some()), ("chekc".into(), true));
}

#[tokio::test(start_paused = true)]
async fn a_release_that_dies_soon_after_it_is_healthy_keeps_its_suspension_and_counts_as_down() {
    let mut scene = Scene::new().await;
    scene.run(json!({"command": ["serve", "2"], "settle": "10s"}));
    scene.node.suspended = true;
    let mut supervisor = Supervisor::new(&scene.stage, &scene.stage, scene.folder.clone());
    let mut tick_after = async |seconds| {
        tokio::time::advance(Duration::from_secs(seconds)).await;
        supervisor.tick(&scene.node, true).await;
        let Condition { fault, caught_up, .. } = scene.stage.condition.take().unwrap();
        format!("{}; up {}, caught up {caught_up}", scene.stage.log.take().join(" "), fault.is_none())
    };
    tick_after(0).await;
    assert_eq!([tick_after(1).await, tick_after(9).await], ["check; up true, caught up false"; 2]);
    scene.stage.running.take();
    assert_eq!(tick_after(1).await, "start; up false, caught up false");
    assert_eq!(tick_after(1).await, "check; up false, caught up false");
    assert_eq!(tick_after(10).await, "check resume; up true, caught up true");
}

#[tokio::test]
async fn no_two_nodes_are_given_one_gpu() {
    let scene = Scene::new().await;
    let other = Store::open(scene.root.path()).unwrap().node("other");
    other.make(&[]).unwrap();
    assert_eq!([scene.folder.claim_gpus(2).unwrap(), other.claim_gpus(2).unwrap()], [["0", "1"], ["2", "3"]]);
    assert_eq!(scene.folder.claim_gpus(3).unwrap(), ["0", "1", "4"]);
    scene.folder.wipe("h-1").unwrap();
    assert_eq!(other.claim_gpus(3).unwrap(), ["2", "3", "0"]);
}

#[tokio::test]
async fn more_memory_and_a_wanted_restart_take_one_new_start() {
    let mut scene = Scene::new().await;
    (scene.node.memory_gb, scene.node.wanted.restart) = (Quantity::whole(20), 2);
    assert_eq!(scene.tick().await, "check suspend stop start");
    scene.node.suspended = true;
    assert_eq!(scene.tick().await, "check restart=2,reboot=0 resume");
}

#[tokio::test]
async fn a_reboot_is_reported_and_its_suspension_ended_only_once_the_node_is_healthy() {
    let mut scene = Scene::new().await;
    scene.node.wanted.reboot = 2;
    assert_eq!(scene.tick().await, "check suspend stop start");
    scene.node.suspended = true;
    scene.refuse(&["check"]);
    assert_eq!(scene.tick().await, "check");
    scene.refuse(&[]);
    assert_eq!(scene.tick().await, "check restart=0,reboot=2 resume");
}

#[tokio::test]
async fn nothing_is_restarted_or_reported_while_the_gate_denies_and_an_operator_can_cancel() {
    let mut scene = Scene::new().await;
    scene.node.wanted.restart = 1;
    scene.refuse(&["suspend"]);
    assert_eq!(scene.tick().await, "check suspend");
    scene.node.current.restart = 1;
    assert_eq!(scene.tick().await, "check");
}

#[tokio::test]
async fn a_node_that_has_left_runs_on_until_it_must_stop_and_keeps_its_data_but_not_its_gpus() {
    let mut scene = Scene::new().await;
    scene.folder.claim_gpus(1).unwrap();
    scene.node.state = State::Parked;
    assert_eq!(scene.tick().await, "");
    (scene.node.state, scene.node.must_stop) = (State::Failed, true);
    assert_eq!((scene.tick().await, scene.has_data()), ("stop".into(), true));
    assert_eq!(scene.folder.gpus().unwrap(), [0; 0]);
}

#[tokio::test]
async fn a_dirty_node_is_wiped_only_when_the_zone_has_just_said_that_it_may_be_and_its_logs_are_kept() {
    let mut scene = Scene::new().await;
    (scene.node.state, scene.node.must_stop) = (State::Dirty, true);
    assert_eq!(scene.tick().await, "stop");
    scene.node.may_wipe = true;
    assert_eq!((scene.tick_by(false).await, scene.has_data()), (String::new(), true));
    assert_eq!((scene.tick().await, scene.has_data()), ("wiped".into(), false));
    assert_eq!(std::fs::read_dir(scene.root.path().join("archive")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_node_whose_lease_runs_out_is_stopped_until_the_zone_is_heard_again() {
    let scene = Scene::new().await;
    let enforce = async |lease| {
        scene.stage.lease.set(Some(lease));
        leases::enforce(&scene.stage, &scene.stage, &scene.node, &scene.folder).await.unwrap();
        scene.tick().await
    };
    assert_eq!(enforce(Lease::Unconfirmed).await, "check");
    assert_eq!(enforce(Lease::Expired).await, "stop");
    assert_eq!(enforce(Lease::Unconfirmed).await, "");
    scene.stage.lease.take();
    assert_eq!(scene.tick().await, "start");
}

#[tokio::test]
async fn a_newcomer_starts_only_once_it_has_joined_and_joins_only_once() {
    let mut scene = Scene::new().await;
    scene.folder.wipe("h-1").unwrap();
    (scene.node.is_newcomer, _) = (true, scene.stage.running.take());
    scene.refuse(&["join"]);
    assert_eq!(scene.tick().await, "join");
    scene.refuse(&[]);
    assert_eq!(scene.tick().await, "join start");
    scene.stage.running.take();
    assert_eq!(scene.tick().await, "start");
}

#[tokio::test]
async fn a_node_that_has_dropped_its_data_starts_only_when_all_have() {
    let mut scene = Scene::new().await;
    let stages = [(Dropping::Asked, "stop dropping"), (Dropping::Dropped, ""), (Dropping::Readied, "start")];
    for (stage, expected) in stages.into_iter().chain([(Dropping::Readied, "check dropping")]) {
        scene.node.dropping = Some(stage);
        assert_eq!((scene.tick().await.as_str(), scene.has_data()), (expected, false));
    }
}

#[tokio::test]
async fn nothing_starts_on_a_disk_that_has_gone() {
    let scene = Scene::new().await;
    scene.stage.running.take();
    std::fs::remove_dir_all(scene.root.path()).unwrap();
    assert_eq!((scene.tick().await, scene.root.path().exists()), (String::new(), false));
}

#[tokio::test]
async fn a_snapshot_that_is_only_to_fill_an_empty_disk_is_refused_by_a_node_that_has_data() {
    let mut scene = Scene::new().await;
    let order = json!({
        "id": "1c5f1652-9b44-44cf-9e85-02861042b67f", "is_restore": true, "fills_only": true,
        "at": types::Timestamp::default(), "store": "file:///nowhere",
    });
    scene.node.snapshot = Some(serde_json::from_value(order).unwrap());
    let mut supervisor = Supervisor::new(&scene.stage, &scene.stage, scene.folder.clone());
    for _ in 0..2 {
        supervisor.tick(&scene.node, true).await;
    }
    assert_eq!((scene.stage.log.take().join(" "), scene.has_data()), ("notrestored".into(), true));
}

#[tokio::test]
async fn a_node_whose_host_gets_a_new_root_disk_hands_over_and_stops_before_the_zone_is_told() {
    let mut scene = Scene::new().await;
    scene.run(json!({"hooks": {"before_stop": ["hand-over"]}}));
    scene.tick().await;
    (scene.node.is_held, scene.node.suspended) = (true, true);
    assert_eq!([scene.tick().await, scene.tick().await], ["hand-over stop stopped", "stopped"]);
}
