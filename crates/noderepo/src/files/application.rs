//! The application file.

use std::collections::BTreeMap;

use api::ClientError;
use api::zone_v1::Document;
use serde::de::DeserializeOwned;
use types::{ApplicationId, ClusterId};

use super::Source;
use super::recipe::{expand, needs_expansion};
use crate::problem::Problem;

pub(crate) struct ApplicationFile {
    pub(crate) id: ApplicationId,
    pub(crate) document: Document,
    /// The load with which each cluster is drilled.
    pub(crate) loads: BTreeMap<ClusterId, drill::Load>,
    source: Source,
}

/// Reads TOML, or JSON, which is told by the brace that no TOML file starts with.
fn parse<T: DeserializeOwned>(source: &Source) -> Result<T, Problem> {
    if source.is_json() { source.json() } else { source.toml("an application file") }
}

impl ApplicationFile {
    pub(crate) fn read(source: Source) -> Result<Self, Problem> {
        let (document, loads): (Document, _) = match parse(&source).ok().filter(needs_expansion) {
            Some(tree) => expand(tree, &source)?,
            None => (parse(&source)?, BTreeMap::new()),
        };
        let missing =
            || source.problem("it names no application; begin it with a line like id = \"shop.search.default\"");
        Ok(Self { id: document.id.clone().ok_or_else(missing)?, document, loads, source })
    }

    /// The server's refusal of this document, at the line that it concerns.
    pub(crate) fn explain(&self, error: ClientError) -> Problem {
        let span = if let ClientError::Refused(body) = &error { self.source.span_of_key(&body.path) } else { None };
        match span {
            Some(span) => self.source.locate(span, error.into()),
            None => error.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Document, String> {
        ApplicationFile::read(Source::new("app", text)).map(|file| file.document).map_err(|problem| problem.to_string())
    }

    #[test]
    fn a_document_is_the_same_in_toml_and_json() {
        let toml = "id = 'a.b.c'\r\n[clusters.web]\r\ntype = 'Container'\r\nnodes = [2, 4]\r\nresources.vcpu = 1.5\r\n";
        let json = r#"{"id": "a.b.c", "clusters": {"web": {"type": "container", "nodes": [2, 4], "resources": {"vcpu": 1.5}}}}"#;
        assert_eq!(read(toml).unwrap(), read(json).unwrap());
    }

    #[test]
    fn an_unknown_key_is_named_with_its_line_and_the_nearest_known_one() {
        let toml = "id = 'a.b.c'\n\n[clusters.web]\ntype = 'container'\nresources = { memory = 8 }\n";
        assert_eq!(read(toml).unwrap_err(), "app, line 5: unknown key 'memory'; did you mean 'memory_gb'?");
        assert_eq!(
            read("{\n\"cluster\": {}}").unwrap_err(),
            "app, line 2: unknown key 'cluster'; did you mean 'clusters'?"
        );
    }

    #[test]
    fn an_error_in_a_shared_key_has_its_own_line() {
        let toml = |line| format!("[clusters.web]\ntype = 'container'\n{line}\nnodes = 2\n");
        let json = |line| format!("{{\"clusters\": {{\"web\": {{\n\"quorum\": true,\n{line},\n\"nodes\": 2}}}}}}");
        for (text, expected) in [
            (toml("qourum = true"), "unknown key 'qourum'; did you mean 'quorum'?"),
            (toml("resources.disk_speed = 'warp'"), "'warp' is not a valid disk speed"),
            (json(r#""resources": {"gpu_typ": "T4"}"#), "unknown key 'gpu_typ'; did you mean 'gpu_type'?"),
            (json(r#""keep_data": "long""#), "'long' is not a valid length of time"),
            (json(r#""quorum": false"#), "duplicate field `quorum`"),
        ] {
            let problem = read(&text).unwrap_err();
            assert!(problem.starts_with(&format!("app, line 3: {expected}")), "{problem}");
        }
    }

    #[test]
    fn another_kind_of_file_is_called_that() {
        assert!(read("hostname,vcpu\nh1,4\n").unwrap_err().starts_with("app, line 1: an application file is in TOML"));
    }
}
