//! What AWS's error codes mean to a zone.

use std::error::Error;

use aws_sdk_ec2::error::{ProvideErrorMetadata, SdkError};
use types::CloudErrorKind;
use types::provider::CloudError;

use crate::AwsResult;

/// A call that failed. A failure has no code if AWS did not answer, and then the call may have taken effect.
#[derive(Debug)]
pub(crate) struct Failure {
    code: Option<String>,
    message: String,
}

pub(crate) trait Sent<T> {
    /// `action` is the call's name, as a policy has it.
    fn of(self, action: &str) -> Result<T, Failure>;
}

impl<T, E: ProvideErrorMetadata + Error + 'static> Sent<T> for Result<T, SdkError<E>> {
    fn of(self, action: &str) -> Result<T, Failure> {
        self.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
            // Route 53 sends this error in a form of its own, in which the SDK finds no code.
            let body = error.raw_response().and_then(|response| str::from_utf8(response.body().bytes()?).ok());
            let code =
                error.code().or(body.filter(|it| it.contains("<InvalidChangeBatch")).map(|_| "InvalidChangeBatch"));
            let message = match (code, error.message().or(body)) {
                (Some(code), message) => format!("{action} gave {code}: {}", message.unwrap_or("no message")),
                _ => format!("{action} failed: {}", Vec::from_iter(causes.map(ToString::to_string)).join(": ")),
            };
            Failure { code: code.map(String::from), message }
        })
    }
}

impl Failure {
    pub(crate) fn is(&self, codes: &[&str]) -> bool {
        self.code.as_deref().is_some_and(|code| codes.contains(&code))
    }

    /// Classifies the failure by `meaning`, or else by what its code means for any call.
    pub(crate) fn meaning(self, meaning: fn(&str) -> Option<CloudErrorKind>) -> CloudError {
        let kind = self.code.as_deref().and_then(|code| meaning(code).or_else(|| of_any_call(code)));
        CloudError::new(kind.unwrap_or(CloudErrorKind::Other), self.message)
    }
}

impl From<Failure> for CloudError {
    fn from(failure: Failure) -> Self {
        failure.meaning(|_| None)
    }
}

/// Treats the given error codes as answers rather than failures, as when the thing asked for does not exist.
pub(crate) fn unless<T>(codes: &[&str], result: Result<T, Failure>) -> AwsResult<Option<T>> {
    match result {
        Err(failure) if failure.is(codes) => Ok(None),
        result => Ok(Some(result?)),
    }
}

fn of_any_call(code: &str) -> Option<CloudErrorKind> {
    match code {
        "RequestLimitExceeded"
        | "RequestThrottled"
        | "Throttling"
        | "ThrottlingException"
        | "PriorRequestNotComplete" => Some(CloudErrorKind::Throttled),
        // The provider names only what it has just seen or made, so these codes mean that EC2's replicas disagree.
        "InvalidInstanceID.NotFound" | "InvalidNetworkInterfaceID.NotFound" | "InvalidVolume.NotFound" => {
            Some(CloudErrorKind::NotReady)
        }
        "IncorrectInstanceState" | "IncorrectState" | "IncorrectModificationState" | "ResourceInUse" => {
            Some(CloudErrorKind::NotReady)
        }
        _ => None,
    }
}

/// Classifies the codes that prove that nothing was launched. A lack of permission proves nothing, since EC2 checks
/// permissions before it reads the client token.
pub(crate) fn of_launch(code: &str) -> Option<CloudErrorKind> {
    const INVALID: [&str; 9] = [
        "InvalidAMI",
        "InvalidBlockDeviceMapping",
        "InvalidGroup",
        "InvalidKeyPair",
        "InvalidLaunchTemplate",
        "InvalidParameter",
        "InvalidSecurityGroup",
        "InvalidSubnet",
        "MissingParameter",
    ];
    match code {
        "InsufficientFreeAddressesInSubnet" => Some(CloudErrorKind::OutOfAddresses),
        "InsufficientCapacity"
        | "InsufficientHostCapacity"
        | "InsufficientInstanceCapacity"
        | "InsufficientVolumeCapacity" => Some(CloudErrorKind::SoldOut),
        "SpotMaxPriceTooLow" | "UnfulfillableCapacity" | "ReservationCapacityExceeded" => Some(CloudErrorKind::SoldOut),
        // Quotas are by family and market, so another flavor may be had.
        "InstanceLimitExceeded" | "MaxSpotInstanceCountExceeded" | "VcpuLimitExceeded" => Some(CloudErrorKind::SoldOut),
        // The type is not offered in this availability zone, or has room for too few addresses.
        "Unsupported" | "PrivateIpAddressLimitExceeded" => Some(CloudErrorKind::SoldOut),
        "Blocked" | "OptInRequired" | "VolumeLimitExceeded" => Some(CloudErrorKind::Fatal),
        _ => INVALID.iter().any(|start| code.starts_with(start)).then_some(CloudErrorKind::Fatal),
    }
}

/// Classifies the codes that mean that the root volume stays as it is, as when the image is smaller than the volume or
/// the instance is bare metal.
pub(crate) fn of_root_volume(code: &str) -> Option<CloudErrorKind> {
    const REFUSALS: [&str; 6] =
        ["InvalidAMI", "InvalidParameter", "InvalidRequest", "OperationNotPermitted", "Unauthorized", "Unsupported"];
    REFUSALS.iter().any(|start| code.starts_with(start)).then_some(CloudErrorKind::Fatal)
}

/// Classifies the codes from making a load balancer, its target group or its listener.
pub(crate) fn of_balancer(code: &str) -> Option<CloudErrorKind> {
    match code {
        "AvailabilityZoneNotSupported" | "InvalidConfigurationRequest" | "InvalidScheme" | "InvalidSubnet" => {
            Some(CloudErrorKind::Fatal)
        }
        "SubnetNotFound" | "TooManyLoadBalancers" | "TooManyTargetGroups" | "ValidationError" => {
            Some(CloudErrorKind::Fatal)
        }
        "LoadBalancerNotFound" | "TargetGroupNotFound" => Some(CloudErrorKind::NotReady),
        _ => None,
    }
}

pub(crate) fn not_ready<T>(why: impl ToString) -> AwsResult<T> {
    Err(CloudError::new(CloudErrorKind::NotReady, why))
}

pub(crate) fn fatal<T>(why: impl ToString) -> AwsResult<T> {
    Err(CloudError::new(CloudErrorKind::Fatal, why))
}

/// Unwraps a required field of an answer, since the SDK makes every field optional.
pub(crate) fn given<T>(field: Option<T>, what: &str) -> AwsResult<T> {
    field.ok_or_else(|| CloudError::new(CloudErrorKind::Other, format!("AWS gave no valid {what}")))
}
