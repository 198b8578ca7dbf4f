//! A keeper, with a runtime and a zone that only take notes.

use std::cell::{Cell, RefCell};

use serde_json::json;
use terms::Quantity;

use super::*;
use crate::{Identity, Store};

#[derive(Default)]
struct Stage {
    running: RefCell<Option<Edition>>,
    /// The programs that fail, and the deeds that are denied.
    refused: RefCell<Vec<&'static str>>,
    silence: Cell<Duration>,
    log: RefCell<Vec<String>>,
}

impl Stage {
    fn note(&self, what: &str) -> Result<(), String> {
        self.log.borrow_mut().push(what.into());
        if self.refused.borrow().contains(&what) { Err("no".into()) } else { Ok(()) }
    }
}

impl Runtime for Stage {
    fn objection(&self, _: &Launch) -> Option<&'static str> {
        None
    }

    async fn find(&self, _: &NodeFolder) -> io::Result<Option<Edition>> {
        Ok(self.running.borrow().clone())
    }

    async fn start(&self, _: &Launch<'_>, edition: &Edition) -> io::Result<()> {
        self.running.replace(Some(edition.clone()));
        self.note("start").map_err(io::Error::other)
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
    fn set_condition(&self, _: &str, _: Option<Condition>) {}

    async fn ask(&self, deed: Deed) -> Result<(), String> {
        self.note(&match deed {
            Deed::CarriedOut(_, Generations { restart, reboot }) => format!("restart={restart},reboot={reboot}"),
            other => format!("{other:?}").split('(').next().unwrap().to_lowercase(),
        })
    }

    fn silence(&self) -> Duration {
        self.silence.get()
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
            "memory_gb": 16, "wanted": none, "current": none, "members": [],
            "run": {"command": ["serve"], "health": {"command": ["check"]}, "hooks": {"join": ["join"]}}});
        let scene = Self {
            stage: Stage::default(),
            node: serde_json::from_value(node).unwrap(),
            folder: store.node("n"),
            root,
        };
        assert_eq!([scene.tick().await, scene.tick().await], ["start", "check"]);
        std::fs::write(scene.folder.data().join("rows"), "precious").unwrap();
        scene
    }

    /// Each is by a new keeper, as after a restart of the agent.
    async fn tick(&self) -> String {
        self.tick_by(true).await
    }

    async fn tick_by(&self, is_fresh: bool) -> String {
        Keeper::new(&self.stage, &self.stage, self.folder.clone()).tick(&self.node, is_fresh).await;
        self.stage.log.take().join(" ")
    }

    fn refuse(&self, what: &[&'static str]) {
        self.stage.refused.replace(what.into());
    }

    fn has_data(&self) -> bool {
        self.folder.data().join("rows").exists()
    }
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
async fn a_reboot_is_reported_and_its_leave_ended_only_once_the_node_is_well() {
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
async fn a_parked_or_inactive_node_runs_on_and_a_failed_one_is_stopped_with_its_data_kept() {
    let mut scene = Scene::new().await;
    for (state, expected) in [(State::Parked, ""), (State::Inactive, ""), (State::Failed, "stop"), (State::Parked, "")]
    {
        scene.node.state = state;
        assert_eq!(scene.tick().await, expected);
    }
    assert!(scene.has_data());
}

#[tokio::test]
async fn a_dirty_node_is_wiped_only_when_the_zone_has_just_said_that_it_may_be_and_its_logs_are_kept() {
    let mut scene = Scene::new().await;
    scene.node.state = State::Dirty;
    assert_eq!(scene.tick().await, "stop");
    scene.node.may_wipe = true;
    assert_eq!((scene.tick_by(false).await, scene.has_data()), (String::new(), true));
    assert_eq!((scene.tick().await, scene.has_data()), ("wiped".into(), false));
    assert_eq!(std::fs::read_dir(scene.root.path().join("archive")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_node_whose_lease_runs_out_is_stopped_until_the_zone_is_heard_again() {
    let mut scene = Scene::new().await;
    scene.stage.silence.set(Duration::from_mins(3));
    assert_eq!(scene.tick().await, "check");
    scene.node.run.as_mut().unwrap().lease = Some(Span::from_mins(2));
    assert_eq!([scene.tick_by(false).await, scene.tick().await], ["stop", ""]);
    scene.stage.silence.set(Duration::ZERO);
    assert_eq!(scene.tick().await, "start");
}

#[tokio::test]
async fn a_newcomer_starts_only_once_it_has_joined_and_joins_only_once() {
    let mut scene = Scene::new().await;
    scene.folder.wipe(&scene.node.member.hostname).unwrap();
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
