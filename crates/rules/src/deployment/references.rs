//! Checking what a new document's run tables say of other clusters.
//!
//! A document that has been accepted is not checked again, so that no other application can block its repair.

use types::{ApplicationId, ClusterId, Fact, NeedFact, Run, Slug, abridged};
use zone::{Document, Zone};

use crate::needs::Access;
use crate::ordering;

/// The limits keep down the work that goes into each assignment.
const MOST_NEEDS: usize = 50;
const MOST_GRANTS: usize = 1000;
const MOST_ORDERS: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReferenceProblem {
    #[error("run.after names the cluster '{0}', which the application does not have")]
    UnknownEarlier(ClusterId),
    #[error(
        "it needs the cluster '{0}', which its application does not have; for another's, add 'application' to the need"
    )]
    UnknownNeeded(ClusterId),
    #[error("its need '{0}' has a role, and that cluster's nodes report none; leave the role out")]
    NoRoles(Slug),
    #[error("run.after leads back to the cluster itself, so it could never start; take one step out")]
    Circle,
    #[error(
        "it needs the cluster '{cluster}' of {application}, which does not exist or has no grant for it; \
         deploy that cluster with run.grants.\"{owner}\" first"
    )]
    NotGranted { application: ApplicationId, cluster: ClusterId, owner: ApplicationId },
    #[error("it refers to the need '{0}', which run.needs does not have")]
    UnknownNeed(Slug),
    #[error("its need '{need}' gives it no {what} '{name}'; check the name, and that cluster's run.grants")]
    NotGiven { need: Slug, what: &'static str, name: Slug },
    #[error(
        "'{0}' is not a placeholder; use needs.NAME.host, needs.NAME.addresses, needs.NAME.port.PORT or needs.NAME.secret.SECRET"
    )]
    Placeholder(String),
    #[error("run.{key} may have {most} entries; use fewer")]
    TooMany { key: &'static str, most: usize },
    #[error(
        "the application's clusters may have {0} entries in run.after together; name only those that come just before"
    )]
    TooManyOrders(usize),
}

impl ReferenceProblem {
    pub(super) fn keys(&self) -> &'static [&'static str] {
        match self {
            Self::Circle | Self::UnknownEarlier(_) => &["run", "after"],
            Self::NotGranted { .. } | Self::UnknownNeeded(_) | Self::NoRoles(_) => &["run", "needs"],
            _ => &["run"],
        }
    }
}

pub(super) fn check(
    zone: &Zone,
    (owner, document): (&ApplicationId, &Document),
    cluster: &ClusterId,
    run: &Run,
) -> Result<(), ReferenceProblem> {
    let sizes = [("needs", run.needs.len(), MOST_NEEDS), ("grants", run.grants.len(), MOST_GRANTS)];
    let orders = || document.requests().flat_map(|(_, request)| &request.run).map(|run| run.after.len()).sum::<usize>();
    if !run.after.is_empty() && orders() > MOST_ORDERS {
        return Err(ReferenceProblem::TooManyOrders(MOST_ORDERS));
    }
    if let Some((key, _, most)) = sizes.into_iter().find(|&(_, size, most)| size > most) {
        return Err(ReferenceProblem::TooMany { key, most });
    }
    if let Some(cluster) = run.after.iter().find(|id| !document.clusters.contains_key(id)) {
        return Err(ReferenceProblem::UnknownEarlier(cluster.clone()));
    }
    if ordering::earlier_clusters(document, cluster).contains(cluster) {
        return Err(ReferenceProblem::Circle);
    }
    let access = |name: &Slug| {
        let need = run.needs.get(name).ok_or_else(|| ReferenceProblem::UnknownNeed(name.clone()))?;
        let (application, cluster) = (need.application_for(owner).clone(), need.cluster.clone());
        if application == *owner {
            return Access::in_document(owner, need, document).ok_or(ReferenceProblem::UnknownNeeded(cluster));
        }
        Access::of(zone, owner, need).ok_or(ReferenceProblem::NotGranted { application, cluster, owner: owner.clone() })
    };
    for (name, need) in &run.needs {
        if !access(name)?.has_roles() && need.role.is_some() {
            return Err(ReferenceProblem::NoRoles(name.clone()));
        }
    }
    for fact in run.templates().flat_map(|template| template.facts()) {
        let lacks = |need: &Slug, what, name: &Slug| ReferenceProblem::NotGiven {
            need: need.clone(),
            what,
            name: name.clone(),
        };
        match fact {
            Fact::Need(need, NeedFact::Port(name)) => {
                _ = access(need)?.port(name).ok_or_else(|| lacks(need, "port", name))?
            }
            Fact::Need(need, _) => _ = access(need)?,
            Fact::Secret(secret)
                if let Some(need) = &secret.need
                    && !access(need)?.has_secret(&secret.name) =>
            {
                return Err(lacks(need, "secret", &secret.name));
            }
            _ => {}
        }
    }
    let mut others = run.templates().flat_map(|template| template.other_placeholders());
    others.find(|name| is_slip(run, name)).map_or(Ok(()), |name| Err(ReferenceProblem::Placeholder(abridged(name))))
}

/// Whether a name in braces was meant for a need, and not for another template language.
fn is_slip(run: &Run, name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split('.').map(|word| word.trim_end_matches('s'));
    let (kind, need, part) = (words.next(), words.next(), words.next());
    let is_declared = run.needs.keys().any(|it| Some(it.as_str().trim_end_matches('s')) == need);
    kind == Some("need") && (is_declared || matches!(part, Some("host" | "addresse" | "addre" | "port" | "secret")))
}
