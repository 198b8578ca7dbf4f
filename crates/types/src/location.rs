//! Where files are kept outside the zone.

use std::fmt;
use std::str::FromStr;

use crate::text::{Invalid, text_form};

const LONGEST: usize = 1000;

/// A URI such as `s3://bucket/logs/` or `file:///srv/logs/`.
#[derive(Clone, PartialEq, Eq)]
pub struct Location {
    scheme: String,
    path: String,
}

impl Location {
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// The text that follows `://`, which ends with a slash.
    pub fn path(&self) -> &str {
        &self.path
    }
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

impl FromStr for Location {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (scheme, path) = text.split_once("://").unwrap_or_default();
        let path = path.strip_suffix('/').unwrap_or(path);
        let is_valid = match path.strip_prefix('/').filter(|_| scheme == "file") {
            Some(folder) => {
                folder.split('/').all(|it| !["", ".", ".."].contains(&it) && !it.contains(char::is_control))
            }
            None => scheme != "file" && is_plain(scheme) && path.split(['/', '-', '_', '.']).all(is_plain),
        };
        let remedy = "write it like s3://my-bucket/logs, in lower case, or like file:///srv/logs";
        (is_valid && text.len() <= LONGEST)
            .then(|| Self { scheme: scheme.into(), path: format!("{path}/") })
            .ok_or_else(|| Invalid::new("URI", text, remedy))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.path)
    }
}

text_form!(Location, "URI");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_gains_its_last_slash_and_cannot_lead_elsewhere() {
        for good in ["s3://my-bucket.region/my_123", "file:///srv/Old Logs"] {
            assert_eq!(good.parse::<Location>().unwrap().to_string(), format!("{good}/"));
        }
        for bad in [
            "ftp://domain/-dir/",
            "ftp://domain/a:b/",
            "s3://",
            "s3://a//b",
            "/srv/logs",
            "file://srv/logs",
            "file:///srv/../etc",
        ] {
            assert!(bad.parse::<Location>().is_err(), "{bad}");
        }
    }
}
