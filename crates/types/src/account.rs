//! Cloud accounts.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::text::{Invalid, text_form};

/// A cloud account, written `cloud:account`, such as `aws:111222333444`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CloudAccount(Arc<str>);

impl CloudAccount {
    /// Parses an account, but takes `""` and `default` for no account.
    pub fn optional(text: &str) -> Result<Option<Self>, Invalid> {
        if matches!(text, "" | "default") { Ok(None) } else { text.parse().map(Some) }
    }
}

impl FromStr for CloudAccount {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (cloud, id) = text.split_once(':').unwrap_or(("aws", text));
        let valid = match cloud {
            "aws" => id.len() == 12 && id.bytes().all(|b| b.is_ascii_digit()),
            "azure" => {
                id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                    && id.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f' | b'-'))
            }
            "gcp" => (6..=30).contains(&id.len()) && id.parse::<crate::Slug>().is_ok(),
            _ => false,
        };
        if !valid {
            let remedy = "write aws:<12 digits>, azure:<subscription UUID> or gcp:<project>";
            return Err(Invalid::new("cloud account", text, remedy));
        }
        Ok(Self(format!("{cloud}:{id}").into()))
    }
}

impl fmt::Display for CloudAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

text_form!(CloudAccount, "cloud account");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cloud_has_its_own_form_of_id() {
        let read = |text| CloudAccount::optional(text).map(|account| account.map(|it| it.to_string()));
        assert_eq!(read("111222333444"), Ok(Some("aws:111222333444".into())));
        assert_eq!(read("default"), Ok(None));
        assert!(read("gcp:my-project").is_ok());
        assert!(read("azure:0a1b2c3d-0000-1111-2222-333344445555").is_ok());
        assert!(read("aws:123").is_err() && read("gcp:x").is_err() && read("moon:1").is_err());
    }
}
