//! Lists in pages. A page ends with the name to continue after, so items that come and go meanwhile shift nothing.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use api::LONGEST_LIST;
use rules::filter::Filter;
use serde::Serialize;
use types::Invalid;
use zone::{Node, Zone};

use super::{Answer, Params, lists, query};
use crate::app::App;
use crate::error::ApiError;

query! { Page:
    /// A part of the name, in any letter case
    search: Option<String> = first,
    /// The length of a page. Without it, the answer is the whole list
    limit: Option<usize> = page_length => {"type": "integer", "minimum": 1, "maximum": LONGEST_LIST},
    /// The `next` of the page before
    after: String = required,
}

impl Params {
    fn page_length(&self, name: &str) -> Result<Option<usize>, ApiError> {
        let wrong = || ApiError::bad_request(format!("the parameter {name} must be from 1 to {LONGEST_LIST}"));
        let read = |text: &str| text.parse().ok().filter(|limit| (1..=LONGEST_LIST).contains(limit)).ok_or_else(wrong);
        self.get(name).map(read).transpose()
    }
}

impl Page {
    pub(crate) fn after<K: FromStr<Err = Invalid>>(&self) -> Result<Option<K>, Invalid> {
        (!self.after.is_empty()).then(|| self.after.parse()).transpose()
    }

    /// The part of a name that is searched for, in lower case.
    pub(crate) fn search(&self) -> Option<String> {
        self.search.as_ref().map(|text| text.trim().to_ascii_lowercase())
    }

    /// A snapshot, and the nodes that this page reaches among those that match.
    pub(crate) async fn select(
        &self,
        app: &App,
        filter: Filter,
        is_shown: impl Fn(&Node) -> bool + Send + 'static,
    ) -> Result<(Arc<Zone>, Vec<Arc<Node>>), ApiError> {
        app.select_page(Filter { name_has: self.search(), ..filter }, self.after()?, self.reach(), is_shown).await
    }

    /// How many items to find. One item more than the page shows proves that another page follows.
    pub(crate) fn reach(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| limit + 1)
    }

    /// Streams an answer of type `A`, whose field `name` lists the views of the items.
    pub(crate) fn answer<A, T: Send + 'static, K: Display, V: Serialize + Send + 'static>(
        &self,
        app: &App,
        name: &str,
        mut items: Vec<T>,
        key: fn(&T) -> &K,
        view: impl Fn(T) -> V + Send + 'static,
    ) -> Answer<A> {
        let has_more = self.limit.is_some_and(|limit| items.len() > limit);
        items.truncate(self.limit.unwrap_or(usize::MAX));
        let next = serde_json::json!(items.last().filter(|_| has_more).map(|last| key(last).to_string()));
        let closing = if has_more { format!(",\"next\":{next}}}") } else { "}".into() };
        Ok(lists([(format!("{{\"{name}\":"), app.hold(items)?.map(view))], closing))
    }
}
