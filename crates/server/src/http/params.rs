//! Query parameters.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use types::{Invalid, abridged, nearest};

use super::Refusal;

#[derive(Clone)]
pub(crate) struct Params(Vec<(String, String)>);

impl<S: Send + Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts))
    }
}

impl Params {
    pub(super) fn of(parts: &Parts) -> Self {
        Self(form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }

    /// Refuses any other parameter, so that a mistyped `dry_run` is never taken for a real run.
    pub(crate) fn only(&self, known: impl Iterator<Item = &'static str> + Clone) -> Result<(), Refusal> {
        let Some((name, _)) = self.0.iter().find(|(name, _)| known.clone().all(|it| it != name)) else { return Ok(()) };
        let known = Vec::from_iter(known);
        let remedy = match nearest(name, known.iter().copied()) {
            Some(word) => format!("did you mean '{word}'?"),
            None if known.is_empty() => "this route has none".into(),
            None => format!("use {}", known.join(", ")),
        };
        Err(Refusal::bad_request(format!("unknown parameter '{}'; {remedy}", abridged(name))))
    }

    /// For routes that ignore unknown parameters, where ignoring this one would do harm.
    pub(super) fn refuse_other_spellings_of(&self, known: &str) -> Result<(), Refusal> {
        let letters = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
        match self.0.iter().find(|(name, _)| name != known && letters(name) == letters(known)) {
            Some((name, _)) => {
                Err(Refusal::bad_request(format!("unknown parameter '{}'; did you mean '{known}'?", abridged(name))))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// As `/nodes/v2` has it: anything but `true` is false.
    pub(crate) fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn once(&self, name: &str) -> Result<Option<&str>, Refusal> {
        if self.0.iter().filter(|(key, _)| key == name).nth(1).is_some() {
            return Err(Refusal::bad_request(format!("the parameter {name} is given twice; give it once")));
        }
        Ok(self.get(name))
    }

    /// A parameter that takes one value.
    pub(crate) fn one<T: FromStr<Err = Invalid>>(&self, name: &str) -> Result<Option<T>, Refusal> {
        Ok(self.once(name)?.map(str::parse).transpose()?)
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let wrong = |_| Refusal::bad_request(format!("the parameter {name} must be a whole number, within its range"));
        self.once(name)?.map(|value| value.parse().map_err(wrong)).transpose()
    }

    /// A parameter that must be `true` or `false`, if it is there.
    pub(crate) fn flag(&self, name: &str) -> Result<Option<bool>, Refusal> {
        let read = |value: &str| value.to_ascii_lowercase().parse().ok();
        let wrong = || Refusal::bad_request(format!("the parameter {name} must be true or false"));
        self.once(name)?.map(|value| read(value).ok_or_else(wrong)).transpose()
    }

    /// The words of a list, which commas and white space divide. It may be given more than once.
    pub(crate) fn words<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let values = self.0.iter().filter(move |(key, _)| key == name);
        values
            .flat_map(|(_, value)| value.split(|c: char| c == ',' || c.is_whitespace()))
            .filter(|word| !word.is_empty())
    }

    /// A list whose words must all be valid. An empty one sets no condition.
    pub(crate) fn set<T: FromStr<Err = Invalid> + Ord>(&self, name: &str) -> Result<Option<BTreeSet<T>>, Invalid> {
        let set: BTreeSet<T> = self.words(name).map(str::parse).collect::<Result<_, _>>()?;
        Ok((!set.is_empty()).then_some(set))
    }

    /// A list of names that may have commas or spaces in them, so that each is a parameter of its own.
    pub(crate) fn each<T: FromStr<Err = Invalid> + Ord>(&self, name: &str) -> Result<Option<BTreeSet<T>>, Invalid> {
        let values = self.0.iter().filter(|(key, value)| key == name && !value.is_empty());
        let set: BTreeSet<T> = values.map(|(_, value)| value.parse()).collect::<Result<_, _>>()?;
        Ok((!set.is_empty()).then_some(set))
    }

    /// A list of names, in which one that nothing could have just matches nothing.
    pub(crate) fn names<T: FromStr + Ord>(&self, name: &str) -> Option<BTreeSet<T>> {
        self.words(name).next().map(|_| self.words(name).filter_map(|word| word.parse().ok()).collect())
    }
}
