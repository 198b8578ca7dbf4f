//! A network of a test's own in moto, with a provider for it.

use std::sync::Arc;
use std::time::Duration;

use aws_config::{BehaviorVersion, SdkConfig};
use aws_sdk_ec2::config::Credentials;
use aws_sdk_ec2::types::{RequestLaunchTemplateData, Tag};
use cloud::Provider;
use cloud::aws::{AgentSetup, Kind, OtherAccount, Place, Setup, VolumeSpeed};
use cloud_aws::Aws;
use futures_util::future::BoxFuture;
use types::provider::{Answer, Call, Order};
use types::{Architecture, Timestamp};

use crate::relay::Relay;
use crate::suite::{Trial, the};

pub(crate) const DOMAINS: [&str; 2] = ["us-east-1a", "us-east-1b"];
pub(crate) const OTHER_ACCOUNT: &str = "111222333444";

pub(crate) struct Region {
    pub(crate) trial: Trial,
    pub(crate) aws: Arc<Aws>,
    pub(crate) relay: Relay,
    pub(crate) config: SdkConfig,
    pub(crate) setup: Setup,
}

struct Handed(Arc<Aws>);

impl Provider for Handed {
    fn call<'a>(&'a self, call: &'a Call, now: Timestamp) -> BoxFuture<'a, Answer> {
        self.0.call(call, now)
    }
}

async fn config(relay: &Relay, credentials: Credentials) -> SdkConfig {
    let loader = aws_config::defaults(BehaviorVersion::latest()).region("us-east-1").endpoint_url(&relay.url);
    loader.credentials_provider(credentials).load().await
}

/// Two subnets in each of two availability zones, and a launch template.
async fn place(config: &SdkConfig) -> Place {
    let ec2 = aws_sdk_ec2::Client::new(config);
    let mut place = Place::default();
    let vpc = ec2.create_vpc().cidr_block("10.0.0.0/16").send().await.unwrap().vpc.unwrap().vpc_id.unwrap();
    for (number, domain) in DOMAINS.iter().cycle().take(4).enumerate() {
        let request =
            ec2.create_subnet().vpc_id(&vpc).availability_zone(*domain).cidr_block(format!("10.0.{number}.0/24"));
        let id = request.send().await.unwrap().subnet.unwrap().subnet_id.unwrap();
        place.subnets.entry(the(domain)).or_default().push(id);
    }
    let data = RequestLaunchTemplateData::builder().image_id("ami-12c6146b").build();
    ec2.create_launch_template().launch_template_name(&vpc).launch_template_data(data).send().await.unwrap();
    Place { launch_template: vpc, ..place }
}

impl Region {
    pub(crate) async fn new() -> Self {
        let relay = Relay::start().await;
        let config = config(&relay, Credentials::new("test", "test", None, None, "test")).await;
        let request = aws_sdk_route53::Client::new(&config).create_hosted_zone().name("trial.internal");
        let hosted_zone = request.caller_reference(&relay.url).send().await.unwrap().hosted_zone.unwrap().id;
        let plain = Kind { architecture: Architecture::X86_64, is_spot: false, has_own_disk: false };
        let flavors = [
            ("m5a.large", plain),
            ("m6a.large", plain),
            ("m7a.large", plain),
            ("m8i.large", plain),
            ("m6a.large-spot", Kind { is_spot: true, ..plain }),
            ("i4i.large", Kind { has_own_disk: true, ..plain }),
        ];
        let setup = Setup {
            region: "us-east-1".into(),
            account: None,
            place: place(&config).await,
            others: Default::default(),
            hosted_zone: Some(hosted_zone),
            domain: the("trial.internal"),
            flavors: flavors.map(|(name, kind)| (the(name), kind)).into(),
            agent: AgentSetup {
                server: "https://cfg.invalid".into(),
                arguments: vec!["--reboot-command=it's $(late)".into()],
                authority: Some("first line\nsecond line".into()),
            },
            volume_speed: VolumeSpeed { iops: 16_000, mib_per_second: 1000 },
            drain: Duration::from_secs(120),
        };
        Self::with(relay, config, setup).await
    }

    async fn with(relay: Relay, config: SdkConfig, setup: Setup) -> Self {
        let aws = Arc::new(Aws::new(&config, setup.clone()).await);
        Self { trial: Trial::new("m6a.large", |_| Box::new(Handed(aws.clone()))), aws, relay, config, setup }
    }

    pub(crate) async fn and_another_account(mut self) -> Self {
        let role = format!("arn:aws:iam::{OTHER_ACCOUNT}:role/noderepo");
        let provider = aws_config::sts::AssumeRoleProvider::builder(&role).configure(&self.config).build().await;
        let theirs = self
            .config
            .to_builder()
            .credentials_provider(aws_sdk_ec2::config::SharedCredentialsProvider::new(provider));
        let other = OtherAccount { role, external_id: Some("agreed".into()), place: place(&theirs.build()).await };
        self.setup.others.insert(the(OTHER_ACCOUNT), other);
        Self::with(self.relay, self.config, self.setup).await
    }

    pub(crate) fn ec2(&self) -> aws_sdk_ec2::Client {
        aws_sdk_ec2::Client::new(&self.config)
    }

    /// An order in the first availability zone.
    pub(crate) fn order(&self, name: &str) -> Order {
        Order { failure_domain: Some(the(DOMAINS[0])), ..self.trial.order_of(name) }
    }

    /// Makes a call without a second try.
    pub(crate) async fn ask_once(&self, call: Call) -> Answer {
        self.trial.provider.call(&call, Timestamp::default()).await
    }

    pub(crate) async fn add_image(&self, version: &str) -> String {
        // Moto gives an image that is registered no architecture, and one that is copied its source's.
        let copy = self.ec2().copy_image().source_image_id("ami-12c6146b").source_region("us-east-1");
        let image = copy.name(format!("os-{version}")).send().await.unwrap().image_id.unwrap();
        let tag = Tag::builder().key("noderepo:os-version").value(version).build();
        self.ec2().create_tags().resources(&image).tags(tag).send().await.unwrap();
        image
    }

    /// The address records, each as `name address`.
    pub(crate) async fn records(&self) -> Vec<String> {
        let request = aws_sdk_route53::Client::new(&self.config).list_resource_record_sets();
        let sets =
            request.set_hosted_zone_id(self.setup.hosted_zone.clone()).send().await.unwrap().resource_record_sets;
        let sets = sets.into_iter().filter(|set| set.r#type.as_str() == "A");
        let mut records = Vec::from_iter(sets.map(|set| format!("{} {}", set.name, set.resource_records()[0].value)));
        records.sort();
        records
    }
}
