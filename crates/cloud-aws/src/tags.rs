//! The tags by which a zone knows what is its own.

use std::str::FromStr;

use aws_sdk_ec2::types::{Filter, ResourceType, Tag, TagSpecification};

pub(crate) const ZONE: &str = "noderepo:zone";
pub(crate) const EPOCH: &str = "noderepo:epoch";
pub(crate) const TOKEN: &str = "noderepo:token";
pub(crate) const HOSTNAME: &str = "noderepo:hostname";
pub(crate) const FLAVOR: &str = "noderepo:flavor";
pub(crate) const FAILURE_DOMAIN: &str = "noderepo:failure-domain";
pub(crate) const NODE_ADDRESSES: &str = "noderepo:node-addresses";
pub(crate) const BALANCER: &str = "noderepo:load-balancer";
/// The tag for an image's OS version, which whoever builds the images sets.
pub(crate) const OS_VERSION: &str = "noderepo:os-version";

pub(crate) fn read<T: FromStr>(tags: &[Tag], key: &str) -> Option<T> {
    tags.iter().find(|tag| tag.key() == Some(key))?.value()?.parse().ok()
}

pub(crate) fn on(resource: ResourceType, tags: &[(&str, String)]) -> TagSpecification {
    let tags = tags.iter().map(|(key, value)| Tag::builder().key(*key).value(value).build());
    TagSpecification::builder().resource_type(resource).set_tags(Some(tags.collect())).build()
}

pub(crate) fn tagged(key: &str, value: impl ToString) -> Filter {
    filter(&format!("tag:{key}"), [value])
}

pub(crate) fn filter(name: &str, values: impl IntoIterator<Item: ToString>) -> Filter {
    Filter::builder().name(name).set_values(Some(values.into_iter().map(|value| value.to_string()).collect())).build()
}
