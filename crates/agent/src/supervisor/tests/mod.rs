//! Tests of a supervisor, with a fake runtime and a fake zone that only record their calls.

mod data;
mod orders;
mod reloading;
mod relocating;
mod roll_outs;
mod troubles;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use api::zone_v1::{Dropping, RelocationOrder, SecretValue};
use serde_json::{Value, json};
use types::{Quantity, Span};

use super::*;
use crate::command::{CommandError, CommandResult};
use crate::copying::{Incoming, Outgoing};
use crate::launch::Environment;
use crate::orders::Orders;
use crate::runtime::{NotReady, RunningRevision, StartError};
use crate::server::LinkError;
use crate::store::Subfolder;
use crate::{Identity, Store};

#[derive(Default)]
struct Fake {
    running: RefCell<Option<RunningRevision>>,
    /// The programs that fail, and the requests that are denied.
    refused: RefCell<Vec<&'static str>>,
    /// The programs that never end.
    hanging: RefCell<Vec<&'static str>>,
    cpu: Cell<Option<Cpu>>,
    condition: RefCell<Option<Condition>>,
    lease: Cell<Option<Lease>>,
    folder: Cell<Option<types::FolderReport>>,
    copy: relocating::FakeCopy,
    log: RefCell<Vec<String>>,
}

impl Fake {
    fn note(&self, what: &str) -> io::Result<()> {
        self.log.borrow_mut().push(what.into());
        if self.refused.borrow().contains(&what) { Err(io::Error::other("no")) } else { Ok(()) }
    }
}

impl Runtime for Fake {
    async fn prepare(&self, _: &Launch) -> Result<(), NotReady> {
        match self.refused.borrow().clone() {
            refused if refused.contains(&"engine") => Err(NotReady::NoEngine(io::Error::other("no engine"))),
            refused if refused.contains(&"pull") => self.note("pull").map_err(NotReady::ImageUnknown),
            _ => Ok(()),
        }
    }

    async fn find(&self, _: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        Ok(self.running.borrow().clone())
    }

    async fn start(&self, _: &Launch, revision: &RunningRevision, cpu: Cpu) -> Result<(), StartError> {
        self.cpu.set(Some(cpu));
        self.running.replace(Some(revision.clone()));
        Ok(self.note("start")?)
    }

    async fn exit(&self, _: &NodeFolder) {
        pending().await
    }

    async fn kill(&self, _: &NodeFolder) -> io::Result<()> {
        self.running.take();
        self.note("kill")
    }

    async fn limit(&self, _: &Launch, cpu: Cpu) -> io::Result<()> {
        self.cpu.set(Some(cpu));
        Ok(())
    }

    async fn last_output(&self, _: &NodeFolder) -> String {
        "connecting with hunter2".into()
    }

    async fn stop(&self, _: &NodeFolder, _: Duration) -> io::Result<()> {
        self.running.take();
        self.note("stop")
    }

    async fn call(&self, _: &Launch, command: Vec<String>, _: Environment) -> CommandResult {
        let outcome = self.note(&command[0]);
        if self.hanging.borrow().contains(&command[0].as_str()) {
            pending::<()>().await;
        }
        outcome.map(|()| String::new()).map_err(|error| CommandError::Exited { last_line: error.to_string(), code: 1 })
    }
}

impl Link for Fake {
    fn set_condition(&self, _: &str, condition: Option<Condition>) {
        self.condition.replace(condition);
    }

    async fn ask(&self, _: &AssignedNode, request: NodeRequest) -> Result<(), LinkError> {
        if let NodeRequest::HasFolder { folder } = request {
            self.folder.set(Some(folder));
        }
        let name = match request {
            NodeRequest::Restarted { generations: it } => format!("restart={},reboot={}", it.restart, it.reboot),
            other => format!("{other:?}").split(' ').next().unwrap().to_lowercase(),
        };
        self.note(&name).map_err(|error| LinkError::Denied(error.to_string()))
    }

    async fn snapshot_key(&self, _: &types::Hostname, _: &types::SnapshotId) -> Result<DataKey, LinkError> {
        Err(LinkError::UnusableKey)
    }

    fn send_folder(&self, _: &NodeFolder, _: &RelocationOrder) -> io::Result<Box<dyn Outgoing>> {
        Ok(Box::new(self.copy.clone()))
    }

    fn receive_folder(&self, _: &NodeFolder, _: &RelocationOrder) -> io::Result<Box<dyn Incoming>> {
        self.note("listen").map(|()| Box::new(self.copy.clone()) as _)
    }

    fn arm_watchdog(&self, _: &AssignedNode, _: &NodeFolder) -> io::Result<()> {
        Ok(())
    }

    async fn permit_start(&self, _: &AssignedNode) -> io::Result<Option<crate::replication::StartPermit>> {
        Ok(None)
    }

    fn replication_gap(&self, _: &AssignedNode) -> Option<crate::replication::Gap> {
        None
    }

    fn firewall_gap(&self, _: &AssignedNode) -> Option<String> {
        None
    }

    fn lease(&self, _: &AssignedNode, _: &NodeFolder) -> Lease {
        self.lease.get().unwrap_or(Lease::Valid)
    }
}

fn new_store(root: &std::path::Path) -> Store {
    let store = Store::open(root).unwrap();
    store
        .save_identity(&Identity { hostname: "h".parse().unwrap(), secret: String::new(), is_enrolled: true })
        .unwrap();
    store
}

/// Decodes an assignment with these keys, and with the least of the other keys.
fn decode(mut assignment: Value, previous: &[AssignedNode]) -> Orders {
    let least =
        json!({"protocol": 2, "epoch": 1, "revision": 1, "digest": "", "report_every_ms": 1, "awaits_ready": false});
    for (key, value) in least.as_object().unwrap() {
        assignment.as_object_mut().unwrap().entry(key).or_insert(value.clone());
    }
    Orders::decode(serde_json::from_value(assignment).unwrap(), previous)
}

/// A node that is running and healthy.
struct Fixture {
    fake: Fake,
    node: AssignedNode,
    folder: NodeFolder,
    root: tempfile::TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let folder = new_store(root.path()).node("n");
        let none = json!({"restart": 0, "reboot": 0});
        let node = json!({"id": "n", "hostname": "h-1", "cluster": "db", "index": 0, "group": 0, "retired": false,
            "application": "a.b.c", "state": "active", "suspended": false, "may_wipe": false, "is_newcomer": false,
            "memory_gb": 16, "wanted": none, "current": none, "members": [], "has_own_address": false,
            "cpu": {"cores": 2}, "warm_up": "0s", "gpus": 0, "secrets": {}, "version": "1.0.0", "reported": {"version": "1.0.0"},
            "run": {"command": ["serve"], "settle": "0s", "health": {"command": ["check"]}, "hooks": {"join": ["join"]}}});
        let fixture = Self { fake: Fake::default(), node: serde_json::from_value(node).unwrap(), folder, root };
        assert_eq!([fixture.tick().await, fixture.tick().await], ["start", "check"]);
        std::fs::write(fixture.folder.subfolder(Subfolder::Data).join("rows"), "precious").unwrap();
        fixture
    }

    fn supervisor(&self) -> Supervisor<'_, Fake, Fake> {
        Supervisor::new(&self.fake, &self.fake, self.folder.clone())
    }

    /// Ticks a new supervisor, as after a restart of the agent, and returns the calls that it has made.
    async fn tick(&self) -> String {
        self.tick_with(&mut self.supervisor(), Trust::Current).await
    }

    async fn tick_with(&self, supervisor: &mut Supervisor<'_, Fake, Fake>, trust: Trust) -> String {
        supervisor.tick(&self.node.clone().into(), &trust).await;
        self.fake.log.take().join(" ")
    }

    fn condition(&self) -> Condition {
        self.fake.condition.take().unwrap()
    }

    fn order_wipe(&mut self) {
        self.node.state = State::Dirty;
        self.node.may_wipe = true;
    }

    fn run(&mut self, more: serde_json::Value) {
        let mut run = serde_json::to_value(&self.node.run).unwrap();
        run.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.node.run = serde_json::from_value(run).unwrap();
    }

    fn refuse(&self, what: &[&'static str]) {
        self.fake.refused.replace(what.into());
    }

    fn has_data(&self) -> bool {
        self.folder.subfolder(Subfolder::Data).join("rows").exists()
    }
}

#[tokio::test]
async fn the_old_release_serves_on_and_the_gate_is_not_asked_while_a_new_image_is_pulled() {
    let mut fixture = Fixture::new().await;
    fixture.run(json!({"image": "db:2"}));
    fixture.refuse(&["pull"]);
    assert_eq!(fixture.tick().await, "check pull");
    fixture.refuse(&[]);
    assert_eq!([fixture.tick().await, fixture.tick().await], ["check suspend stop start", "check runs"]);
}

#[tokio::test]
async fn the_image_of_a_reserved_node_is_pulled_and_nothing_is_started() {
    let mut fixture = Fixture::new().await;
    fixture.node.state = State::Reserved;
    fixture.fake.running.take();
    fixture.refuse(&["pull"]);
    assert_eq!(fixture.tick().await, "pull");
}

#[tokio::test]
async fn more_cpu_is_given_in_place() {
    let mut fixture = Fixture::new().await;
    fixture.node.cpu = Cpu { cores: Quantity::whole(4), cap: Some(Quantity::hundredths(920)) };
    assert_eq!((fixture.tick().await, fixture.fake.cpu.get()), ("check".into(), Some(fixture.node.cpu)));
}

#[tokio::test(start_paused = true)]
async fn a_restarted_node_gets_its_cap_and_ends_its_suspension_only_once_it_has_been_healthy_for_its_warm_up() {
    let mut fixture = Fixture::new().await;
    fixture.node.warm_up = Span::from_secs(30);
    fixture.node.cpu.cap = Some(Quantity::whole(4));
    fixture.node.wanted.restart = 1;
    fixture.node.suspended = true;
    let mut supervisor = fixture.supervisor();
    let mut tick_after = async |seconds| {
        tokio::time::advance(Duration::from_secs(seconds)).await;
        supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
        (fixture.fake.log.take().join(" "), fixture.fake.cpu.get().unwrap().cap.is_some())
    };
    assert_eq!(tick_after(0).await, ("check suspend stop start".into(), false));
    fixture.refuse(&["check"]);
    for _ in 0..3 {
        assert_eq!(tick_after(20).await, ("check".into(), false));
    }
    fixture.refuse(&[]);
    assert_eq!([tick_after(1).await, tick_after(29).await], [("check".into(), false), ("check".into(), false)]);
    assert_eq!(tick_after(2).await, ("check restart=1,reboot=0 resume".into(), true));
}

#[tokio::test]
async fn until_it_is_restarted_a_node_is_checked_and_stopped_by_the_hooks_and_secrets_that_it_has() {
    let mut fixture = Fixture::new().await;
    let set = |fixture: &mut Fixture, value: &str| {
        fixture.node.secrets.insert("pw".parse().unwrap(), SecretValue(value.into()))
    };
    set(&mut fixture, "hunter2");
    fixture.run(json!({"env": {"PW": "{{secret.pw}}"}, "health": {"command": ["{{secret.pw}}"]}, "hooks": {"before_stop": ["bye"]}}));
    assert_eq!(fixture.tick().await, "check suspend stop start");

    assert_eq!(fixture.tick().await, "hunter2");

    set(&mut fixture, "swordfish");
    fixture.refuse(&["hunter2", "suspendintrouble"]);
    assert_eq!(fixture.tick().await, "hunter2 suspendintrouble");
    assert!(fixture.condition().status_message.unwrap().ends_with("connecting with [secret]"));
    fixture.refuse(&["bye"]);
    assert_eq!([fixture.tick().await, fixture.tick().await], ["hunter2 suspend bye stop start", "swordfish"]);

    fixture.node.secrets.clear();
    assert_eq!(fixture.tick().await, "swordfish");
    fixture.fake.running.take();
    assert_eq!(fixture.tick().await, "start");
    assert_eq!(fixture.tick().await, "swordfish");
}

#[tokio::test]
async fn a_new_check_counts_only_once_it_has_passed() {
    let mut fixture = Fixture::new().await;
    fixture.run(json!({"health": {"command": ["chekc"]}}));
    fixture.refuse(&["chekc"]);
    assert_eq!(fixture.tick().await, "chekc check");
    let Condition { fault, status_message, .. } = fixture.condition();
    assert!(fault.is_none() && status_message.unwrap().contains("its old checks count"));

    fixture.refuse(&[]);
    assert_eq!(fixture.tick().await, "chekc");
    fixture.refuse(&["chekc"]);
    assert_eq!((fixture.tick().await, fixture.condition().fault.is_some()), ("chekc".into(), true));
}

#[tokio::test(start_paused = true)]
async fn a_release_that_dies_soon_after_it_is_healthy_keeps_its_suspension_and_counts_as_down() {
    let mut fixture = Fixture::new().await;
    fixture.run(json!({"command": ["serve", "2"], "settle": "10s"}));
    fixture.node.suspended = true;
    let mut supervisor = fixture.supervisor();
    let mut tick_after = async |seconds| {
        tokio::time::advance(Duration::from_secs(seconds)).await;
        supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
        let Condition { fault, caught_up, .. } = fixture.condition();
        format!("{}; up {}, caught up {caught_up}", fixture.fake.log.take().join(" "), fault.is_none())
    };
    tick_after(0).await;
    assert_eq!([tick_after(1).await, tick_after(9).await], ["check; up true, caught up false"; 2]);
    fixture.fake.running.take();
    assert_eq!(tick_after(1).await, "start; up false, caught up false");
    assert_eq!(tick_after(1).await, "check; up false, caught up false");
    assert_eq!(tick_after(10).await, "check resume; up true, caught up true");
}

#[tokio::test]
async fn no_two_nodes_are_given_one_gpu() {
    let fixture = Fixture::new().await;
    let other = Store::open(fixture.root.path()).unwrap().node("other");
    other.make(&[]).unwrap();
    assert_eq!([fixture.folder.claim_gpus(2).unwrap(), other.claim_gpus(2).unwrap()], [["0", "1"], ["2", "3"]]);
    assert_eq!(fixture.folder.claim_gpus(3).unwrap(), ["0", "1", "4"]);
    fixture.folder.wipe("h-1").unwrap();
    assert_eq!(other.claim_gpus(3).unwrap(), ["2", "3", "0"]);
}

#[tokio::test]
async fn more_memory_and_a_wanted_restart_take_one_new_start() {
    let mut fixture = Fixture::new().await;
    fixture.node.memory_gb = Quantity::whole(20);
    fixture.node.wanted.restart = 2;
    assert_eq!(fixture.tick().await, "check suspend stop start");
    fixture.node.suspended = true;
    assert_eq!(fixture.tick().await, "check restart=2,reboot=0 resume");
}

#[tokio::test]
async fn a_reboot_is_reported_and_its_suspension_ended_only_once_the_node_is_healthy() {
    let mut fixture = Fixture::new().await;
    fixture.node.wanted.reboot = 2;
    assert_eq!(fixture.tick().await, "check suspend stop start");
    fixture.node.suspended = true;
    fixture.refuse(&["check"]);
    assert_eq!(fixture.tick().await, "check");
    fixture.refuse(&[]);
    assert_eq!(fixture.tick().await, "check restart=0,reboot=2 resume");
}

#[tokio::test]
async fn nothing_is_restarted_or_reported_while_the_gate_denies_and_an_operator_can_cancel() {
    let mut fixture = Fixture::new().await;
    fixture.node.wanted.restart = 1;
    fixture.refuse(&["suspend"]);
    assert_eq!(fixture.tick().await, "check suspend");
    fixture.node.current.restart = 1;
    assert_eq!(fixture.tick().await, "check");
}

#[tokio::test]
async fn a_node_that_has_left_runs_on_until_it_must_stop_and_keeps_its_data_but_not_its_gpus() {
    let mut fixture = Fixture::new().await;
    fixture.folder.claim_gpus(1).unwrap();
    fixture.node.state = State::Parked;
    assert_eq!(fixture.tick().await, "");
    fixture.node.state = State::Failed;
    fixture.node.must_stop = true;
    assert_eq!((fixture.tick().await, fixture.has_data()), ("stop".into(), true));
    assert_eq!(fixture.folder.gpus().unwrap(), [0; 0]);
}

#[tokio::test]
async fn a_dirty_node_is_wiped_only_when_the_zone_has_just_said_that_it_may_be_and_its_logs_are_kept() {
    let mut fixture = Fixture::new().await;
    fixture.node.state = State::Dirty;
    fixture.node.must_stop = true;
    assert_eq!(fixture.tick().await, "stop");
    fixture.node.may_wipe = true;
    assert_eq!(
        (fixture.tick_with(&mut fixture.supervisor(), Trust::Stored).await, fixture.has_data()),
        (String::new(), true)
    );
    assert_eq!((fixture.tick().await, fixture.has_data()), ("wiped".into(), false));
    assert_eq!(std::fs::read_dir(fixture.root.path().join("archive")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_node_whose_lease_runs_out_is_stopped_until_the_zone_is_heard_again() {
    let fixture = Fixture::new().await;
    let enforce = async |lease| {
        fixture.fake.lease.set(Some(lease));
        fixture.supervisor().enforce_lease(&fixture.node).await;
        fixture.tick().await
    };
    assert_eq!(enforce(Lease::Unconfirmed).await, "check");
    assert_eq!(enforce(Lease::Expired).await, "stop");
    assert_eq!(enforce(Lease::Unconfirmed).await, "");
    fixture.fake.lease.take();
    assert_eq!(fixture.tick().await, "start");
}

#[tokio::test]
async fn a_newcomer_starts_only_once_it_has_joined_and_joins_only_once() {
    let mut fixture = Fixture::new().await;
    fixture.folder.wipe("h-1").unwrap();
    fixture.node.is_newcomer = true;
    fixture.fake.running.take();
    fixture.refuse(&["join"]);
    assert_eq!(fixture.tick().await, "join");
    fixture.refuse(&[]);
    assert_eq!(fixture.tick().await, "join start");
    fixture.fake.running.take();
    assert_eq!(fixture.tick().await, "start");
}

#[tokio::test]
async fn a_node_that_has_dropped_its_data_starts_only_when_all_have() {
    let mut fixture = Fixture::new().await;
    let stages = [(Dropping::Asked, "stop dropping"), (Dropping::Dropped, ""), (Dropping::Readied, "start")];
    for (stage, expected) in stages.into_iter().chain([(Dropping::Readied, "check dropping")]) {
        fixture.node.dropping = Some(stage);
        assert_eq!((fixture.tick().await.as_str(), fixture.has_data()), (expected, false));
    }
}

#[tokio::test]
async fn nothing_starts_on_a_disk_that_has_gone() {
    let fixture = Fixture::new().await;
    fixture.fake.running.take();
    std::fs::remove_dir_all(fixture.root.path()).unwrap();
    assert_eq!((fixture.tick().await, fixture.root.path().exists()), (String::new(), false));
}

#[tokio::test]
async fn a_snapshot_that_is_only_to_fill_an_empty_disk_is_refused_by_a_node_that_has_data() {
    let mut fixture = Fixture::new().await;
    let order = json!({
        "id": "1c5f1652-9b44-44cf-9e85-02861042b67f", "is_restore": true, "fills_only": true,
        "at": types::Timestamp::default(), "store": "file:///nowhere",
    });
    fixture.node.snapshot = Some(serde_json::from_value(order).unwrap());
    let mut supervisor = fixture.supervisor();
    for _ in 0..2 {
        supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
    }
    assert_eq!((fixture.fake.log.take().join(" "), fixture.has_data()), ("notrestored".into(), true));
}

#[tokio::test]
async fn a_node_whose_host_gets_a_new_root_disk_hands_over_and_stops_before_the_zone_is_told() {
    let mut fixture = Fixture::new().await;
    fixture.run(json!({"hooks": {"before_stop": ["hand-over"]}}));
    fixture.tick().await;
    fixture.node.is_held = true;
    fixture.node.suspended = true;
    assert_eq!([fixture.tick().await, fixture.tick().await], ["hand-over stop stopped", "stopped"]);
}
