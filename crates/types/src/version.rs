//! Versions of software and of operating systems.

use std::fmt;
use std::str::FromStr;

use smol_str::SmolStr;

use crate::text::{Invalid, is_word, text_form};

/// A version, written `major.minor.micro` with an optional `.qualifier`. Missing numbers are 0, and `0.0.0` stands for
/// no version.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    numbers: [u32; 3],
    qualifier: SmolStr,
}

impl Version {
    pub fn major(&self) -> u32 {
        let [major, ..] = self.numbers;
        major
    }

    pub fn numbers(&self) -> [u32; 3] {
        self.numbers
    }

    /// The same numbers with another qualifier.
    pub fn qualified(&self, qualifier: &str) -> Result<Self, Invalid> {
        format!("{}.{qualifier}", Self { numbers: self.numbers, qualifier: SmolStr::default() }).parse()
    }

    /// This version, unless it is the one that stands for none.
    pub fn stated(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }
}

impl FromStr for Version {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid =
            || Invalid::new("version", text, "write up to three numbers and a word, as in 8.1.2 or 8.1.2.rc1");
        let mut version = Self::default();
        if text.is_empty() {
            return Ok(version);
        }
        let mut parts = text.splitn(4, '.');
        for (number, part) in version.numbers.iter_mut().zip(parts.by_ref()) {
            *number = part.parse().map_err(|_| invalid())?;
        }
        match parts.next() {
            Some(qualifier) if !is_word(qualifier, b"-_", 64) => return Err(invalid()),
            qualifier => version.qualifier = qualifier.unwrap_or_default().into(),
        }
        Ok(version)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, micro] = self.numbers;
        write!(f, "{major}.{minor}.{micro}")?;
        if self.qualifier.is_empty() { Ok(()) } else { write!(f, ".{}", self.qualifier) }
    }
}

text_form!(Version, "version", "examples": ["8.1.2"]);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_filled_out_and_compared_by_number() {
        let version = |text: &str| text.parse::<Version>().unwrap();
        assert_eq!(version("6.42").to_string(), "6.42.0");
        assert_eq!(version("6.42.0.rc1").to_string(), "6.42.0.rc1");
        assert!(version("6.9") < version("6.10"));
        assert_eq!(version("").stated(), None);
        assert!("latest".parse::<Version>().is_err() && "1.2.3.".parse::<Version>().is_err());
    }
}
