//! The variable segments of a request's path.

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use types::{ApplicationId, BalancerId, BalancerState, FlagId, Hostname, MachineId, NodeType, Slug, SnapshotId, State};

use super::contract::{Contract, Describe, Parameter};
use crate::app::App;
use crate::error::ApiError;

/// The variable segments of the path: one `Segment`, or a pair.
pub(crate) struct Path<T>(pub(crate) T);

pub(crate) trait Segment: Sized + Send {
    fn read<'a>(texts: &mut impl Iterator<Item = &'a str>) -> Result<Self, ApiError>;
    fn parameters() -> Vec<Parameter>;
}

/// Makes a type a `Segment`, with a description and the keywords of its schema. The default parser is `FromStr`.
macro_rules! segment {
    ($type:ty, $description:literal, $keyword:literal: $value:expr) => {
        segment!($type, $description, $keyword: $value, str::parse::<$type>);
    };
    ($type:ty, $description:literal, $keyword:literal: $value:expr, $parse:expr) => {
        impl $crate::http::Segment for $type {
            fn read<'a>(texts: &mut impl Iterator<Item = &'a str>) -> Result<Self, $crate::error::ApiError> {
                let parse: fn(&str) -> Result<Self, _> = $parse;
                parse(texts.next().unwrap_or_default()).map_err(Into::into)
            }

            fn parameters() -> Vec<$crate::http::Parameter> {
                let schema = |_: &mut _| schemars::json_schema!({"type": "string", $keyword: $value});
                vec![$crate::http::Parameter { name: "", description: $description, schema }]
            }
        }
    };
}
pub(crate) use segment;

segment!(ApplicationId, "An application, as tenant.application.instance", "examples": ["shop.search.default"]);
segment!(BalancerId, "A load balancer", "examples": ["shop:search:default:web"]);
segment!(BalancerState, "A load balancer's state", "enum": BalancerState::ALL);
segment!(FlagId, "A flag", "examples": ["max-hosts-per-hour"]);
segment!(Hostname, "A hostname", "examples": ["a1.fleet.example"]);
segment!(MachineId, "The provider's id of a machine", "examples": ["i-0123"]);
segment!(NodeType, "A type of node", "enum": NodeType::ALL);
segment!(Slug, "The name of the token or secret", "examples": ["monitoring"]);
segment!(SnapshotId, "A snapshot's id", "minLength": 1);
segment!(State, "A node's state", "enum": State::ALL);
segment!(String, "A name, which the summary explains", "examples": ["shop.search.default"]);

impl<A: Segment, B: Segment> Segment for (A, B) {
    fn read<'a>(texts: &mut impl Iterator<Item = &'a str>) -> Result<Self, ApiError> {
        Ok((A::read(texts)?, B::read(texts)?))
    }

    fn parameters() -> Vec<Parameter> {
        A::parameters().into_iter().chain(B::parameters()).collect()
    }
}

impl<T: Segment> FromRequestParts<App> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let segments = RawPathParams::from_request_parts(parts, app).await?;
        T::read(&mut segments.iter().map(|(_, text)| text)).map(Self)
    }
}

impl<T: Segment> Describe for Path<T> {
    fn describe(contract: &mut Contract) {
        contract.segments = T::parameters();
    }
}
