//! `/metrics`. Every server reports on itself, and the leader also on the zone, so that no series comes twice.

use std::cell::Cell;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use engine::{Engine, ServerRole};
use futures_util::{StreamExt, stream};
use prometheus::core::Collector;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{HistogramVec, TEXT_FORMAT, TextEncoder};
use rules::jobs::Job;
use rules::metrics::{self, Detail, Family, Labels};
use tokio::sync::mpsc;
use types::abridged;
use zone::Zone;

use crate::access::READERS;
use crate::certificates::Expiries;
use crate::http::{Answer, ApiError, App, PlainText, Query, Reply, query};
use crate::route::{Route, get};

/// The page of a large zone is never in memory whole.
const SERIES_IN_A_PIECE: usize = 1000;

/// A scrape holds a whole family of series, so a reader that takes nothing for this long is given up.
const LONGEST_STALL: Duration = Duration::from_secs(10);

query! { MetricsQuery:
    /// How much is reported
    detail: Option<String> = first => {"enum": ["zone", "clusters", "nodes"]},
}

pub(crate) fn route() -> Route {
    get("/metrics", scrape, READERS).even_out_of_touch().strictly().summary("Metrics for Prometheus")
}

pub(crate) fn request_meter() -> prometheus::Result<HistogramVec> {
    HistogramVec::new(
        engine::latency("request", "Until the answer to a request begins"),
        &["method", "route", "status"],
    )
}

async fn scrape(app: App, Query(query): Query<MetricsQuery>) -> Answer<PlainText> {
    let detail = match query.detail.as_deref() {
        Some("zone") => Detail::Zone,
        Some("clusters") | None => Detail::Clusters,
        Some("nodes") => Detail::Nodes,
        Some(other) => {
            let message = format!("'{}' is no detail; use zone, clusters or nodes", abridged(other));
            return Err(ApiError::bad_request(message));
        }
    };
    let engine = app.engine.clone();
    let requests = app.requests.collect();
    let slot = app.limits.scrapes.take()?;
    let expiries = app.expiries.clone();
    let (sender, mut pieces) = mpsc::channel(4);
    let runtime = tokio::runtime::Handle::current();
    let writing = tokio::task::spawn_blocking(move || {
        let zone = engine.zone();
        let _slot = slot;
        let has_stalled = Cell::new(false);
        let send = |family: MetricFamily, is_continued: bool| {
            let text = TextEncoder::new().encode_to_string(&[family]).map(|mut text| {
                let heading = text.split_inclusive('\n').take_while(|line| is_continued && line.starts_with('#'));
                text.split_off(heading.map(str::len).sum())
            });
            has_stalled.set(has_stalled.get() || runtime.block_on(sender.send_timeout(text, LONGEST_STALL)).is_err());
        };
        let mut add = |Family { name, help, series }: Family| {
            for (number, some) in series.chunks(SERIES_IN_A_PIECE).enumerate().take_while(|_| !has_stalled.get()) {
                send(family(&name, help, some), number > 0);
            }
        };
        let measured = engine.metrics().into_iter().chain(requests);
        measured.filter(|it| !it.get_metric().is_empty()).for_each(|it| send(it, false));
        own(&engine, &zone).chain([certificate_expiries(&expiries)]).for_each(&mut add);
        if engine.is_leading() {
            jobs(&engine, &zone).into_iter().for_each(&mut add);
            metrics::report(&zone, engine.now(), detail, &mut add);
        }
        !has_stalled.get()
    });
    // An answer that was cut short must not end like a whole one.
    let end = stream::once(async {
        let is_whole = writing.await.unwrap_or(false);
        is_whole.then(String::new).ok_or_else(|| prometheus::Error::Msg("the reader has stalled".into()))
    });
    let body = Body::from_stream(stream::poll_fn(move |context| pieces.poll_recv(context)).chain(end));
    Ok(Reply::new(([(CONTENT_TYPE, TEXT_FORMAT)], body)))
}

fn own(engine: &Engine, zone: &Zone) -> impl Iterator<Item = Family> {
    let version = Labels::from([("version", zone.settings().own_version.to_string())]);
    let is_in_touch = !matches!(engine.role(), ServerRole::OutOfTouch(_));
    let plain = [
        ("noderepo_leader", "1 if this server leads", engine.is_leading().into()),
        ("noderepo_store_reachable", "0 while this server is out of touch with the store", is_in_touch.into()),
        ("noderepo_revision", "The last commit that this server has", zone.revision() as f64),
        ("noderepo_queued_writes", "Rules that wait for the writer", engine.queued_writes() as f64),
        (
            "noderepo_sampled_clusters",
            "Clusters of which it has load samples",
            engine.samples().clusters().len() as f64,
        ),
    ];
    let labelled = plain.into_iter().map(|(name, help, value)| (name, help, (Labels::default(), value)));
    let all = labelled.chain([("noderepo_build_info", "Always 1", (version, 1.0))]);
    all.map(|(name, help, series)| Family { name: name.into(), help, series: vec![series] })
}

fn certificate_expiries(expiries: &Expiries) -> Family {
    let expiries = expiries.borrow();
    let series = expiries
        .iter()
        .map(|(purpose, at)| (Labels::from([("purpose", purpose.label().into())]), at.as_second() as f64));
    Family {
        name: "noderepo_certificate_expiry_timestamp_seconds".into(),
        help: "When the first certificate of a chain that this server uses expires",
        series: series.collect(),
    }
}

fn jobs(engine: &Engine, zone: &Zone) -> [Family; 3] {
    let of_passes = |name: &str, help, value: fn(engine::Pass) -> f64| {
        let series =
            |job: Job| Some((Labels::from([("maintainer", job.name().into())]), value(engine.last_pass(job)?)));
        let active = Job::all_in(zone.settings()).filter(|job| !job.is_inactive(zone));
        Family { name: format!("noderepo_maintenance_{name}"), help, series: active.filter_map(series).collect() }
    };
    [
        of_passes("success_factor_deviation", "Of a job's last pass: 0 if all went well, -1 if nothing did", |pass| {
            (pass.success_factor * 1e5 - 1e5).round() / 1e5
        }),
        of_passes("duration", "How long that took, in milliseconds", |pass| pass.took.as_secs_f64() * 1000.0),
        of_passes("last_run_timestamp_seconds", "When it began", |pass| pass.at.millis() as f64 / 1000.0),
    ]
}

fn family(name: &str, help: &str, series: &[(Labels, f64)]) -> MetricFamily {
    let is_counter = name.ends_with("_total");
    let label = |(name, value): &(&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name((*name).into());
        pair.set_value(value.clone());
        pair
    };
    let metric = |&(ref labels, value): &(Labels, f64)| {
        let mut metric = Metric::from_label(labels.iter().map(label).collect());
        let mut counter = Counter::default();
        let mut gauge = Gauge::default();
        counter.set_value(value);
        gauge.set_value(value);
        if is_counter {
            metric.set_counter(counter)
        } else {
            metric.set_gauge(gauge)
        }
        metric
    };
    let mut family = MetricFamily::default();
    family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
    family.set_name(name.into());
    family.set_help(help.into());
    family.set_metric(series.iter().map(metric).collect());
    family
}
