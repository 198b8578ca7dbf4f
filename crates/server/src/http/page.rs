//! Lists in pages. A page ends with the name to go on after, so what comes and goes meanwhile shifts nothing.

use std::fmt::Display;
use std::str::FromStr;

use api::LONGEST_LIST;
use serde::Serialize;
use types::Invalid;

use super::{Answer, Params, Refusal, lists};
use crate::App;

pub(crate) struct Page<K> {
    pub(crate) after: Option<K>,
    /// With none, it is the whole list.
    limit: Option<usize>,
}

impl<K: FromStr<Err = Invalid> + Display> Page<K> {
    pub(crate) fn of(params: &Params) -> Result<Self, Refusal> {
        let limit = |text: &str| {
            let limit = text.parse().ok().filter(|limit| (1..=LONGEST_LIST).contains(limit));
            limit.ok_or_else(|| Refusal::bad_request(format!("the parameter limit must be from 1 to {LONGEST_LIST}")))
        };
        let after = params.get("after").filter(|after| !after.is_empty()).map(str::parse).transpose()?;
        Ok(Self { after, limit: params.get("limit").map(limit).transpose()? })
    }

    /// How many items to find. One more than it shows tells that there is another page.
    pub(crate) fn reach(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| limit + 1)
    }

    pub(crate) fn answer<T: Send + 'static, V: Serialize + Send + 'static>(
        &self,
        app: &App,
        (name, mut items): (&str, Vec<T>),
        key: fn(&T) -> &K,
        view: impl Fn(T) -> V + Send + 'static,
    ) -> Answer {
        let has_more = self.limit.is_some_and(|limit| items.len() > limit);
        items.truncate(self.limit.unwrap_or(usize::MAX));
        let next = serde_json::json!(items.last().filter(|_| has_more).map(|last| key(last).to_string()));
        let closing = if has_more { format!(",\"next\":{next}}}") } else { "}".into() };
        Ok(lists([(format!("{{\"{name}\":"), app.hold(items)?.map(view))], closing))
    }
}
