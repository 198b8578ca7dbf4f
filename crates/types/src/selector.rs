//! Picking figures out of what a service publishes for Prometheus.

use std::fmt;
use std::str::FromStr;

use crate::text::{Invalid, text_form};

/// The series of one name that have some labels, written `requests_total{method="GET"}`.
#[derive(Clone, PartialEq, Eq)]
pub struct Selector {
    name: String,
    /// Each value is as it was written, escapes and all.
    labels: Vec<(String, String)>,
}

impl Selector {
    /// The finite values of the matching series, on a page in Prometheus's text format.
    pub fn values<'a>(&'a self, page: &'a str) -> impl Iterator<Item = f64> + 'a {
        page.lines().filter(|line| line.starts_with(&self.name)).filter_map(|line| {
            let (series, rest) = Self::read(line)?;
            let is_match = series.name == self.name && self.labels.iter().all(|it| series.labels.contains(it));
            rest.split_whitespace().next()?.parse().ok().filter(|value: &f64| is_match && value.is_finite())
        })
    }

    /// Reads a selector from the start of `text`, and also returns the text that follows.
    fn read(text: &str) -> Option<(Self, &str)> {
        let (name, rest) = identifier(text)?;
        let mut selector = Self { name, labels: Vec::new() };
        let Some(mut rest) = rest.strip_prefix('{') else { return Some((selector, rest)) };
        loop {
            if let Some(rest) = rest.trim_start().strip_prefix('}') {
                return Some((selector, rest));
            }
            let (label, after) = identifier(rest)?;
            let (value, after) = quoted(after.strip_prefix('=')?)?;
            selector.labels.push((label, value));
            rest = after.strip_prefix(',').unwrap_or(after);
        }
    }
}

fn identifier(text: &str) -> Option<(String, &str)> {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_:".contains(c)).unwrap_or(text.len());
    let (name, rest) = text.split_at_checked(end).filter(|_| end > 0)?;
    Some((name.into(), rest.trim_start()))
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let text = text.trim_start().strip_prefix('"')?;
    let mut is_escaped = false;
    let end = text.find(|c| {
        let is_end = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    })?;
    Some((text.get(..end)?.into(), text.get(end + 1..)?.trim_start()))
}

impl FromStr for Selector {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let whole = Self::read(text).filter(|(_, rest)| rest.trim().is_empty());
        let remedy = r#"write a name, with any labels that must be equal, as in requests_total{method="GET"}"#;
        whole.map(|(selector, _)| selector).ok_or_else(|| Invalid::new("metric", text, remedy))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = Vec::from_iter(self.labels.iter().map(|(label, value)| format!("{label}=\"{value}\"")));
        if labels.is_empty() { f.write_str(&self.name) } else { write!(f, "{}{{{}}}", self.name, labels.join(",")) }
    }
}

text_form!(Selector, "metric");

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = r#"# TYPE calls_total counter
calls_total{method="GET",path="/a,b} \"c\""} 10 1700000000
calls_total{method="GET",} 2e1
calls_total{method="PUT"} 4
calls_total{method="HEAD"} NaN
calls_total_bytes 1000
up 1"#;

    #[test]
    fn a_selector_finds_the_series_that_have_its_name_and_its_labels() {
        let sum = |text: &str| text.parse::<Selector>().unwrap().values(PAGE).sum::<f64>();
        assert_eq!(
            ["calls_total", r#"calls_total { method = "GET" }"#, "up", "calls"].map(sum),
            [34.0, 30.0, 1.0, 0.0]
        );
        assert_eq!(sum(r#"calls_total{path="/a,b} \"c\""}"#), 10.0);
    }

    #[test]
    fn a_query_is_no_selector() {
        for text in ["", "rate(calls_total[1m])", r#"calls_total{method!="GET"}"#, "calls_total{method=GET}"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
