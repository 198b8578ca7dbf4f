//! Which release a node gets, and on what grounds its agent asks for it.

use super::*;

impl Fixture {
    fn deploy(&mut self, release: &str) {
        self.run(json!({"command": ["serve", release]}));
        self.node.release = Some(types::ReleaseId(release.len() as u64));
    }

    fn started_command(&self) -> Value {
        json!(self.folder.running().unwrap().unwrap().run.command)
    }
}

#[tokio::test]
async fn a_node_that_crashes_keeps_its_release_until_the_gate_admits_it_to_the_new_one() {
    let mut fixture = Fixture::new().await;
    fixture.deploy("new");
    fixture.refuse(&["suspend", "suspendintrouble"]);
    fixture.fake.running.take();
    assert_eq!((fixture.tick().await, fixture.started_command()), ("suspendintrouble start".into(), json!(["serve"])));
    assert_eq!(fixture.tick().await, "check suspend");
    let Condition { release, status_message, .. } = fixture.condition();
    assert_eq!((release, status_message.unwrap()), (None, "it is to be restarted, but no".into()));

    fixture.refuse(&[]);
    fixture.fake.running.take();
    assert_eq!(
        (fixture.tick().await, fixture.started_command()),
        ("suspendintrouble start".into(), json!(["serve", "new"]))
    );
    fixture.tick().await;
    assert_eq!(fixture.condition().release, fixture.node.release);
}

#[tokio::test]
async fn a_release_that_has_never_been_healthy_is_given_up_without_asking() {
    let mut fixture = Fixture::new().await;
    fixture.deploy("bad");
    assert_eq!(fixture.tick().await, "check suspend stop start");
    fixture.fake.running.take();
    fixture.deploy("mended");
    assert_eq!((fixture.tick().await, fixture.started_command()), ("start".into(), json!(["serve", "mended"])));
}

#[tokio::test]
async fn only_a_change_that_comes_while_the_node_is_in_trouble_is_asked_for_as_a_fix() {
    let mut fixture = Fixture::new().await;
    let fake = Fake { running: fixture.fake.running.clone(), ..Fake::default() };
    let mut supervisor = Supervisor::new(&fake, &fake, fixture.folder.clone());
    let mut tick = async |node: &AssignedNode, refused: &[&'static str]| {
        fake.refused.replace([refused, &["suspend", "suspendintrouble", "suspendforfix"]].concat());
        supervisor.tick(&node.clone().into(), &Trust::Current).await;
        fake.log.take().join(" ")
    };
    fixture.deploy("earlier");
    assert_eq!(
        [tick(&fixture.node, &[]).await, tick(&fixture.node, &["check"]).await],
        ["check suspend", "check suspendintrouble"]
    );
    fixture.deploy("later");
    assert_eq!(tick(&fixture.node, &["check"]).await, "check suspendforfix");
    assert_eq!(tick(&fixture.node, &[]).await, "check suspend");
}

#[tokio::test]
async fn a_node_that_is_only_settling_asks_for_no_repair() {
    let mut fixture = Fixture::new().await;
    let fake = Fake::default();
    fake.refused.replace(vec!["suspend"]);
    let mut supervisor = Supervisor::new(&fake, &fake, fixture.folder.clone());
    fixture.node.release = Some(types::ReleaseId(1));
    fixture.run(json!({"settle": "1h"}));
    for _ in 0..2 {
        supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
    }
    fixture.deploy("new");
    supervisor.tick(&fixture.node.clone().into(), &Trust::Current).await;
    assert_eq!(fake.log.take().join(" "), "start check check suspend");
}

#[tokio::test]
async fn a_new_size_or_limit_on_processes_waits_for_the_gate_through_a_crash_too() {
    let changes: [fn(&mut Fixture); 2] =
        [|it| it.node.memory_gb = Quantity::whole(1), |it| it.run(json!({"process_limit": 1}))];
    for change in changes {
        let mut fixture = Fixture::new().await;
        let before = fixture.fake.running.borrow().clone().unwrap().release;
        change(&mut fixture);
        fixture.refuse(&["suspend", "suspendintrouble"]);
        assert_eq!(fixture.tick().await, "check suspend");
        fixture.fake.running.take();
        fixture.tick().await;
        assert_eq!(fixture.fake.running.take().unwrap().release, before);
    }
}

#[tokio::test]
async fn a_damaged_record_of_the_last_release_is_no_way_past_the_gate() {
    let mut fixture = Fixture::new().await;
    fixture.deploy("new");
    fixture.fake.running.take();
    std::fs::write(fixture.folder.file("run.json"), "").unwrap();
    fixture.refuse(&["suspendintrouble"]);
    assert_eq!((fixture.tick().await, fixture.condition().blame), ("suspendintrouble".into(), Blame::Agent));
    fixture.refuse(&[]);
    assert_eq!(fixture.tick().await, "suspendintrouble start");
}
