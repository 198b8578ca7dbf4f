//! Names that differ only in letter case.
//!
//! Letter case tells tenants, applications, clusters and flavors apart, but within one file it is far more likely to be
//! a slip. Which spelling was meant cannot be known, so the second one is refused.

use std::collections::BTreeMap;

use types::{ApplicationId, ClusterId};

use crate::problem::Problem;

/// The first spelling of each name, by that name in lower case.
#[derive(Default)]
pub(super) struct Spellings(BTreeMap<String, String>);

impl Spellings {
    pub(super) fn check(&mut self, name: &str) -> Result<(), Problem> {
        match self.0.entry(name.to_lowercase()).or_insert_with(|| name.into()) {
            first if first == name => Ok(()),
            first => {
                Err(Problem::new(format!("'{name}' differs from '{first}' only in letter case; spell both alike")))
            }
        }
    }

    pub(super) fn check_cluster(&mut self, application: &ApplicationId, cluster: &ClusterId) -> Result<(), Problem> {
        self.check(application.tenant().as_str())?;
        self.check(application.as_str())?;
        self.check(&format!("{application} {cluster}"))
    }
}
