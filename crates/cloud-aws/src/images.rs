//! Images as OS versions. Only the zone's own account can see the tags of its images, so the images are listed there.

use aws_sdk_ec2::types::Image;
use types::{Architecture, CloudAccount, Version};

use crate::errors::{Sent, fatal};
use crate::machines::PAGE;
use crate::{Aws, AwsResult, tags};

pub(crate) fn architecture(name: &str) -> Option<Architecture> {
    match name {
        "x86_64" => Some(Architecture::X86_64),
        "arm64" => Some(Architecture::Arm64),
        _ => None,
    }
}

impl Aws {
    /// The tagged images, sorted by version and then by age. The last is the newest.
    async fn images(&self) -> AwsResult<Vec<(Version, Image)>> {
        let request = self.own.ec2.describe_images().owners("self").max_results(PAGE);
        let request =
            request.filters(tags::filter("tag-key", [tags::OS_VERSION])).filters(tags::filter("state", ["available"]));
        let images = request.into_paginator().items().send().try_collect().await.of("ec2:DescribeImages")?;
        let mut images =
            Vec::from_iter(images.into_iter().filter_map(|it| Some((tags::read(it.tags(), tags::OS_VERSION)?, it))));
        images.sort_by(|(a, one), (b, other)| (a, one.creation_date()).cmp(&(b, other.creation_date())));
        Ok(images)
    }

    async fn newest(&self, wanted: Option<&Version>, of: Architecture) -> AwsResult<Option<String>> {
        let will_do = |(version, image): &(Version, Image)| {
            wanted.is_none_or(|wanted| wanted == version)
                && image.architecture().and_then(|it| architecture(it.as_str())) == Some(of)
        };
        Ok(self.images().await?.into_iter().rfind(will_do).and_then(|(_, image)| image.image_id))
    }

    pub(crate) async fn image_of(&self, version: &Version, of: Architecture) -> AwsResult<String> {
        let absent = || fatal(format!("no {of} image has the tag {} = {version}; tag one", tags::OS_VERSION));
        self.newest(Some(version), of).await?.map_or_else(absent, Ok)
    }

    /// The image to launch. With none, the launch template's image is used.
    pub(crate) async fn image_to_launch(
        &self,
        version: Option<&Version>,
        of: Architecture,
    ) -> AwsResult<Option<String>> {
        match version {
            Some(version) => self.image_of(version, of).await.map(Some),
            None => self.newest(None, of).await,
        }
    }

    /// The OS versions that an account can install. Another account has the versions whose images are shared with it.
    pub(crate) async fn os_versions(&self, account: Option<&CloudAccount>, major: u32) -> AwsResult<Vec<Version>> {
        let account = self.account(account)?;
        let mut images = self.images().await?;
        images.retain(|(version, _)| version.major() == major);
        if account.id.is_some() && !images.is_empty() {
            // A call can have 200 filter values.
            let ids = Vec::from_iter(images.iter().rev().take(200).filter_map(|(_, image)| image.image_id()));
            let shared = account
                .ec2
                .describe_images()
                .filters(tags::filter("image-id", ids))
                .send()
                .await
                .of("ec2:DescribeImages")?;
            images.retain(|(_, image)| shared.images().iter().any(|it| it.image_id == image.image_id));
        }
        let mut versions = Vec::from_iter(images.into_iter().map(|(version, _)| version));
        versions.dedup();
        Ok(versions)
    }
}
