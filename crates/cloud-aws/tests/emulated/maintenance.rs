//! Names, disks, images and events.

use types::provider::{Call, MaintenanceEvent, Order, Reply};
use types::{CloudErrorKind, Quantity};

use crate::region::Region;
use crate::suite::the;

fn change(action: &str, status: &str) -> String {
    let info = format!("<Id>/change/C1</Id><Status>{status}</Status><SubmittedAt>2026-01-01T00:00:00Z</SubmittedAt>");
    format!("<{action}Response><ChangeInfo>{info}</ChangeInfo></{action}Response>")
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_host_and_its_nodes_have_names_until_it_is_gone_even_if_someone_else_terminates_it() {
    let region = Region::new().await;
    let machine = region.trial.buy(region.order("a")).await;
    let delivery = region.trial.delivery(&machine).await;
    let names =
        [("a-1", delivery.node_addresses[0]), ("a-2", delivery.node_addresses[1]), ("a", delivery.addresses[0])];
    assert_eq!(region.records().await, names.map(|(name, address)| format!("{name}.trial.internal. {address}")));

    let id = machine.id.clone().unwrap();
    region.ec2().terminate_instances().instance_ids(id.as_str()).send().await.unwrap();
    region.trial.finish(Call::Destroy(machine)).await;
    assert_eq!(region.records().await, [""; 0]);
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_name_that_another_machine_has_taken_over_stays() {
    let region = Region::new().await;
    let old = region.trial.buy(region.order("a")).await;
    region.trial.delivery(&old).await;
    let new =
        region.trial.buy(Order { hostname: the("a.trial.internal"), node_addresses: 0, ..region.order("b") }).await;
    let address = region.trial.delivery(&new).await.addresses[0];
    // Moto compares too little of a record, so Route 53's two refusals are scripted: of the batch, and of the host's
    // own.
    let refusal =
        "<InvalidChangeBatch><Messages><Message>the values do not match</Message></Messages></InvalidChangeBatch>";
    (0..2).for_each(|_| region.relay.push("ChangeResourceRecordSets", 400, refusal.into()));
    region.trial.finish(Call::Destroy(old)).await;
    assert_eq!(region.records().await, [format!("a.trial.internal. {address}")]);
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_host_is_not_delivered_until_its_names_have_spread_and_throttling_does_not_start_that_again() {
    let region = Region::new().await;
    let provision = Call::Provision(region.trial.buy(Order { node_addresses: 0, ..region.order("a") }).await);
    region.relay.push("ChangeResourceRecordSets", 200, change("ChangeResourceRecordSets", "PENDING"));
    let throttled = "<ErrorResponse><Error><Code>Throttling</Code><Message>slower</Message></Error></ErrorResponse>";
    (0..3).for_each(|_| region.relay.push("GetChange", 400, throttled.into()));
    ["PENDING", "INSYNC"]
        .into_iter()
        .for_each(|status| region.relay.push("GetChange", 200, change("GetChange", status)));
    for kind in [CloudErrorKind::NotReady, CloudErrorKind::Throttled, CloudErrorKind::NotReady] {
        assert_eq!(region.ask_once(provision.clone()).await.unwrap_err().kind, kind);
    }
    assert!(matches!(region.ask_once(provision).await, Ok(Reply::Delivered(_))));
    assert_eq!(region.relay.requests("ChangeResourceRecordSets").len(), 1);
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn the_data_volume_grows_in_place_and_never_shrinks() {
    let region = Region::new().await;
    let machine = region.trial.buy(region.order("a")).await;
    for disk_gb in [Quantity::near(49.5), Quantity::whole(30)] {
        region.trial.finish(Call::GrowDisk { machine: machine.clone(), disk_gb }).await;
    }
    assert_eq!(Vec::from_iter(region.relay.requests("ModifyVolume").iter().map(|it| it["Size"].clone())), ["50"]);
    assert_eq!(region.relay.requests("ModifyVolume")[0]["Iops"], "16000");
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_root_volume_is_replaced_once_for_a_request_from_the_image_of_its_version() {
    let region = Region::new().await;
    let image = region.add_image("31.2.0").await;
    let machine = region.trial.buy(region.order("a")).await;
    let replace = |request| Call::ReplaceRootDisk {
        machine: machine.clone(),
        request: the(request),
        os_version: Some(the("31.2")),
    };
    region.relay.leave_next_tasks(&["failed", "in-progress"]);
    for _ in 0..4 {
        assert_eq!(region.ask_once(replace("first")).await.unwrap_err().kind, CloudErrorKind::NotReady);
    }
    region.relay.finish_tasks();
    assert_eq!(region.ask_once(replace("first")).await, Ok(Reply::Done));
    let tasks = region.relay.requests("CreateReplaceRootVolumeTask");
    let shown = tasks.iter().map(|it| [&it["ClientToken"], &it["ImageId"], &it["DeleteReplacedRootVolume"]]);
    assert_eq!(Vec::from_iter(shown), [["first-0", &image, "true"], ["first-1", &image, "true"]]);

    region.relay.leave_next_tasks(&["failed"; 3]);
    let error = region.trial.ask(replace("second")).await.unwrap_err();
    assert!(error.kind == CloudErrorKind::Fatal && error.message.contains("has failed 3 times"));

    region.relay.refuse("CreateReplaceRootVolumeTask", 1, 400, "InvalidParameterValue");
    assert_eq!(region.ask_once(replace("third")).await.unwrap_err().kind, CloudErrorKind::Fatal);
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn tagged_images_are_the_os_versions() {
    let region = Region::new().await;
    let older = region.add_image("32.1.0").await;
    region.add_image("32.10.0").await;
    let versions = region.ask_once(Call::OsVersions { account: None, major: 32, wanted: the("32.1") }).await;
    assert_eq!(versions, Ok(Reply::OsVersions(vec![the("32.1"), the("32.10")])));

    region.trial.buy(Order { os_version: Some(the("32.1")), ..region.order("a") }).await;
    assert_eq!(region.relay.requests("RunInstances")[0]["ImageId"], older);
    let absent = Order { os_version: Some(the("32.5")), ..region.order("b") };
    assert!(
        region.ask_once(Call::Order(absent.into())).await.unwrap_err().message.contains("noderepo:os-version = 32.5.0")
    );
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn planned_events_and_spot_notices_are_told_from_every_page_and_past_ones_are_not() {
    let region = Region::new().await;
    let status = |id: &str, text: &str| {
        let event = format!("<item><code>instance-stop</code><description>{text}</description></item>");
        format!("<item><instanceId>{id}</instanceId><eventsSet>{event}</eventsSet></item>")
    };
    let past = status("i-1", "[Completed] worn") + &status("i-2", "[Canceled] worn");
    let planned = status("i-3", "worn");
    region.relay.reply(
        "DescribeInstanceStatus",
        &format!("<instanceStatusSet>{past}</instanceStatusSet><nextToken>2</nextToken>"),
    );
    region.relay.reply("DescribeInstanceStatus", &format!("<instanceStatusSet>{planned}</instanceStatusSet>"));
    let notice =
        "<item><instanceId>i-4</instanceId><status><code>instance-terminated-no-capacity</code></status></item>";
    region
        .relay
        .reply("DescribeSpotInstanceRequests", &format!("<spotInstanceRequestSet>{notice}</spotInstanceRequestSet>"));

    let expected =
        [("i-3", "instance-stop: worn"), ("i-4", "its spot request has the status instance-terminated-no-capacity")];
    let expected = expected.map(|(id, text)| MaintenanceEvent { machine: the(id), description: text.into() });
    assert_eq!(region.ask_once(Call::Events { accounts: Vec::new() }).await, Ok(Reply::Events(expected.into())));
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_flavor_is_succeeded_by_the_newest_of_its_line() {
    let flavors = ["m5a.large", "m7a.large", "m6a.large-spot"].map(the).into();
    let newer = Region::new().await.ask_once(Call::NewerFlavors { flavors }).await;
    assert_eq!(newer, Ok(Reply::NewerFlavors([(the("m5a.large"), the("m7a.large"))].into())));
}
