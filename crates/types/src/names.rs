//! Names. Short ones are held inline and long ones are shared, so a clone never allocates.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use smol_str::{SmolStr, StrExt, ToSmolStr};
use uuid::Uuid;

use crate::Inline;
use crate::text::{Invalid, is_word, text_form};

/// The labels of a host, or the labels that a cluster needs its hosts to have.
pub type Labels = BTreeMap<LabelKey, LabelValue>;

macro_rules! name {
    ($(#[$doc:meta])* $type:ident, $($rest:tt)+) => {
        name!($(#[$doc])* $type(SmolStr), $($rest)+);
    };
    ($(#[$doc:meta])* $type:ident($text:ident), $what:literal, $remedy:literal, $accept:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, Hash)]
        pub struct $type($text);

        impl Ord for $type {
            #[inline]
            fn cmp(&self, other: &Self) -> Ordering {
                compare(self.0.as_bytes(), other.0.as_bytes())
            }
        }

        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl $type {
            /// A name that is written in the program, and so needs no check.
            pub const fn fixed(text: &'static str) -> Self {
                Self($text::new_static(text))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $type {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                let accept: fn(&str) -> Option<$text> = $accept;
                accept(text).map(Self).ok_or_else(|| Invalid::new($what, text, $remedy))
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        text_form!($type, $what, "description": concat!("A ", $what, ": ", $remedy));
    };
}

/// The usual order of bytes. Most of a zone's time goes to comparing names, which mostly differ early.
#[inline]
fn compare(ours: &[u8], theirs: &[u8]) -> Ordering {
    match ours.as_chunks().0.iter().zip(theirs.as_chunks().0).find(|(a, b)| a != b) {
        Some((&a, &b)) => u64::from_be_bytes(a).cmp(&u64::from_be_bytes(b)),
        None => ours.cmp(theirs),
    }
}

/// One line that is neither blank nor padded.
fn line(text: &str) -> Option<SmolStr> {
    ((1..=256).contains(&text.len()) && text.trim() == text && !text.contains(char::is_control)).then(|| text.into())
}

name!(
    /// The identity of a node. As in DNS, letter case and a final dot mean nothing, and neither is kept.
    Hostname(Inline),
    "hostname",
    "use up to 253 letters, digits, '.', '-' and '_', starting with a letter or digit",
    |text| {
        let text = text.strip_suffix('.').unwrap_or(text);
        let valid = is_word(text, b".-_", 253)
            && !text.ends_with('.')
            && text.starts_with(|c: char| c.is_ascii_alphanumeric());
        let has_capitals = text.bytes().any(|it| it.is_ascii_uppercase());
        valid.then(|| if has_capitals { text.to_ascii_lowercase().into() } else { text.into() })
    }
);
name!(
    /// The owner of applications.
    Tenant,
    "tenant name",
    "use up to 256 letters, digits, '-' and '_'",
    |text| is_word(text, b"-_", 256).then(|| text.into())
);
name!(
    /// The name of a cluster within its application.
    ClusterId,
    "cluster name",
    "use up to 256 letters, digits, '-' and '_', with any '.' between them",
    |text| (is_word(text, b".-_", 256) && text.trim_matches('.') == text).then(|| text.into())
);
name!(
    /// The name of a region, a port, a secret or a role.
    Slug,
    "name",
    "use up to 63 lower-case letters, digits and '-', starting with a letter",
    |text| {
        let valid = is_word(text, b"-", 63)
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && !text.ends_with('-')
            && !text.contains(|c: char| c.is_ascii_uppercase());
        valid.then(|| text.into())
    }
);
name!(
    /// A container image, with or without a tag.
    Image,
    "image",
    "write it like registry.example/team/name:tag",
    |text| {
        let valid = is_word(text, b".-_/:@[]", 512) && !text.starts_with(['-', '.', '/']) && !text.contains("/.");
        valid.then(|| text.into())
    }
);
name!(
    /// The left side of a host label. Letter case means nothing.
    LabelKey,
    "label name",
    "use up to 128 letters, digits, '.', '/', '-' and '_'",
    |text| is_word(text, b"./-_", 128).then(|| text.to_ascii_lowercase_smolstr())
);
name!(
    /// The right side of a host label. Letter case means nothing.
    LabelValue,
    "label value",
    "use one line of up to 256 characters",
    |text| line(&text.to_lowercase())
);
name!(
    /// Hosts that may be lost together, such as a rack or an availability zone. Letter case means nothing, since
    /// taking one rack for two would put a cluster's copies side by side.
    FailureDomain,
    "failure domain",
    "use one line of up to 256 characters",
    |text| line(&text.to_lowercase())
);
name!(
    /// A network switch. Letter case means nothing.
    Switch,
    "switch name",
    "use one line of up to 256 characters",
    |text| line(&text.to_lowercase())
);
name!(
    /// A model of GPU, such as `T4`, which is kept in upper case.
    GpuType,
    "GPU type",
    "use one line of up to 256 characters",
    |text| line(&text.to_uppercase())
);
name!(
    /// The name of a kind of host in the zone file.
    FlavorName,
    "flavor name",
    "use one line of up to 256 characters",
    line
);

name!(
    /// The id of a feature flag.
    FlagId,
    "flag id",
    "use up to 256 letters, digits, '.', '-' and '_', starting with a letter or digit",
    |text| (is_word(text, b".-_", 256) && text.starts_with(|c: char| c.is_ascii_alphanumeric())).then(|| text.into())
);

name!(
    /// What a provider calls a machine, such as an instance id.
    MachineId,
    "machine id",
    "use one line of up to 256 characters",
    line
);
name!(
    /// A random token that is committed before a request which must take effect only once, however often it is sent.
    RequestToken,
    "request token",
    "use up to 64 letters, digits and '-'",
    |text| is_word(text, b"-", 64).then(|| text.into())
);
name!(
    /// A zone's random id, by which the zone tells its machines from others in the same account.
    ZoneId,
    "zone id",
    "use up to 64 letters, digits and '-'",
    |text| is_word(text, b"-", 64).then(|| text.into())
);

name!(
    /// The name of an environment variable.
    EnvName,
    "variable name",
    "use up to 256 letters, digits and '_'",
    |text| is_word(text, b"_", 256).then(|| text.into())
);
name!(
    /// The name of a file in a folder, which it cannot lead out of.
    FileName,
    "file name",
    "use up to 200 letters, digits, '.', '-' and '_', not starting with '.'",
    |text| (is_word(text, b".-_", 200) && !text.starts_with('.')).then(|| text.into())
);
name!(
    /// Who a service runs as.
    User,
    "user",
    "give a name or a number, with any group after ':', such as 1000:1000",
    |text| is_word(text, b".-_:", 128).then(|| text.into())
);
name!(
    /// A folder in a container, apart from those that the agent gives it.
    ContainerPath,
    "path",
    "give an absolute path outside /node, such as /var/lib/db",
    |text| {
        let mut parts = text.strip_prefix('/')?.trim_end_matches('/').split('/');
        let is_plain = parts.clone().all(|part| is_word(part, b".-_", 255) && !part.starts_with('.'));
        (is_plain && parts.next() != Some("node")).then(|| text.trim_end_matches('/').into())
    }
);

name!(Urn, "URN", "give an ARN or a project of up to 512 characters, without spaces", |text| {
    is_word(text, b".-_:/+=,@", 512).then(|| text.into())
});

name!(SnapshotId, "snapshot id", "`noderepo snapshots` lists them", |text| text
    .parse::<Uuid>()
    .ok()
    .map(|uuid| uuid.to_smolstr()));

impl From<Uuid> for SnapshotId {
    fn from(uuid: Uuid) -> Self {
        Self(uuid.to_smolstr())
    }
}

impl From<Uuid> for RequestToken {
    fn from(uuid: Uuid) -> Self {
        Self(uuid.to_smolstr())
    }
}

impl From<Uuid> for ZoneId {
    fn from(uuid: Uuid) -> Self {
        Self(uuid.to_smolstr())
    }
}

impl Image {
    /// The image's path, and its tag or digest with the sign before it.
    fn split(&self) -> (&str, &str) {
        let named = self.0.split('@').next().unwrap_or_default();
        let path = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(named, |(path, _)| path);
        self.0.split_at_checked(path.len()).unwrap_or_default()
    }

    /// The image's path without the last two segments, which are the repository.
    pub fn registry(&self) -> Option<&str> {
        self.split().0.rsplitn(3, '/').nth(2)
    }

    pub fn in_registry(&self, registry: &str) -> Self {
        let repository = self.registry().and_then(|own| self.0.strip_prefix(own)?.strip_prefix('/'));
        Self(format!("{registry}/{}", repository.unwrap_or(&self.0)).into())
    }

    pub fn tagged(&self, tag: &crate::Version) -> Self {
        Self(format!("{}:{tag}", self.split().0).into())
    }
}

impl Hostname {
    /// The name of a host's child when the host's pool gives none: `h1.example` has `h1-1.example`, `h1-2.example`…
    /// There is none if it would be too long.
    pub fn child(&self, number: usize) -> Option<Self> {
        let name = match self.0.split_once('.') {
            Some((stem, domain)) => format!("{stem}-{number}.{domain}"),
            None => format!("{self}-{number}"),
        };
        name.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostnames_ignore_case_and_refuse_what_could_leave_a_path() {
        assert_eq!("H1.Example.".parse(), Ok(Hostname::fixed("h1.example")));
        for bad in ["", " ", "..", "-rf", "a/b", "a b", &"a".repeat(254)] {
            assert!(bad.parse::<Hostname>().is_err(), "{bad}");
        }
    }

    #[test]
    fn children_are_numbered_in_the_first_label() {
        assert_eq!(Hostname::fixed("h1.a.example").child(2), Some(Hostname::fixed("h1-2.a.example")));
        assert_eq!(Hostname::fixed("h1").child(10), Some(Hostname::fixed("h1-10")));
    }
}
