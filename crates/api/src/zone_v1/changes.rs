//! The answers to writes, and the events that they leave.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{Action, ApplicationId, ClusterId, FailureDomain, FlavorName, Hostname, Quantity};

use super::{DeploymentStatus, Document, HolderChange, Node};

/// What happened, or would happen, to one node or application.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub action: Action,
    /// A hostname, an application id, or `zone`.
    pub subject: String,
    /// The node's application. Like `cluster` and `index`, it is there only for an application's nodes.
    pub application: Option<ApplicationId>,
    pub cluster: Option<ClusterId>,
    pub index: Option<u32>,
    /// A description for people, whose wording may change.
    pub detail: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub revision: u64,
    pub changes: Vec<Change>,
    /// The nodes with data that will move or go.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<HolderChange>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// The answer to a write that is confirmed by a sentence.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// The id of a new snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<types::SnapshotId>,
    pub message: String,
    /// What would change. Only a dry run lists it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// The nodes with data that would move or go. Only a dry run lists them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<HolderChange>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Deployment {
    pub id: ApplicationId,
    pub status: DeploymentStatus,
    pub revision: u64,
    pub changes: Vec<Change>,
    /// The nodes with data that will move or go.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<HolderChange>,
    pub nodes: Vec<Node>,
    /// What `copies` means for each cluster that is new or changes it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    pub warnings: Vec<String>,
    /// The application's document, which is there only when the application is read.
    pub document: Option<Document>,
    /// The hosts that the deployment waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited_hosts: Vec<Hostname>,
    /// The endpoints whose load balancers the deployment waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited_endpoints: Vec<ClusterId>,
    /// Where clients reach each endpoint that is active, as `HOST:PORT`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub endpoints: BTreeMap<ClusterId, String>,
    /// The change in cost, if the deployment buys hosts or will leave some empty.
    pub bill: Option<Bill>,
    /// Why the last deployment that waited for hosts was given up.
    pub refusal: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Bill {
    pub bought: Vec<PricedHost>,
    /// The hosts that are given back once their nodes have left, unless others come to use them.
    pub freed: Vec<PricedHost>,
    pub change_per_hour: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PricedHost {
    pub hostname: Hostname,
    pub flavor: Option<FlavorName>,
    pub failure_domain: Option<FailureDomain>,
    pub cost_per_hour: Quantity,
}

/// One commit.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub revision: u64,
    #[schemars(with = "crate::DateTime")]
    pub at: jiff::Timestamp,
    /// The name of a token or of a job.
    pub author: String,
    pub reason: String,
    pub changes: Vec<Change>,
}

/// The body of `POST /zone/v1/clock`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Advance {
    pub advance_seconds: Quantity,
}

/// A rehearsal's clock.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Clock {
    #[schemars(with = "crate::DateTime")]
    pub now: jiff::Timestamp,
}
