//! When this server's certificates expire, and the warnings that `status` gives before they do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use engine::Engine;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;
use yasna::models::TaggedDerValue;
use yasna::tags::{TAG_GENERALIZEDTIME, TAG_SEQUENCE, TAG_UTCTIME};

/// Automatic renewal usually comes with 30 days left, so a certificate that gets this far has been missed.
const NOTICE: SignedDuration = SignedDuration::from_hours(14 * 24);

const CHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    /// The certificate is shown to agents, commands and the other servers.
    Serving,
    /// The certificate is shown to the members of ZooKeeper.
    ZooKeeper,
}

pub(crate) type Expiries = watch::Sender<BTreeMap<Purpose, Timestamp>>;

impl Purpose {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Serving => "server",
            Self::ZooKeeper => "zookeeper",
        }
    }

    fn warning(self, url: &str, expiry: Timestamp, now: Timestamp) -> Option<String> {
        let (key, harm) = match self {
            Self::Serving => {
                ("server.tls_cert_file", "agents cannot reach that server, and nodes with a lease may stop")
            }
            Self::ZooKeeper => ("store.zookeeper_cert_file", "that server cannot connect to ZooKeeper"),
        };
        let verb = if expiry < now { "expired" } else { "expires" };
        (expiry.duration_since(now) < NOTICE).then(|| {
            format!(
                "a certificate of {url} {verb} at {expiry}, after which {harm}; renew {key}, which needs no restart"
            )
        })
    }
}

/// Records the expiry of the chain that is now in use for a purpose.
pub(crate) fn note(expiries: &Expiries, purpose: Purpose, chain: &[u8]) {
    let blocks = pem::parse_many(chain).unwrap_or_default();
    let certificates = blocks.iter().filter(|block| block.tag() == "CERTIFICATE");
    let first = certificates.filter_map(|certificate| not_after(certificate.contents())).min();
    expiries.send_modify(|all| {
        all.remove(&purpose);
        all.extend(first.map(|expiry| (purpose, expiry)));
    });
}

/// Warns of expiry by the system's clock, since clients check a certificate by theirs.
pub(crate) fn warnings(expiries: &Expiries, url: &str) -> Vec<String> {
    expiries.borrow().iter().filter_map(|(purpose, &expiry)| purpose.warning(url, expiry, Timestamp::now())).collect()
}

/// Logs each new warning, and has the engine pass it on to the other servers. The function never returns.
pub(crate) async fn announce(expiries: &Expiries, engine: &Engine, url: &str, zookeeper_file: Option<PathBuf>) {
    let mut announced = Vec::new();
    loop {
        if let Some(Ok(chain)) = zookeeper_file.as_ref().map(std::fs::read) {
            note(expiries, Purpose::ZooKeeper, &chain);
        }
        let current = warnings(expiries, url);
        current.iter().filter(|it| !announced.contains(*it)).for_each(|warning| tracing::warn!("{warning}"));
        engine.set_warnings(current.clone());
        announced = current;
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

/// In RFC 5280 the validity is the third sequence of the signed part, after the algorithm and the issuer.
fn not_after(certificate: &[u8]) -> Option<Timestamp> {
    let signed = yasna::parse_der(certificate, |reader| reader.collect_sequence_of(|it| it.read_der())).ok()?;
    let fields =
        yasna::parse_der(signed.first()?, |reader| reader.collect_sequence_of(|it| it.read_tagged_der())).ok()?;
    let validity = fields.iter().filter(|field| field.tag() == TAG_SEQUENCE).nth(2)?;
    let validity = yasna::construct_der(|writer| writer.write_tagged_der(validity));
    let times = yasna::parse_der(&validity, |reader| reader.collect_sequence_of(|it| it.read_tagged_der())).ok()?;
    parse_time(times.get(1)?)
}

fn parse_time(time: &TaggedDerValue) -> Option<Timestamp> {
    let text = std::str::from_utf8(time.value()).ok()?;
    let century = match time.tag() {
        TAG_GENERALIZEDTIME => "",
        TAG_UTCTIME if text < "50" => "20",
        TAG_UTCTIME => "19",
        _ => return None,
    };
    let civil = jiff::civil::DateTime::strptime("%Y%m%d%H%M%SZ", format!("{century}{text}")).ok()?;
    // The last day of the year 9999 means no expiry, and is past the latest timestamp.
    Some(TimeZone::UTC.to_timestamp(civil).unwrap_or(Timestamp::MAX))
}
