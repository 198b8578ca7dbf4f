//! A zone on moto, from the example. Moto's instances run nothing, so their agents are started here, from their user
//! data.

use base64::Engine;
use serde_json::json;
use sha2::Digest;

use crate::harness::*;

struct Moto(Api);

impl Moto {
    /// Moto checks no signature, and tells the service from it.
    fn send(&self, service: &str, method: &str, path: &str, body: String) -> String {
        let signature = format!("AWS4-HMAC-SHA256 Credential=test/20260101/eu-north-1/{service}/aws4_request");
        let kind = if service == "route53" { "text/xml" } else { "application/x-www-form-urlencoded" };
        let request = self.0.request(method, path).header("Authorization", signature).header("Content-Type", kind);
        request.body(body).send().unwrap().error_for_status().unwrap().text().unwrap()
    }

    /// The text of each element with this name in the answer.
    fn ec2(&self, action: &str, element: &str) -> Vec<String> {
        texts(&self.send("ec2", "POST", "/", format!("Version=2016-11-15&Action={action}")), element)
    }

    fn elb(&self, action: &str, element: &str) -> Vec<String> {
        texts(&self.send("elasticloadbalancing", "POST", "/", format!("Version=2015-12-01&Action={action}")), element)
    }

    fn running(&self) -> Vec<String> {
        self.ec2("DescribeInstances&Filter.1.Name=instance-state-name&Filter.1.Value.1=running", "instanceId")
    }
}

fn texts(xml: &str, element: &str) -> Vec<String> {
    let mut texts =
        Vec::from_iter(xml.split(&format!("<{element}>")).skip(1).map(|it| it.split('<').next().unwrap().into()));
    texts.sort();
    texts.dedup();
    texts
}

#[test]
#[ignore = "it needs moto; run scripts/test-services aws"]
fn a_zone_goes_from_empty_through_a_deployment_and_its_removal_to_nothing_left() {
    require_own_network();
    let url = std::env::var("MOTO_URL").unwrap();
    let moto = Moto(Api::new(url.trim_start_matches("http://"), None));
    let mut home = Home::new();
    let variables = [("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test"), ("AWS_ENDPOINT_URL", &url)];
    home.environment = variables.map(|(name, value)| (name, value.into())).into();
    home.environment.push(("NODEREPO_CA_FILE", "ca.pem".into()));
    Authority::new(&home, "ca").issue("server");
    let vpc = moto.ec2("CreateVpc&CidrBlock=10.0.0.0/16", "vpcId").remove(0);
    moto.ec2("CreateLaunchTemplate&LaunchTemplateName=noderepo-host&LaunchTemplateData.ImageId=ami-12c6146b", "");
    let request = "<CreateHostedZoneRequest><Name>fleet.internal</Name><CallerReference>a</CallerReference></CreateHostedZoneRequest>";
    let hosted_zone = texts(&moto.send("route53", "POST", "/2013-04-01/hostedzone", request.into()), "Id");
    let hosted_zone = hosted_zone.iter().find_map(|id| id.strip_prefix("/hostedzone/")).unwrap();
    let names = || {
        texts(
            &moto.send("route53", "GET", &format!("/2013-04-01/hostedzone/{hosted_zone}/rrset"), String::new()),
            "Name",
        )
    };

    let group = moto.ec2(&format!("CreateSecurityGroup&GroupName=hosts&GroupDescription=hosts&VpcId={vpc}"), "groupId");
    let example_file = include_str!("../../../../examples/aws/zone.toml");
    let mut file = example_file.replace("Z0EXAMPLE", hosted_zone).replace("sg-0example", &group[0]);
    file = file.replace("noderepo.fleet.internal", "192.0.2.1").replace("0.0.0.0", "192.0.2.1");
    for (number, letter) in ['a', 'b', 'c'].into_iter().enumerate() {
        let action =
            format!("CreateSubnet&VpcId={vpc}&AvailabilityZone=eu-north-1{letter}&CidrBlock=10.0.{number}.0/24");
        file = file.replace(&format!("subnet-0{letter}"), &moto.ec2(&action, "subnetId")[0]);
    }
    home.write("zone.toml", format!("{file}\n[timing]\ngrace = '10s'\nsilence = '10s'\n"));
    home.write("flavors.csv", home.run(&["catalog", &example("aws/prices.csv"), "--region", "eu-north-1"]).succeeded());
    let catalog = std::fs::read_to_string(home.path("flavors.csv")).unwrap();
    let price = |name| catalog.lines().find(|line| line.starts_with(name)).unwrap().rsplit(',').next().unwrap();
    assert_eq!([price("m7i.large,"), price("i4i.xlarge,")], ["0.219589", "0.36"], "only the first needs a volume");
    let server = Server::start(&home, home.command(&["serve", "--config", "zone.toml", "--data", "data"])).over_tls();

    let resources = json!({"vcpu": 1, "memory_gb": 4, "disk_gb": 20});
    let cluster = json!({"type": "container", "nodes": 3, "resources": resources, "endpoint": {"port": 8080}});
    assert_eq!(server.put(SHOP, &json!({"clusters": {"web": cluster}})).status, 202);
    let instances = eventually("three run", || Some(moto.running()).filter(|it| it.len() == 3).ok_or_else(String::new));
    let boot = |id: &String, folder: &str| {
        let data =
            moto.ec2(&format!("DescribeInstanceAttribute&InstanceId={id}&Attribute=userData"), "value").remove(0);
        let script = String::from_utf8(base64::prelude::BASE64_STANDARD.decode(data).unwrap()).unwrap();
        let words = shlex::split(script.split_once("# Mounts").unwrap().0).unwrap();
        let value = |name| words.iter().find_map(|word| word.strip_prefix(name)).unwrap();
        let mut arguments = shlex::split(value("arguments=")).unwrap();
        let authority = format!("{folder}.pem");
        // The agents share one network here, so they cannot each have a firewall.
        arguments.remove(arguments.iter().position(|argument| argument == "--firewall").unwrap());
        std::fs::create_dir(home.path(folder)).unwrap();
        home.write(&authority, value("authority="));
        let mut agent = home.command(&["agent", "--data", folder]);
        // This machine may be much smaller than the instance that it stands in for.
        agent.args(arguments).args(["--vcpu", "8", "--memory-gb", "64", "--disk-gb", "1000"]);
        agent.env("NODEREPO_TOKEN", value("token=")).env("NODEREPO_CA_FILE", authority);
        Process::start(agent)
    };
    let _agents = Vec::from_iter(instances.iter().map(|id| boot(id, id)));
    let application = || server.get(SHOP).ok();
    eventually("it is active", || {
        Some(()).filter(|()| application()["status"] == "active").ok_or_else(|| server.status().to_string())
    });
    assert_says(boot(&instances[0], "a-thief").finish().failed(), "does not know that token");

    assert_eq!(moto.ec2("DescribeInstances", "availabilityZone"), ["eu-north-1a", "eu-north-1b", "eu-north-1c"]);
    assert!(each(&application()["nodes"], "hostname").iter().all(|name| names().contains(&format!("{name}."))));
    let mut addresses = server.addresses("shop.search.default");
    addresses.sort();
    let targets =
        format!("DescribeTargetHealth&TargetGroupArn={}", moto.elb("DescribeTargetGroups", "TargetGroupArn")[0]);
    eventually("they are its targets", || {
        Some(moto.elb(&targets, "Id")).filter(|it| *it == addresses).ok_or_else(String::new)
    });
    assert_says(
        server.cli(&["endpoints"]).succeeded(),
        &format!("{}:8080", moto.elb("DescribeLoadBalancers", "DNSName")[0]),
    );

    // A load balancer that a later copy of this zone has made.
    let zone = moto.ec2("DescribeTags&Filter.1.Name=key&Filter.1.Value.1=noderepo:zone", "value").remove(0);
    let name = format!("noderepo-{:.23}", hex::encode(sha2::Sha256::digest(format!("{zone} later"))));
    let subnet =
        moto.ec2(&format!("DescribeSubnets&Filter.1.Name=vpc-id&Filter.1.Value.1={vpc}"), "subnetId").remove(0);
    let tags = format!(
        "Tags.member.1.Key=noderepo:zone&Tags.member.1.Value={zone}&Tags.member.2.Key=noderepo:load-balancer&Tags.member.2.Value=later"
    );
    moto.elb(&format!("CreateLoadBalancer&Name={name}&Type=network&Subnets.member.1={subnet}&{tags}"), "");
    assert_eq!(server.cli(&["machines", "--json"]).json()["load_balancers"], json!({&name: "later"}));
    server.cli(&["machines", "release", &name]).succeeded();

    server.cli(&["remove", "shop.search.default"]).succeeded();
    // The load balancer would otherwise be kept for an hour.
    server.put("/loadbalancers/v1/state/removable/shop:search:default:web", &json!({})).ok();
    eventually("nothing is left", || {
        let balancers = moto.elb("DescribeLoadBalancers", "DNSName");
        let groups = moto.elb("DescribeTargetGroups", "TargetGroupArn");
        let left = [moto.running(), balancers, groups, moto.ec2("DescribeVolumes", "volumeId"), names()].concat();
        if left == ["fleet.internal."] { Ok(()) } else { Err(format!("{left:?} {}", server.status())) }
    });
    server.assert_sound();
}
