//! Query parameters.

use std::collections::BTreeSet;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use types::{abridged, nearest};

use super::contract::{Contract, Describe, Parameter};
use crate::error::ApiError;

/// The query parameters that `query!` declares as a struct. A handler may take several such structs.
pub(crate) struct Query<T>(pub(crate) T);

pub(crate) trait QueryParameters: Sized {
    fn read(params: &Params) -> Result<Self, ApiError>;
    fn parameters() -> Vec<Parameter>;
}

/// Declares a struct of query parameters. Each field has a description, a type, and the method of `Params` that reads
/// it. `as "name"` gives a parameter another name than its field, and `=> {…}` another schema than its type.
macro_rules! query {
    ($name:ident:
        $(#[doc = $doc:literal] $field:ident $(as $wire:literal)?: $type:ty = $reader:ident $(=> $schema:tt)?,)+
    ) => {
        pub(crate) struct $name {
            $(pub(crate) $field: $type,)+
        }

        impl $crate::http::QueryParameters for $name {
            fn read(params: &$crate::http::Params) -> Result<Self, $crate::error::ApiError> {
                Ok(Self { $($field: params.$reader([$($wire,)? stringify!($field)][0])?,)+ })
            }

            fn parameters() -> Vec<$crate::http::Parameter> {
                vec![$({
                    let parameter = $crate::http::Parameter::of::<$type>([$($wire,)? stringify!($field)][0], $doc);
                    $(let parameter = $crate::http::Parameter { schema: |_| schemars::json_schema!($schema), ..parameter };)?
                    parameter
                },)+]
            }
        }
    };
}
pub(crate) use query;

query! { Force:
    /// Does it although a rule speaks against it
    force: bool = switch,
}

impl<T: QueryParameters, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        T::read(&Params::of(&parts.uri)).map(Self)
    }
}

impl<T: QueryParameters> Describe for Query<T> {
    fn describe(contract: &mut Contract) {
        contract.query.extend(T::parameters());
    }
}

/// A query string, as names and values.
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    pub(crate) fn of(uri: &Uri) -> Self {
        Self(form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }

    /// Refuses every parameter that is not `known`, so that a mistyped `dry_run` is never taken for a real run.
    pub(crate) fn only(&self, known: &[&str]) -> Result<(), ApiError> {
        let Some((name, _)) = self.0.iter().find(|(name, _)| !known.contains(&name.as_str())) else { return Ok(()) };
        let remedy = match nearest(name, known.iter().copied()) {
            Some(word) => format!("did you mean '{word}'?"),
            None if known.is_empty() => "this route has none".into(),
            None => format!("use {}", known.join(", ")),
        };
        Err(ApiError::bad_request(format!("unknown parameter '{}'; {remedy}", abridged(name))))
    }

    /// Refuses misspellings of a parameter that would do harm if it were ignored, as unknown ones are on some routes.
    pub(super) fn refuse_other_spellings_of(&self, known: &str) -> Result<(), ApiError> {
        let letters = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
        match self.0.iter().find(|(name, _)| name != known && letters(name) == letters(known)) {
            Some((name, _)) => {
                Err(ApiError::bad_request(format!("unknown parameter '{}'; did you mean '{known}'?", abridged(name))))
            }
            None => Ok(()),
        }
    }

    /// Refuses an empty value for a parameter of the filter `T`, since an empty filter would match every node.
    pub(crate) fn refuse_empty<T: QueryParameters>(&self) -> Result<(), ApiError> {
        let is_empty = |name: &&str| self.get(name).is_some() && self.words(name).next().is_none();
        T::parameters().iter().map(|parameter| parameter.name).find(is_empty).map_or(Ok(()), |name| {
            Err(ApiError::bad_request(format!("the parameter {name} is empty; give it a value, or leave it out")))
        })
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.values(name).next()
    }

    fn once(&self, name: &str) -> Result<Option<&str>, ApiError> {
        if self.values(name).nth(1).is_some() {
            return Err(ApiError::bad_request(format!("the parameter {name} is given twice; give it once")));
        }
        Ok(self.get(name))
    }

    /// The words of a list, which commas and white space divide. The parameter may be given more than once.
    pub(crate) fn words(&self, name: &str) -> impl Iterator<Item = &str> {
        let words = self.values(name).flat_map(|value| value.split(|c: char| c == ',' || c.is_whitespace()));
        words.filter(|word| !word.is_empty())
    }

    /// Reads a parameter that may be given only once.
    pub(crate) fn one<T: FromStr<Err: Into<ApiError>>>(&self, name: &str) -> Result<Option<T>, ApiError> {
        self.once(name)?.map(str::parse).transpose().map_err(Into::into)
    }

    /// Reads the first value of a parameter, and ignores any others.
    pub(crate) fn first<T: FromStr<Err: Into<ApiError>>>(&self, name: &str) -> Result<Option<T>, ApiError> {
        self.get(name).map(str::parse).transpose().map_err(Into::into)
    }

    /// Reads the first value of a parameter. A missing one is read as empty text, which most types refuse.
    pub(crate) fn required<T: FromStr<Err: Into<ApiError>>>(&self, name: &str) -> Result<T, ApiError> {
        self.get(name).unwrap_or_default().parse().map_err(Into::into)
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, ApiError> {
        let wrong = |_| ApiError::bad_request(format!("the parameter {name} must be a whole number, within its range"));
        self.once(name)?.map(|value| value.parse().map_err(wrong)).transpose()
    }

    /// Reads a parameter that must be `true` or `false`, if it is there.
    pub(crate) fn flag(&self, name: &str) -> Result<Option<bool>, ApiError> {
        let wrong = |_| ApiError::bad_request(format!("the parameter {name} must be true or false"));
        self.once(name)?.map(|value| value.to_ascii_lowercase().parse().map_err(wrong)).transpose()
    }

    /// Reads a flag whose default is false.
    pub(crate) fn switch(&self, name: &str) -> Result<bool, ApiError> {
        Ok(self.flag(name)?.unwrap_or(false))
    }

    /// Reads a list whose words must all be valid. An empty list sets no condition.
    pub(crate) fn set<T: FromStr<Err: Into<ApiError>> + Ord>(
        &self,
        name: &str,
    ) -> Result<Option<BTreeSet<T>>, ApiError> {
        parse_all(self.words(name))
    }

    /// Reads names that may have commas or spaces in them, so that each is a parameter of its own.
    pub(crate) fn each<T: FromStr<Err: Into<ApiError>> + Ord>(
        &self,
        name: &str,
    ) -> Result<Option<BTreeSet<T>>, ApiError> {
        parse_all(self.values(name).filter(|value| !value.is_empty()))
    }
}

fn parse_all<'a, T: FromStr<Err: Into<ApiError>> + Ord>(
    texts: impl Iterator<Item = &'a str>,
) -> Result<Option<BTreeSet<T>>, ApiError> {
    let set = texts.map(str::parse).collect::<Result<BTreeSet<T>, _>>().map_err(Into::into)?;
    Ok((!set.is_empty()).then_some(set))
}
