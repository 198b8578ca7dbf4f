//! What travels between a zone and its callers, and a client that speaks it.
//!
//! [`vespa`] keeps the camelCase formats of Vespa's routes, for the tools that were written against those.
//! [`zone_v1`] is noderepo's own, in snake_case, and its documents are the same in TOML and JSON.
//!
//! This crate knows nothing of the server or of how a zone is modelled.

mod client;
mod error;
mod reading;
pub mod vespa;
pub mod zone_v1;

pub use client::{CertificateFault, Client, ClientError, EventStream, WriteOptions, http_client, root_cause};
pub use error::{ErrorBody, ErrorCode};
pub use reading::{JsonError, Omittable, in_plain_words, read_array, read_object, unknown_word};

/// How a time that is written as text is described.
#[derive(schemars::JsonSchema)]
#[schemars(inline, transparent, description = "", extend("format" = "date-time"))]
struct DateTime(#[expect(dead_code, reason = "only its schema is used")] String);

/// The largest request body, which is room for about 100,000 hosts.
pub const LARGEST_BODY: usize = 16 << 20;

/// The largest application document. A document's content is sent to every agent that has one of its nodes.
pub const LARGEST_DOCUMENT: usize = 1 << 20;

/// The most reports, samples or hostnames in one request.
pub const LONGEST_LIST: usize = 10_000;

/// For how long an agent's poll is held. The time is below the minute after which most proxies give up on a quiet
/// connection.
pub const LONGEST_POLL: std::time::Duration = std::time::Duration::from_secs(45);

/// Besides the console's files, the one route that needs no token.
pub const HEALTH: &str = "/state/v1/health";

/// The header by which a write that is sent again is known.
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
