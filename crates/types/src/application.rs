//! The id of an application.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::Inline;
use crate::names::Tenant;
use crate::text::{Invalid, is_word, text_form};

/// An application's id, written `tenant.application.instance`. Ids sort by tenant first, so a tenant's applications are
/// neighbours.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ApplicationId(Inline);

impl ApplicationId {
    pub fn new(tenant: &str, application: &str, instance: &str) -> Result<Self, Invalid> {
        format!("{tenant}.{application}.{instance}").parse()
    }

    /// The default instance of an application whose name is written in the program.
    pub fn fixed(tenant: &Tenant, application: &'static str) -> Self {
        Self(format!("{tenant}.{application}.default").into())
    }

    /// A bound that sorts just before all of a tenant's applications.
    pub fn before_all_of(tenant: &Tenant) -> Self {
        Self(format!("{tenant}..").into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn has_capitals(&self) -> bool {
        self.0.bytes().any(|byte| byte.is_ascii_uppercase())
    }

    /// Tenant, application and instance.
    pub fn parts(&self) -> [&str; 3] {
        let mut parts = self.0.split('.');
        [(); 3].map(|()| parts.next().unwrap_or_default())
    }

    pub fn tenant(&self) -> Tenant {
        let [tenant, ..] = self.parts();
        tenant.parse().unwrap_or(Tenant::fixed(""))
    }

    pub fn belongs_to(&self, tenant: &Tenant) -> bool {
        self.0.strip_prefix(tenant.as_str()).is_some_and(|rest| rest.starts_with('.'))
    }

    /// `tenant:application:instance`, the spelling of some fields in `/nodes/v2`.
    pub fn with_colons(&self) -> String {
        self.0.replace('.', ":")
    }
}

impl FromStr for ApplicationId {
    type Err = Invalid;

    /// Parses an id that is written with dots or with colons.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let separator = if text.contains(':') { ':' } else { '.' };
        if text.split(separator).count() != 3 || !text.split(separator).all(|part| is_word(part, b"-_", 256)) {
            let remedy = "write tenant.application.instance, such as shop.search.default, \
                          each part being up to 256 letters, digits, '-' and '_'";
            return Err(Invalid::new("application id", text, remedy));
        }
        Ok(Self(if separator == ':' { text.replace(':', ".").into() } else { text.into() }))
    }
}

impl Ord for ApplicationId {
    fn cmp(&self, other: &Self) -> Ordering {
        // The end of a part must sort before any character that could continue it.
        let rank = |byte: u8| if byte == b'.' { 0 } else { byte };
        let ours = self.0.as_bytes();
        let theirs = other.0.as_bytes();
        let alike =
            8 * ours.as_chunks::<8>().0.iter().zip(theirs.as_chunks::<8>().0).take_while(|(a, b)| a == b).count();
        match ours.iter().zip(theirs).skip(alike).find(|(ours, theirs)| ours != theirs) {
            Some((&ours, &theirs)) => rank(ours).cmp(&rank(theirs)),
            None => ours.len().cmp(&theirs.len()),
        }
    }
}

impl PartialOrd for ApplicationId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

text_form!(ApplicationId, "application id", "examples": ["shop.search.default"]);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_sort_part_by_part() {
        let id = |text: &str| text.parse::<ApplicationId>().unwrap();
        assert!(id("shop.z.default") < id("shop-eu.a.default"));
        assert!(ApplicationId::before_all_of(&Tenant::fixed("shop")) < id("shop.-.default"));
        assert_eq!(id("shop:search:default"), id("shop.search.default"));
    }

    #[test]
    fn an_id_has_exactly_three_parts() {
        for bad in ["shop.search", "a.b.c.d", "a..c", "a:b.c:d", ""] {
            assert!(bad.parse::<ApplicationId>().is_err(), "{bad}");
        }
    }
}
