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
    fixture.refuse(&["suspend"]);
    fixture.fake.running.take();
    assert_eq!((fixture.tick().await, fixture.started_command()), ("suspend start".into(), json!(["serve"])));
    assert_eq!(fixture.tick().await, "check suspend");
    let Condition { release, status_message, .. } = fixture.condition();
    assert_eq!((release, status_message.unwrap()), (None, "it is to be restarted, but no".into()));

    fixture.refuse(&[]);
    fixture.fake.running.take();
    assert_eq!((fixture.tick().await, fixture.started_command()), ("suspend start".into(), json!(["serve", "new"])));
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
        fake.refused.replace([refused, &["suspend", "suspendforfix"]].concat());
        supervisor.tick(&node.clone().into(), &Trust::Current).await;
        fake.log.take().join(" ")
    };
    fixture.deploy("earlier");
    assert_eq!([tick(&fixture.node, &[]).await, tick(&fixture.node, &["check"]).await], ["check suspend"; 2]);
    fixture.deploy("later");
    assert_eq!(tick(&fixture.node, &["check"]).await, "check suspendforfix");
    assert_eq!(tick(&fixture.node, &[]).await, "check suspend");
}
