//! Files that change while a service runs, and the hook of a new cluster.

use api::zone_v1::Init;
use types::ReleaseId;

use super::*;

impl Fixture {
    /// A node that runs with the text "first" in a file that is reloaded.
    async fn reloading() -> Self {
        let mut fixture = Self::new().await;
        fixture.deploy_file("first");
        assert_eq!([fixture.tick().await, fixture.tick().await], ["check suspend stop start", "check"]);
        fixture
    }

    fn deploy_file(&mut self, text: &str) {
        self.run(json!({"files": {"rules": {"text": text, "reload": true}}, "hooks": {"reload": ["reload"]}}));
        self.node.release = Some(ReleaseId(text.len() as u64));
    }

    fn file(&self) -> String {
        std::fs::read_to_string(self.folder.subfolder(Subfolder::Config).join("rules")).unwrap()
    }
}

#[tokio::test]
async fn a_file_is_reloaded_once_and_only_when_the_zone_allows_it() {
    let mut fixture = Fixture::reloading().await;
    fixture.deploy_file("second");
    fixture.node.reload_wait = Some("h-2 tries them first".into());
    assert_eq!(
        (fixture.tick().await, fixture.file(), fixture.condition().release),
        ("check".into(), "first".into(), None)
    );
    fixture.fake.running.take();
    assert_eq!((fixture.tick().await, fixture.file()), ("start".into(), "first".into()));

    fixture.node.reload_wait = None;
    assert_eq!((fixture.tick().await, fixture.file()), ("check reload check check".into(), "second".into()));
    assert_eq!(fixture.condition().release, fixture.node.release);
    assert_eq!(fixture.tick().await, "check");
}

#[tokio::test]
async fn files_that_fail_are_not_reported_as_the_release_and_the_earlier_ones_are_loaded_again() {
    for failing in ["reload", "check"] {
        let mut fixture = Fixture::reloading().await;
        fixture.deploy_file("broken");
        fixture.refuse(&[failing]);
        fixture.tick().await;
        let Condition { release, fault, blame, .. } = fixture.condition();
        assert_eq!((release, fault.map(|_| blame)), (None, (failing == "check").then_some(Blame::Release)));

        fixture.deploy_file("first");
        fixture.refuse(&[]);
        assert_eq!((fixture.tick().await, fixture.file()), ("reload check check".into(), "first".into()));
    }
}

#[tokio::test]
async fn a_service_that_has_not_come_up_is_restarted_with_new_files_and_gets_no_signal() {
    let mut fixture = Fixture::reloading().await;
    fixture.fake.running.take();
    fixture.tick().await;
    fixture.refuse(&["check"]);
    fixture.deploy_file("mended");
    assert_eq!((fixture.tick().await, fixture.file()), ("check suspendintrouble stop start".into(), "mended".into()));
}

#[tokio::test]
async fn init_is_run_until_it_succeeds_and_never_again_though_the_zone_has_not_heard() {
    let mut fixture = Fixture::new().await;
    fixture.run(json!({"hooks": {"init": ["init"]}}));
    fixture.node.init = Some(Init::Wait);
    assert_eq!((fixture.tick().await, fixture.condition().caught_up), ("check".into(), false));
    fixture.node.init = Some(Init::Run);
    fixture.refuse(&["init"]);
    assert_eq!(fixture.tick().await, "check init");
    fixture.refuse(&["initialised"]);
    assert_eq!([fixture.tick().await, fixture.tick().await], ["check init initialised", "check initialised"]);
    fixture.node.init = None;
    assert_eq!((fixture.tick().await, fixture.condition().caught_up), ("check".into(), true));
}

#[tokio::test]
async fn a_hosts_file_keeps_its_inode_and_the_lines_of_others() {
    use std::os::unix::fs::MetadataExt;
    let fixture = Fixture::new().await;
    let path = fixture.folder.hosts_file();
    fixture.folder.begin_hosts("127.0.0.1 localhost").unwrap();
    let inode = path.metadata().unwrap().ino();
    for names in [json!({"db.x": ["10.0.0.100", "10.0.0.200"]}), json!({"db.x": ["10.0.0.3"]})] {
        fixture.folder.write_names(&serde_json::from_value(names).unwrap()).unwrap();
    }
    assert_eq!(std::fs::read_to_string(&path).unwrap().trim(), "127.0.0.1 localhost\n10.0.0.3 db.x # noderepo");
    assert_eq!(path.metadata().unwrap().ino(), inode);
}
