//! Clients for the zone's own account, and for others by an assumed role.

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_ec2::config::SharedCredentialsProvider;
use cloud::aws::{OtherAccount, Place};
use types::CloudAccount;

pub(crate) struct Account {
    /// The account's id, or none for the zone's own account.
    pub(crate) id: Option<CloudAccount>,
    pub(crate) place: Place,
    pub(crate) ec2: aws_sdk_ec2::Client,
    pub(crate) elb: aws_sdk_elasticloadbalancingv2::Client,
}

/// Loads the credentials and endpoints that the SDK finds in the environment, its files or the instance's role.
pub async fn connect(region: &str) -> SdkConfig {
    aws_config::defaults(BehaviorVersion::latest()).region(Region::new(region.to_owned())).load().await
}

/// Limits the SDK to three tries, with backoff and jitter. More are not needed, since the zone repeats failed calls.
pub(crate) fn impatient(config: &SdkConfig) -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(5))
        .operation_attempt_timeout(Duration::from_secs(30));
    let retries = RetryConfig::standard().with_max_attempts(3).with_initial_backoff(Duration::from_millis(250));
    config.to_builder().timeout_config(timeouts.build()).retry_config(retries).build()
}

impl Account {
    pub(crate) fn new(config: &SdkConfig, id: Option<CloudAccount>, place: Place) -> Self {
        let config = impatient(config);
        Self {
            id,
            place,
            ec2: aws_sdk_ec2::Client::new(&config),
            elb: aws_sdk_elasticloadbalancingv2::Client::new(&config),
        }
    }

    pub(crate) async fn assumed(config: &SdkConfig, id: &CloudAccount, other: &OtherAccount) -> Self {
        let mut role = AssumeRoleProvider::builder(&other.role).session_name("noderepo").configure(config);
        if let Some(external_id) = &other.external_id {
            role = role.external_id(external_id);
        }
        let credentials = SharedCredentialsProvider::new(role.build().await);
        Self::new(&config.to_builder().credentials_provider(credentials).build(), Some(id.clone()), other.place.clone())
    }
}
