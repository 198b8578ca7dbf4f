//! Answering DNS for the names of clusters, roles and nodes.
//!
//! Every server answers from the zone as it knows it, also while it is out of touch with the store, since services must
//! go on finding each other then.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use engine::Engine;
use hickory_server::Server;
use hickory_server::net::runtime::Time;
use hickory_server::proto::op::{Edns, Header, HeaderCounts, Metadata, OpCode, Query, ResponseCode};
use hickory_server::proto::rr::rdata::SOA;
use hickory_server::proto::rr::{Name, RData, Record, RecordType};
use hickory_server::server::{Request, RequestHandler, ResponseHandler, ResponseInfo};
use hickory_server::zone_handler::MessageResponseBuilder;
use rules::names;
use tokio::net::{TcpListener, UdpSocket};
use zone::Zone;

/// The seconds for which an answer may be cached, also one that says no.
const LIFETIME: u32 = 2;

/// An answer with this many IPv6 addresses fits the 512 bytes that every client takes over UDP, if its name is of a
/// usual length. A larger cluster gives each client some of its addresses.
const MOST_ADDRESSES: usize = 12;

const IDLE_CONNECTION: Duration = Duration::from_secs(5);
const QUEUED_ANSWERS: usize = 32;

/// The sockets on which a server answers DNS.
pub struct DnsSockets(UdpSocket, TcpListener);

impl DnsSockets {
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        Ok(Self(UdpSocket::bind(address).await?, TcpListener::bind(address).await?))
    }

    /// Answers in the background, until the value that is returned is dropped.
    pub fn serve(self, engine: Engine) -> impl Send {
        let mut server = Server::new(Responder(engine));
        server.register_socket(self.0);
        server.register_listener(self.1, IDLE_CONNECTION, QUEUED_ANSWERS);
        server
    }
}

struct Responder(Engine);

struct Answer {
    code: ResponseCode,
    records: Vec<Record>,
    /// The domain's SOA record, which tells a resolver for how long to remember an answer with no records.
    authority: Option<Record>,
}

impl Answer {
    const REFUSED: Self = Self { code: ResponseCode::Refused, records: Vec::new(), authority: None };
}

/// There is no answer for a name outside the zone's domain.
fn answer(zone: &Zone, query: &Query) -> Option<Answer> {
    let domain = Name::from_ascii(format!("{}.", names::domain(zone))).ok().filter(|it| it.zone_of(query.name()))?;
    let own_labels = query.name().iter().take(query.name().iter().len() - domain.iter().len());
    let name = Vec::from_iter(own_labels.map(|label| String::from_utf8_lossy(label).to_ascii_lowercase())).join(".");
    let addresses = names::resolve(zone, &name);
    let code = if addresses.is_some() { ResponseCode::NoError } else { ResponseCode::NXDomain };
    let mut data = Vec::from_iter(addresses.into_iter().flatten().map(|address| match address {
        IpAddr::V4(address) => RData::A(address.into()),
        IpAddr::V6(address) => RData::AAAA(address.into()),
    }));
    let soa = RData::SOA(SOA::new(domain.clone(), domain.clone(), zone.revision() as u32, 3600, 600, 86400, LIFETIME));
    data.extend(name.is_empty().then(|| soa.clone()));
    data.retain(|it| it.record_type() == query.query_type() && query.query_type() != RecordType::ANY);
    fastrand::shuffle(&mut data);
    let records =
        data.into_iter().take(MOST_ADDRESSES).map(|it| Record::from_rdata(query.name().clone(), LIFETIME, it));
    let records = Vec::from_iter(records);
    Some(Answer { code, authority: records.is_empty().then(|| Record::from_rdata(domain, LIFETIME, soa)), records })
}

#[async_trait::async_trait]
impl RequestHandler for Responder {
    async fn handle_request<R: ResponseHandler, T: Time>(&self, request: &Request, mut responder: R) -> ResponseInfo {
        let question = request.request_info().ok().filter(|_| request.metadata.op_code == OpCode::Query);
        let found = question.and_then(|question| answer(&self.0.zone(), question.query.original()));
        let mut metadata = Metadata::response_from_request(&request.metadata);
        metadata.authoritative = found.is_some();
        let Answer { code, records, authority } = found.unwrap_or(Answer::REFUSED);
        metadata.response_code = code;
        let edns = request.edns.as_ref().map(|_| Edns::new());
        let response = MessageResponseBuilder::new(&request.queries, edns.as_ref());
        let sent = responder.send_response(response.build(metadata, &records, [], &authority, [])).await;
        sent.unwrap_or_else(|_| Header { metadata, counts: HeaderCounts::default() }.into())
    }
}
