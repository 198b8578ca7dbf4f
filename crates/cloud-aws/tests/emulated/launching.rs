//! Orders, and what EC2 can answer to them.

use base64::Engine;
use types::CloudErrorKind;
use types::provider::{Call, Handle, Order, Reply};

use crate::region::{DOMAINS, OTHER_ACCOUNT, Region};
use crate::suite::the;

const NOTHING: &str = "<reservationSet/>";

fn showing(id: &str) -> String {
    format!(
        "<reservationSet><item><instancesSet><item><instanceId>{id}</instanceId></item></instancesSet></item></reservationSet>"
    )
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn an_instance_is_launched_with_its_token_its_tags_and_an_encrypted_volume() {
    let region = Region::new().await;
    let order = Order { enrolment_token: Some("a.trial.internal:secret".into()), ..region.order("a") };
    region.trial.buy(order.clone()).await;
    let request = &region.relay.requests("RunInstances")[0];
    let expected = [
        ("InstanceType", "m6a.large"),
        ("LaunchTemplate.LaunchTemplateName", &region.setup.place.launch_template),
        ("NetworkInterface.1.SubnetId", &region.setup.place.subnets[&the::<types::FailureDomain>(DOMAINS[0])][0]),
        ("NetworkInterface.1.SecondaryPrivateIpAddressCount", "2"),
        ("BlockDeviceMapping.1.Ebs.Encrypted", "true"),
        ("BlockDeviceMapping.1.Ebs.VolumeSize", "20"),
        ("BlockDeviceMapping.1.Ebs.Iops", "10000"),
        ("BlockDeviceMapping.1.Ebs.Throughput", "1000"),
        ("MetadataOptions.HttpPutResponseHopLimit", "1"),
        ("TagSpecification.2.ResourceType", "volume"),
    ];
    assert_eq!(expected.map(|(key, _)| (key, request[key].as_str())), expected);

    // The script is valid, and what the zone file gives it stays text.
    let script = String::from_utf8(base64::prelude::BASE64_STANDARD.decode(&request["UserData"]).unwrap()).unwrap();
    let shell = |arguments: &[&str]| std::process::Command::new("sh").args(arguments).output().unwrap();
    assert!(shell(&["-nc", &script]).status.success());
    let values = script.split_once("\n# ").unwrap().0;
    let shown = shell(&["-c", &format!("{values}\neval \"set -- $arguments\"; echo \"$token|$5\"")]).stdout;
    assert_eq!(String::from_utf8(shown).unwrap(), "a.trial.internal:secret|--reboot-command=it's $(late)\n");

    // The agent is told its region, and whom to trust.
    let folder = tempfile::tempdir().unwrap();
    let writing = script.get(script.find("(umask").unwrap()..script.find("printf 'exec").unwrap()).unwrap();
    let place = folder.path().to_str().unwrap();
    assert!(shell(&["-c", &format!("{values}\n{}", writing.replace("/etc/noderepo", place))]).status.success());
    let written = ["environment", "authority.pem"].map(|it| std::fs::read_to_string(folder.path().join(it)).unwrap());
    let environment = format!("AWS_REGION=us-east-1\nNODEREPO_CA_FILE={place}/authority.pem\n");
    assert_eq!(written, [&environment, "first line\nsecond line\n"]);
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn each_subnet_has_its_own_client_token_and_a_repeated_order_goes_on_where_it_was() {
    let region = Region::new().await;
    let order = Call::Order(region.order("a").into());
    region.relay.refuse("RunInstances", 1, 400, "InsufficientFreeAddressesInSubnet");
    region.relay.refuse("RunInstances", 3, 500, "InternalError");
    assert_eq!(region.ask_once(order.clone()).await.unwrap_err().kind, CloudErrorKind::Other);
    region.ask_once(order).await.unwrap();
    let requests = region.relay.requests("RunInstances");
    assert_ne!(requests[0]["ClientToken"], requests[1]["ClientToken"]);
    assert!(requests.len() == 5 && requests[4] == requests[1] && requests[1]["ClientToken"].len() <= 64);
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn an_instance_store_is_measured_as_its_agent_will_measure_it() {
    let region = Region::new().await;
    let item = "<instanceType>i4i.xlarge</instanceType><vCpuInfo/><networkInfo/>\
        <memoryInfo><sizeInMiB>32768</sizeInMiB></memoryInfo>\
        <processorInfo><supportedArchitectures><item>x86_64</item></supportedArchitectures></processorInfo>\
        <instanceStorageInfo><totalSizeInGB>937</totalSizeInGB></instanceStorageInfo>";
    region.relay.reply("DescribeInstanceTypes", &format!("<instanceTypeSet><item>{item}</item></instanceTypeSet>"));
    let types = cloud_aws::instance_types(&region.config).await.unwrap();
    assert_eq!(types["i4i.xlarge"].own_disk_gb, Some(types::Quantity::whole(872)));
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_spot_flavor_is_bought_on_that_market_and_a_type_with_disks_gets_no_volume() {
    let region = Region::new().await;
    region.trial.buy(Order { flavor: the("m6a.large-spot"), ..region.order("a") }).await;
    region.trial.buy(Order { flavor: the("i4i.large"), ..region.order("b") }).await;
    let [spot, local] = &region.relay.requests("RunInstances")[..] else { panic!() };
    assert_eq!([&spot["InstanceType"], &spot["InstanceMarketOptions.MarketType"]], ["m6a.large", "spot"]);
    assert!(!local.keys().any(|key| key.starts_with("BlockDeviceMapping") || key.starts_with("InstanceMarket")));
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn an_order_whose_reply_is_lost_is_sent_again_exactly_as_it_was() {
    let region = Region::new().await;
    let order = Call::Order(region.trial.order_of("a").into());
    region.relay.refuse("RunInstances", 3, 500, "InternalError");
    assert_eq!(region.ask_once(order.clone()).await.unwrap_err().kind, CloudErrorKind::Other);
    region.ask_once(order).await.unwrap();
    let requests = region.relay.requests("RunInstances");
    assert!(requests.len() == 4 && requests.iter().all(|request| *request == requests[0]));
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn an_order_that_differs_from_its_first_try_finds_that_instance_by_its_client_token() {
    let region = Region::new().await;
    let order = Call::Order(region.order("a").into());
    region.relay.refuse("RunInstances", 2, 400, "IdempotentParameterMismatch");
    [NOTHING, NOTHING, NOTHING, &showing("i-0a")].iter().for_each(|it| region.relay.reply("DescribeInstances", it));
    assert_eq!(region.ask_once(order.clone()).await.unwrap_err().kind, CloudErrorKind::NotReady);
    assert_eq!(region.ask_once(order).await, Ok(Reply::Ordered(the("i-0a"))));
    assert_eq!(region.relay.requests("DescribeInstances")[3]["Filter.1.Name"], "client-token");
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn an_empty_page_does_not_end_a_search() {
    let region = Region::new().await;
    region.relay.reply("DescribeInstances", "<reservationSet/><nextToken>more</nextToken>");
    region.relay.reply("DescribeInstances", &showing("i-0b"));
    assert_eq!(region.ask_once(Call::Order(region.order("a").into())).await, Ok(Reply::Ordered(the("i-0b"))));
    assert_eq!(region.relay.requests("DescribeInstances")[1]["NextToken"], "more");
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_new_instance_that_does_not_show_yet_is_neither_written_off_nor_taken_for_destroyed() {
    let region = Region::new().await;
    let machine = region.trial.buy(region.order("a")).await;
    for call in [Call::Provision(machine.clone()), Call::Destroy(machine)] {
        region.relay.reply("DescribeInstances", NOTHING);
        assert_eq!(region.ask_once(call).await.unwrap_err().kind, CloudErrorKind::NotReady);
    }
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn each_refusal_means_what_it_should() {
    let region = Region::new().await;
    // The SDK tries thrice where the fault is the server's.
    let refusals = [
        (3, 500, "InsufficientInstanceCapacity", CloudErrorKind::SoldOut),
        (1, 400, "VcpuLimitExceeded", CloudErrorKind::SoldOut),
        (1, 400, "Unsupported", CloudErrorKind::SoldOut),
        (3, 503, "RequestLimitExceeded", CloudErrorKind::Throttled),
        (2, 400, "InsufficientFreeAddressesInSubnet", CloudErrorKind::OutOfAddresses),
        (1, 400, "InvalidLaunchTemplateName.NotFoundException", CloudErrorKind::Fatal),
        (1, 403, "UnauthorizedOperation", CloudErrorKind::Other),
    ];
    for (times, status, code, kind) in refusals {
        region.relay.refuse("RunInstances", times, status, code);
        let error = region.ask_once(Call::Order(region.order("a").into())).await.unwrap_err();
        assert_eq!((error.kind, error.message), (kind, format!("ec2:RunInstances gave {code}: scripted")));
    }
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_moment_of_throttling_and_one_full_subnet_are_overcome() {
    let region = Region::new().await;
    region.relay.refuse("DescribeInstances", 2, 503, "RequestLimitExceeded");
    region.relay.refuse("RunInstances", 1, 400, "InsufficientFreeAddressesInSubnet");
    region.ask_once(Call::Order(region.order("a").into())).await.unwrap();
    let tried = region.relay.requests("RunInstances").into_iter().map(|it| it["NetworkInterface.1.SubnetId"].clone());
    assert_eq!(Some(&tried.collect()), region.setup.place.subnets.values().next());
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn another_account_is_entered_by_its_role_and_listed_apart() {
    let region = Region::new().await.and_another_account().await;
    let account = Some(the(OTHER_ACCOUNT));
    let zone = region.trial.zone.clone();
    let machine = region.trial.buy(Order { account: account.clone(), ..region.order("a") }).await;
    assert_eq!(region.relay.requests("AssumeRole").last().unwrap()["ExternalId"], "agreed");
    region.trial.listing_of(&[]).await;
    let listing = region.ask_once(Call::List { zone, accounts: Vec::from_iter(account.clone()) }).await;
    assert!(matches!(listing, Ok(Reply::Machines(all)) if all.len() == 1 && all[0].account == account));
    region.trial.finish(Call::Destroy(Handle { account, ..machine })).await;

    let unknown = Order { account: Some(the("999888777666")), ..region.order("b") };
    assert_eq!(region.ask_once(Call::Order(unknown.into())).await.unwrap_err().kind, CloudErrorKind::Fatal);
}
