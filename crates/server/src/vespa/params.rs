//! Vespa's lenient ways of reading query parameters.

use std::str::FromStr;

use crate::http::{ApiError, Params, query};

query! { LenientForce:
    /// Does it although a rule speaks against it
    force: bool = is_true,
}

impl Params {
    /// Reads anything but `true` as false.
    pub(super) fn is_true(&self, name: &str) -> Result<bool, ApiError> {
        Ok(self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true")))
    }

    /// Reads a list of names. A name that nothing could have is no error, and matches nothing.
    pub(super) fn names<T: FromStr, C: FromIterator<T>>(&self, name: &str) -> Result<Option<C>, ApiError> {
        Ok(self.words(name).next().map(|_| self.words(name).filter_map(|word| word.parse().ok()).collect()))
    }
}
