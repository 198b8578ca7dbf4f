//! What a service says of itself, on its page for Prometheus.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use api::zone_v1::AssignedNode;
use types::{Scrape, Selector};

use super::Counter;
use crate::health::{self, ProbeError};

const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_PAGE: usize = 16 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Metrics {
    pub(super) query_rate: f64,
    pub(super) write_rate: f64,
    pub(super) memory: Option<f64>,
    pub(super) disk: Option<f64>,
    pub(super) is_out_of_service: bool,
    pub(super) is_redistributing: bool,
}

#[derive(Default)]
pub(super) struct Scraper {
    queries: Counter,
    writes: Counter,
    last: Metrics,
    pub(super) failure: Option<ProbeError>,
}

impl Scraper {
    /// A page that cannot be read leaves the figures as they were, since a dip in traffic would be followed by growth.
    pub(super) async fn read(&mut self, node: &AssignedNode, is_healthy: bool) -> Metrics {
        let wanted = node.run.as_ref().and_then(|run| {
            let scrape = run.metrics.as_ref().filter(|_| is_healthy)?;
            Some((scrape, SocketAddr::new(node.member.address?, run.ports.get(&scrape.port)?.number)))
        });
        let Some((scrape, endpoint)) = wanted else {
            *self = Self::default();
            return self.last;
        };
        let url = format!("http://{endpoint}/{}", scrape.path.as_deref().unwrap_or("metrics").trim_start_matches('/'));
        self.failure = fetch(&url).await.map(|page| self.take(scrape, &page, Instant::now())).err();
        self.last
    }

    fn take(&mut self, scrape: &Scrape, page: &str, now: Instant) {
        let values = |selector: &Option<Selector>| Vec::from_iter(selector.iter().flat_map(|it| it.values(page)));
        let highest = |selector| values(selector).into_iter().reduce(f64::max);
        self.last = Metrics {
            query_rate: self.queries.rate(values(&scrape.queries).iter().sum(), now).unwrap_or(self.last.query_rate),
            write_rate: self.writes.rate(values(&scrape.writes).iter().sum(), now).unwrap_or(self.last.write_rate),
            memory: highest(&scrape.memory),
            disk: highest(&scrape.disk),
            is_out_of_service: values(&scrape.in_service).contains(&0.0),
            is_redistributing: highest(&scrape.redistributing).is_some_and(|value| value > 0.0),
        };
    }
}

async fn fetch(url: &str) -> Result<String, ProbeError> {
    let mut answer = health::get(url, TIMEOUT).await?;
    let mut page = Vec::new();
    while let Some(piece) = answer.chunk().await.map_err(|_| ProbeError::BrokeOff(url.into()))? {
        page.extend(piece);
        if page.len() > LARGEST_PAGE {
            return Err(ProbeError::TooLarge { url: url.into(), megabytes: LARGEST_PAGE >> 20 });
        }
    }
    Ok(String::from_utf8_lossy(&page).into())
}

#[test]
fn counters_become_rates_and_a_reset_is_no_dip() {
    let scrape = r#"{"port": "http", "queries": "calls{kind=\"read\"}", "memory": "heap", "in_service": "up"}"#;
    let scrape = serde_json::from_str(scrape).unwrap();
    let mut scraper = Scraper::default();
    let start = Instant::now();
    let mut metrics_at = |second, reads: u32, up: u32| {
        let page = format!("calls{{kind=\"read\"}} {reads}\ncalls{{kind=\"write\"}} {second}\nheap 0.4\nup {up}");
        scraper.take(&scrape, &page, start + Duration::from_secs(second));
        scraper.last
    };
    let steady = Metrics { query_rate: 20.0, memory: Some(0.4), ..Metrics::default() };
    assert_eq!(metrics_at(0, 1000, 1), Metrics { query_rate: 0.0, ..steady });
    assert_eq!(metrics_at(10, 1200, 1), steady);
    assert_eq!(metrics_at(20, 5, 0), Metrics { is_out_of_service: true, ..steady });
}
