//! Reading another zone's answer to `GET /nodes/v2/node/?recursive=true`, one node at a time.

use std::fmt;
use std::io::BufRead;
use std::sync::Arc;

use api::JsonError;
use rules::inventory::Importer;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use types::Timestamp;
use zone::{Settings, Zone};

use crate::vespa::translate::imported_node;

#[derive(Debug, thiserror::Error)]
pub enum ListError {
    #[error(transparent)]
    Read(std::io::Error),
    #[error(transparent)]
    Content(JsonError),
}

const EXPECTED: &str = "the answer to GET /nodes/v2/node/?recursive=true";

/// The zone that a node list describes. The list is never held in memory.
pub fn read_node_list(json: impl BufRead, settings: Arc<Settings>, now: Timestamp) -> Result<Zone, ListError> {
    let mut importer = Importer::new(settings);
    let mut reader = serde_json::Deserializer::from_reader(json);
    match reader.deserialize_map(Listing(&mut importer)).and_then(|()| reader.end()) {
        Ok(()) => Ok(importer.finish(now)),
        Err(error) if error.is_io() => Err(ListError::Read(error.into())),
        Err(error) => {
            let mut json_error = JsonError::new(Vec::new(), &error);
            if json_error.problem.contains("'state' is missing") {
                json_error.problem = format!("this node is only a link; the file must be {EXPECTED}");
            }
            Err(ListError::Content(json_error))
        }
    }
}

/// Visits both the object and the array of nodes in it.
struct Listing<'a>(&'a mut Importer);

impl<'de> Visitor<'de> for Listing<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(EXPECTED)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut has_nodes = false;
        while let Some(key) = fields.next_key::<String>()? {
            if key == "nodes" {
                fields.next_value_seed(Listing(self.0))?;
                has_nodes = true;
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        if has_nodes {
            Ok(())
        } else {
            Err(de::Error::custom(format!("there is no \"nodes\" here; the file must be {EXPECTED}")))
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut nodes: A) -> Result<(), A::Error> {
        while let Some(listed) = nodes.next_element::<api::vespa::nodes_v2::Node>()? {
            let hostname = listed.hostname.clone();
            let node = imported_node(listed).map_err(|error| de::Error::custom(format!("{hostname}: {error}")))?;
            self.0.add(node).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Listing<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}
