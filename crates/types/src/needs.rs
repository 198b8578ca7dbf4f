//! What a cluster needs of another cluster, and what that one grants.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{Invalid, text_form};
use crate::{ApplicationId, ClusterId, Slug};

/// A cluster that a service connects to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Need {
    /// The cluster's application, which must have a grant for this one. Default: this application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<ApplicationId>,
    /// The name of the cluster. Required.
    pub cluster: ClusterId,
    /// The role of the nodes that `{{needs.NAME.host}}` leads to. Default: any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Slug>,
}

impl Need {
    /// The application that has the cluster, given the one that needs it.
    pub fn application_for<'a>(&'a self, owner: &'a ApplicationId) -> &'a ApplicationId {
        self.application.as_ref().unwrap_or(owner)
    }
}

/// What another application gets of a cluster, for its clusters that need this one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    /// The names of the ports that it may reach. Default: none.
    pub ports: BTreeSet<Slug>,
    /// The names of the secrets that it may read. Default: none.
    pub secrets: BTreeSet<Slug>,
}

/// A secret, as a run table refers to it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretRef {
    /// The need whose application has the secret. Without one, the secret is the application's own.
    pub need: Option<Slug>,
    pub name: Slug,
    /// The table asks for the value that a service must also accept while the secret rotates.
    pub is_alternate: bool,
}

impl From<Slug> for SecretRef {
    fn from(name: Slug) -> Self {
        Self { need: None, name, is_alternate: false }
    }
}

impl FromStr for SecretRef {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (need, own) = text.strip_prefix("needs.").and_then(|rest| rest.split_once(".secret.")).unzip();
        let own = own.unwrap_or(text);
        let name = own.strip_suffix(".alternate");
        let unknown = || Invalid::new("secret", text, "write NAME, or NAME.alternate for its other value");
        let parsed = name.unwrap_or(own).parse().map_err(|error| if own.contains('.') { unknown() } else { error });
        Ok(Self { need: need.map(str::parse).transpose()?, name: parsed?, is_alternate: name.is_some() })
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.need.iter().try_for_each(|need| write!(f, "needs.{need}.secret."))?;
        write!(f, "{}{}", self.name, if self.is_alternate { ".alternate" } else { "" })
    }
}

text_form!(SecretRef, "secret");
