//! Answering DNS for the names of clusters, roles and nodes.
//!
//! Every server answers from the zone as it knows it, also while it is out of touch with the store, since services must
//! go on finding each other then.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use engine::Engine;
use hickory_proto::op::{Edns, Message, MessageType, OpCode, Query, ResponseCode};
use hickory_proto::rr::rdata::SOA;
use hickory_proto::rr::{Name, RData, Record};
use rules::names;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use zone::Zone;

/// The seconds for which an answer may be cached, also one that says no.
const LIFETIME: u32 = 2;

/// Every answer fits the 512 bytes that any client takes over UDP, so a larger cluster gives each client some of its
/// addresses.
const MOST_ADDRESSES: usize = 12;
const LARGEST_ANSWER: usize = 512;
const LARGEST_QUESTION: usize = 4096;

/// Callers need no token, so their connections must not use up the server's files.
const MOST_CONNECTIONS: usize = 100;
const LONGEST_CONNECTION: Duration = Duration::from_secs(10);

/// The sockets on which a server answers DNS.
pub struct DnsSockets(UdpSocket, TcpListener);

impl DnsSockets {
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        Ok(Self(UdpSocket::bind(address).await?, TcpListener::bind(address).await?))
    }

    /// Answers in the background, until the tasks are dropped.
    pub fn serve(self, engine: Engine) -> io::Result<JoinSet<()>> {
        let domain = Name::from_ascii(format!("{}.", names::domain(&engine.zone()))).map_err(io::Error::other)?;
        let responder = Responder { engine, domain };
        let mut tasks = JoinSet::new();
        tasks.spawn(responder.clone().serve_udp(self.0));
        tasks.spawn(responder.serve_tcp(self.1));
        Ok(tasks)
    }
}

#[derive(Clone)]
struct Responder {
    engine: Engine,
    domain: Name,
}

impl Responder {
    async fn serve_udp(self, socket: UdpSocket) {
        let mut buffer = [0; LARGEST_QUESTION];
        loop {
            if let Ok((length, sender)) = socket.recv_from(&mut buffer).await
                && let Some(answer) = buffer.get(..length).and_then(|question| self.respond(question))
            {
                let _ = socket.send_to(&answer, sender).await;
            }
        }
    }

    async fn serve_tcp(self, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((stream, _)) => _ = connections.spawn(timeout(LONGEST_CONNECTION, self.clone().converse(stream))),
                Err(_) => sleep(Duration::from_millis(100)).await,
            }
            while connections.len() >= MOST_CONNECTIONS {
                connections.join_next().await;
            }
        }
    }

    async fn converse(self, mut stream: TcpStream) -> io::Result<()> {
        loop {
            let mut question = vec![0; stream.read_u16().await?.into()];
            stream.read_exact(&mut question).await?;
            let answer = self.respond(&question).ok_or(io::ErrorKind::InvalidData)?;
            stream.write_all(&[&(answer.len() as u16).to_be_bytes(), answer.as_slice()].concat()).await?;
        }
    }

    /// Anything but a question gets no answer, so that two servers cannot be made to answer each other without end.
    fn respond(&self, question: &[u8]) -> Option<Vec<u8>> {
        let mut request =
            Message::from_vec(question).ok().filter(|it| it.metadata.message_type == MessageType::Query)?;
        let mut response = Message::response(request.metadata.id, request.metadata.op_code);
        response.metadata.recursion_desired = request.metadata.recursion_desired;
        response.metadata.response_code = ResponseCode::Refused;
        response.edns = request.edns.map(|_| Edns::new());
        if let Some(query) = request.queries.pop().filter(|_| request.queries.is_empty()) {
            if request.metadata.op_code == OpCode::Query && self.domain.zone_of(query.name()) {
                self.look_up(&self.engine.zone(), &query, &mut response);
            }
            response.queries.push(query);
        }
        loop {
            let bytes = response.to_vec().ok()?;
            if bytes.len() <= LARGEST_ANSWER || response.answers.pop().is_none() {
                return Some(bytes);
            }
        }
    }

    fn look_up(&self, zone: &Zone, query: &Query, response: &mut Message) {
        let Self { domain, .. } = self;
        let labels = query.name().iter().take(query.name().iter().len().saturating_sub(domain.iter().len()));
        let name = Vec::from_iter(labels.map(String::from_utf8_lossy)).join(".").to_ascii_lowercase();
        let addresses = names::resolve(zone, &name);
        response.metadata.authoritative = true;
        response.metadata.response_code =
            if addresses.is_some() { ResponseCode::NoError } else { ResponseCode::NXDomain };
        let soa =
            || RData::SOA(SOA::new(domain.clone(), domain.clone(), zone.revision() as u32, 3600, 600, 86400, LIFETIME));
        let data = addresses.into_iter().flatten().map(|address| match address {
            IpAddr::V4(address) => RData::A(address.into()),
            IpAddr::V6(address) => RData::AAAA(address.into()),
        });
        let mut data =
            Vec::from_iter(data.chain(name.is_empty().then(soa)).filter(|it| it.record_type() == query.query_type()));
        fastrand::shuffle(&mut data);
        let records =
            data.into_iter().take(MOST_ADDRESSES).map(|it| Record::from_rdata(query.name().clone(), LIFETIME, it));
        response.answers.extend(records);
        // The domain's SOA record tells a resolver for how long to remember an answer with no records.
        response
            .authorities
            .extend(response.answers.is_empty().then(|| Record::from_rdata(domain.clone(), LIFETIME, soa())));
    }
}
