//! The limits on a new document, which keep one application from harming its hosts or the zone.
//!
//! A document that has been accepted is not checked against these limits again, so that a new limit never blocks a
//! repair.

use types::{ApplicationId, ClusterId, Fact, Run, Span, Ulimit};
use zone::{Document, Zone};

use super::{DeployError, DeployResult, Problem, references};
use crate::secrets::LARGEST_SECRET;

/// No hostname, address or path that is filled in is longer.
const LONGEST_FACT: usize = 1024;

/// A node that is stopping or settling holds up the maintenance of its host, and so does a hook.
const LONGEST_STOP: Span = Span::from_hours(1);
const LONGEST_HOOK: Span = Span::from_hours(6);

/// Each endpoint takes a load balancer, or one of the zone's ports.
const MOST_ENDPOINTS: usize = 10;

/// The highest ulimits. That for open files is Linux's own default ceiling, above which a container does not start.
const HIGHEST_ULIMITS: [(Ulimit, i64); 2] = [(Ulimit::Nofile, 1 << 20), (Ulimit::Nproc, 1 << 17)];

pub(super) fn check(zone: &Zone, id: &ApplicationId, document: &Document) -> DeployResult<()> {
    if let Some(other) = zone.application(id).is_none().then(|| similar_application(zone, id)).flatten() {
        return Err(DeployError::OtherCase { given: id.clone(), known: other });
    }
    check_total_size(zone, id, document)?;
    let present = zone.application(id).and_then(|it| it.accepted_document());
    let is_new = |cluster: &&ClusterId| present.is_none_or(|it| !it.clusters.contains_key(*cluster));
    let known = || document.clusters.keys().chain(present.into_iter().flat_map(|it| it.clusters.keys()));
    let invalid = |cluster: &ClusterId, problem| DeployError::Invalid { cluster: cluster.clone(), problem };
    for cluster in document.clusters.keys().filter(is_new) {
        if let Some(other) = known().find(|it| *it != cluster && it.as_str().eq_ignore_ascii_case(cluster.as_str())) {
            return Err(invalid(cluster, Problem::OtherCase(other.clone())));
        }
    }
    if let Some((cluster, _)) = document.requests().find(|(_, request)| request.endpoints.len() > MOST_ENDPOINTS) {
        return Err(invalid(cluster, Problem::TooManyEndpoints(MOST_ENDPOINTS)));
    }
    let mut runs = document.requests().filter_map(|(cluster, request)| Some((cluster, request.run.as_ref()?)));
    runs.try_for_each(|(cluster, run)| {
        check_run(run).map_err(|problem| invalid(cluster, problem))?;
        references::check(zone, (id, document), cluster, run).map_err(|problem| invalid(cluster, problem.into()))
    })
}

/// Limits the size of a tenant's documents, since the zone keeps them all in memory. Small documents are exempt, since
/// the room for their nodes bounds their number.
fn check_total_size(zone: &Zone, id: &ApplicationId, document: &Document) -> DeployResult<()> {
    const SMALL: usize = 32 << 10;
    const MOST_MB: usize = 64;
    let size = |document: &Document| -> usize {
        document.requests().filter_map(|(_, request)| request.run.as_ref()).map(|run| run.filled_length(|_| 1)).sum()
    };
    let own = size(document);
    let tenant = id.tenant();
    let others = zone.applications_of(&tenant).filter(|it| it.id != *id).filter_map(|it| it.latest_document());
    if own > SMALL && own + others.map(|it| size(it)).sum::<usize>() > MOST_MB << 20 {
        return Err(DeployError::TooMuchText { tenant: tenant.clone(), most_mb: MOST_MB });
    }
    Ok(())
}

/// Finds an application whose id, or whose tenant's name, differs from that of `id` only in letter case.
fn similar_application(zone: &Zone, id: &ApplicationId) -> Option<ApplicationId> {
    let lower: ApplicationId = id.as_str().to_ascii_lowercase().parse().ok()?;
    let tenant = id.tenant();
    let is_new_tenant = zone.applications_of(&tenant).next().is_none();
    if is_new_tenant && let Some(other) = zone.applications_of(&lower.tenant()).next() {
        return Some(other.id.clone());
    }
    zone.application_in_any_case(&lower).map(|it| it.id.clone())
}

/// Checks a run table's size, timeouts and ulimits. A secret counts at its largest, since it can be replaced without a
/// deployment.
fn check_run(run: &Run) -> Result<(), Problem> {
    let is_long = |fact: &Fact| matches!(fact, Fact::Secret(_) | Fact::Need(_, types::NeedFact::Addresses));
    let longest = |fact: &Fact| if is_long(fact) { LARGEST_SECRET } else { LONGEST_FACT };
    let spans = [
        ("stop_timeout", run.stop_timeout, LONGEST_STOP),
        ("settle", run.settle, LONGEST_STOP),
        ("hooks.timeout", run.hooks.timeout, LONGEST_HOOK),
    ];
    let is_too_high = |(name, most): &(Ulimit, i64)| run.ulimits.get(name).is_some_and(|it| !(0..=*most).contains(it));
    if run.filled_length(longest) > Run::LARGEST_FILLED {
        Err(Problem::TooLargeFilled)
    } else if let Some((key, _, most)) = spans.into_iter().find(|&(_, span, most)| span > Some(most)) {
        Err(Problem::TooLong { key, most })
    } else if let Some((name, most)) = HIGHEST_ULIMITS.into_iter().find(is_too_high) {
        Err(Problem::HighUlimit { name, most })
    } else {
        Ok(())
    }
}
