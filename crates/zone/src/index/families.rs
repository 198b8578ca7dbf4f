//! Each host with its children, and the offer that follows from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use types::Hostname;

use super::offer::Offer;
use super::offers::Offers;
use crate::Node;

/// A host and its children. Either side can be missing: a host may be empty, and a child may name a host that is not
/// there.
#[derive(Clone, Default, PartialEq, Eq)]
struct Family {
    /// The children, sorted by hostname.
    children: Vec<Arc<Node>>,
    /// Only a tenant host that is not deprovisioned has an offer.
    offer: Option<Arc<Offer>>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Families(OrdMap<Hostname, Arc<Family>>);

impl Families {
    pub(super) fn of(nodes: &OrdMap<Hostname, Arc<Node>>) -> Self {
        let mut families = BTreeMap::<&Hostname, Family>::new();
        for node in nodes.values() {
            if let Some(parent) = &node.parent {
                families.entry(parent).or_default().children.push(node.clone());
            }
        }
        for host in nodes.values().filter(|node| Offer::is_made_by(node)) {
            let family = families.entry(&host.hostname).or_default();
            family.offer = Some(Arc::new(Offer::new(host, &family.children)));
        }
        Self(families.into_iter().map(|(hostname, family)| (hostname.clone(), Arc::new(family))).collect())
    }

    pub(crate) fn children_of(&self, host: &Hostname) -> &[Arc<Node>] {
        self.0.get(host).map_or(&[], |family| &family.children)
    }

    pub(crate) fn offer(&self, host: &Hostname) -> Option<&Offer> {
        self.0.get(host)?.offer.as_deref()
    }

    pub(super) fn offers(&self) -> impl Iterator<Item = &Arc<Offer>> {
        self.0.values().filter_map(|family| family.offer.as_ref())
    }

    pub(super) fn update(&mut self, before: Option<&Arc<Node>>, after: Option<&Arc<Node>>, offers: &mut Offers) {
        let Some(hostname) = before.or(after).map(|node| &node.hostname) else { return };
        let [old_parent, new_parent] = [before, after].map(|node| node?.parent.as_ref());
        if let Some(parent) = old_parent.filter(|_| old_parent != new_parent) {
            self.edit(parent, offers, |children, _| children.retain(|child| child.hostname != *hostname));
        }
        if let (Some(parent), Some(node)) = (new_parent, after) {
            self.edit(parent, offers, |children, _| {
                let position = children.partition_point(|child| child.hostname < *hostname);
                match children.get_mut(position).filter(|child| child.hostname == *hostname) {
                    Some(child) => *child = node.clone(),
                    None => children.insert(position, node.clone()),
                }
            });
        }
        let [old_host, new_host] = [before, after].map(|node| node.filter(|node| Offer::is_made_by(node)));
        if old_host.or(new_host).is_some() {
            self.edit(hostname, offers, |_, host| *host = new_host.cloned());
        }
    }

    /// Changes a family's children or host, and then its offer if that is no longer the same.
    fn edit(
        &mut self,
        hostname: &Hostname,
        offers: &mut Offers,
        change: impl FnOnce(&mut Vec<Arc<Node>>, &mut Option<Arc<Node>>),
    ) {
        let family = Arc::make_mut(self.0.entry(hostname.clone()).or_default());
        let mut host = family.offer.as_ref().map(|offer| offer.host.clone());
        change(&mut family.children, &mut host);
        let offer = host.map(|host| Offer::new(&host, &family.children));
        if offer.as_ref() != family.offer.as_deref() {
            let offer = offer.map(Arc::new);
            offers.update(family.offer.as_ref(), offer.as_ref());
            family.offer = offer;
        }
        if family.children.is_empty() && family.offer.is_none() {
            self.0.remove(hostname);
        }
    }
}
