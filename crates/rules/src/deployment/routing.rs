//! The application that owns the proxies. The application takes every proxy, as an infrastructure application would,
//! but only when its owner deploys.

use std::sync::Arc;

use types::{ApplicationId, NodeType, State, Version};
use zone::{Application, Document, Draft, Prepared};

use super::{DeployError, DeployResult, Deployment, Progress, members, put_prepared};
use crate::infrastructure;

fn version_of(document: &Document) -> Option<Version> {
    match Vec::from_iter(&document.clusters).as_slice() {
        [(id, request)] if id.as_str() == "routing" && request.size.nodes.max() == 0 => Some(request.version.clone()),
        _ => None,
    }
}

pub(super) fn prepare(draft: &mut Draft, id: &ApplicationId, document: Arc<Document>) -> DeployResult {
    let version = version_of(&document).ok_or(DeployError::Routing)?;
    infrastructure::deploy(draft, NodeType::Proxy, version, State::Reserved);
    let members = members(draft, id, &[State::Reserved, State::Active]);
    let prepared = Prepared { document, members: members.clone(), sizes: [].into(), stale: false, given_up: [].into() };
    put_prepared(draft, id, prepared);
    Ok(Deployment::new(Progress::Reserved, members))
}

/// Activates the proxies. A proxy whose host is not active stays reserved, and holds nothing up. With no proxies there
/// is no application.
pub(super) fn activate(draft: &mut Draft, application: &Application, document: &Arc<Document>) -> Deployment {
    infrastructure::deploy(draft, NodeType::Proxy, version_of(document).unwrap_or_default(), State::Active);
    let members = members(draft, &application.id, &[State::Active]);
    if members.is_empty() {
        draft.delete_application(&application.id);
    } else {
        draft.put_application(Application { document: Some(document.clone()), prepared: None, ..application.clone() });
    }
    Deployment::new(Progress::Active, members)
}
