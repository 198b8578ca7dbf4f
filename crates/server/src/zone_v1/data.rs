//! Listing every copy of data that the zone knows.

use std::sync::Arc;

use api::zone_v1::DataCopies;
use rules::data;
use rules::deployment::DeployError;
use types::ApplicationId;
use zone::{Role, Zone};

use crate::http::{Answer, ApiError, App, Caller, Query, json, query};
use crate::translate;

query! { DataQuery:
    /// Only the copies of this application
    application: Option<ApplicationId> = first,
}

pub(super) async fn list(app: App, caller: Caller, Query(query): Query<DataQuery>) -> Answer<DataCopies> {
    let only = query.application;
    let samples = app.engine.samples();
    let now = app.engine.now();
    let find = move |zone: &Arc<Zone>| {
        let is_shown = |id: &ApplicationId| caller.may_see(id) && only.as_ref().is_none_or(|only| only == id);
        let copies =
            data::list(zone, only.as_ref(), now).into_iter().filter(|it| it.node.owner().is_some_and(is_shown));
        let strays = data::stray_folders(zone).filter(|(_, stray)| is_shown(&stray.member.application));
        let found = DataCopies {
            copies: copies.filter_map(|copy| translate::data_copy(zone, &samples, copy)).collect(),
            strays: strays.map(|(host, stray)| translate::unrecorded_copy(host, stray)).collect(),
            unchecked_hosts: data::unchecked_hosts(zone)
                .filter(|_| only.is_none() && !matches!(caller.role, Role::Tenant(_)))
                .cloned()
                .collect(),
        };
        let is_known = |id: &ApplicationId| is_shown(id) && zone.application(id).is_some();
        match &only {
            Some(id) if found.copies.is_empty() && found.strays.is_empty() && !is_known(id) => {
                Err(ApiError::from(DeployError::NotFound(id.clone())))
            }
            _ => Ok(json(&found)),
        }
    };
    app.compute(find).await?
}
