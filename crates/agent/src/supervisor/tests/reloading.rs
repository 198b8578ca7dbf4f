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
    assert_eq!((fixture.tick().await, fixture.file()), ("check tryfiles reload check check".into(), "second".into()));
    assert_eq!(fixture.condition().release, fixture.node.release);
    assert_eq!(fixture.tick().await, "check");
}

#[tokio::test]
async fn files_that_fail_are_not_reported_as_the_release_and_the_earlier_ones_are_loaded_again() {
    for failing in ["reload", "check"] {
        let mut fixture = Fixture::reloading().await;
        fixture.deploy_file("broken");
        fixture.run(json!({"settle": "1m"}));
        let mut supervisor = fixture.supervisor();
        for refused in [&["reload"], &[failing]] {
            fixture.refuse(refused);
            fixture.tick_with(&mut supervisor, Trust::Current).await;
        }
        drop(supervisor);
        fixture.run(json!({"settle": "0s"}));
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
    assert_eq!(
        (fixture.tick().await, fixture.file()),
        ("check tryfiles suspendintrouble stop start".into(), "mended".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_service_that_ends_with_new_files_goes_back_to_the_earlier_ones_and_is_not_blamed() {
    let mut fixture = Fixture::reloading().await;
    fixture.deploy_file("fatal!");
    fixture.run(json!({"settle": "1s"}));
    let mut supervisor = fixture.supervisor();
    assert_eq!(fixture.tick_with(&mut supervisor, Trust::Current).await, "check tryfiles reload check");
    fixture.fake.running.take();
    assert_eq!(fixture.tick_with(&mut supervisor, Trust::Current).await, "start");
    assert_eq!((fixture.condition().blame, fixture.file()), (Blame::Release, "first".into()));
    assert_eq!(fixture.tick_with(&mut supervisor, Trust::Current).await, "check");
    tokio::time::advance(Duration::from_mins(11)).await;
    assert!(fixture.tick_with(&mut supervisor, Trust::Current).await.contains("reload"));
}

#[tokio::test]
async fn a_password_that_a_reload_has_replaced_is_still_masked() {
    let mut fixture = Fixture::reloading().await;
    for value in ["hunter2", "swordfish"] {
        fixture.node.secrets.insert("pw".parse().unwrap(), SecretValue(value.into()));
        fixture.deploy_file("{{secret.pw}}");
        fixture.tick().await;
    }
    fixture.refuse(&["check"]);
    fixture.tick().await;
    assert!(fixture.condition().status_message.unwrap().ends_with("connecting with [secret]"));
}

#[tokio::test]
async fn braces_that_name_no_need_of_the_table_stay_text() {
    let mut fixture = Fixture::reloading().await;
    let text = "${{ needs.build.host }} {{needs.build.secret.key}}";
    fixture.deploy_file(text);
    fixture.tick().await;
    assert_eq!(fixture.file(), text);
}

#[tokio::test]
async fn init_is_run_until_it_succeeds_and_never_again_though_the_zone_has_not_heard() {
    let mut fixture = Fixture::new().await;
    fixture.run(json!({"hooks": {"init": ["init"]}}));
    fixture.node.init = Some(Init::Run);
    assert_eq!(fixture.tick().await, "check initialised", "a node that has served runs no init");

    std::fs::remove_file(fixture.folder.file("healthy-release")).unwrap();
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
    fixture.folder.begin_hosts("127.0.0.1 localhost\n\0\0\0").unwrap();
    let inode = path.metadata().unwrap().ino();
    for names in [json!({"db.x": ["10.0.0.100", "10.0.0.200"]}), json!({"db.x": ["10.0.0.3"]})] {
        fixture.folder.write_names(&serde_json::from_value(names).unwrap()).unwrap();
    }
    assert_eq!(std::fs::read_to_string(&path).unwrap().trim(), "127.0.0.1 localhost\n10.0.0.3 db.x # noderepo");
    assert_eq!(path.metadata().unwrap().ino(), inode);
}
