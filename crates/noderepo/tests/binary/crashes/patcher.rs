//! A client that counts upwards in two fields of its hosts, and remembers what it was told.

use std::collections::BTreeMap;

use serde_json::json;

use crate::harness::*;

pub(super) struct Patcher {
    /// The count of each host.
    acknowledged: BTreeMap<String, u64>,
    /// The host whose next count was sent and never answered.
    in_flight: Option<String>,
}

impl Patcher {
    pub(super) fn new(hosts: impl Iterator<Item = usize>) -> Self {
        Self { acknowledged: hosts.map(|number| (format!("h{number}"), 0)).collect(), in_flight: None }
    }

    pub(super) fn write_until_cut_off(&mut self, api: &Api) {
        while self.in_flight.is_none() {
            let (host, count) = self.acknowledged.iter_mut().min_by_key(|(_, count)| **count).unwrap();
            let fields = json!({"failCount": *count + 1, "modelName": (*count + 1).to_string()});
            match api.try_call("PATCH", &format!("/nodes/v2/node/{host}"), &fields) {
                Ok(answer) => {
                    answer.ok();
                    *count += 1;
                }
                Err(_) => self.in_flight = Some(host.clone()),
            }
        }
    }

    /// Holds the hosts against what was acknowledged, and learns what became of the patch in flight.
    pub(super) fn verify(&mut self, api: &Api) {
        let in_flight = self.in_flight.take();
        for (host, count) in &mut self.acknowledged {
            let node = api.node(host);
            if in_flight.as_ref() == Some(host) && node["failCount"] == *count + 1 {
                *count += 1;
            }
            assert_eq!(node["failCount"], *count, "{host}");
            assert_eq!(node["modelName"].as_str().unwrap_or("0"), count.to_string(), "{host} has half a patch");
        }
    }
}
