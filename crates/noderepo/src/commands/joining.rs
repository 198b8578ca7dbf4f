//! What the agents of EC2 instances need to reach this server. Without these checks, a zone would buy hosts that never
//! join.

use std::net::{IpAddr, SocketAddr};

use axum::http::Uri;

use crate::files::ZoneFile;
use crate::problem::Problem;

/// User data can have 16 kB, of which the script takes about 3.
const LARGEST_AUTHORITY: usize = 10_000;

pub(super) fn check_reachable(file: &ZoneFile, listen: SocketAddr) -> Result<(), Problem> {
    let Some(aws) = &file.aws else { return Ok(()) };
    let refuse = |cause: &str| Err(Problem::new(format!("no EC2 instance could join this zone, since {cause}")));
    let is_direct = !file.server.behind_proxy;
    if is_direct && listen.ip().to_canonical().is_loopback() {
        return refuse(&format!(
            "the server listens only on {listen}; set server.listen = \"0.0.0.0:4080\", server.tls_cert_file and \
             server.tls_key_file, or server.behind_proxy if a proxy passes requests on"
        ));
    }
    for url in aws.agent.server.split(',') {
        match url.parse::<Uri>().ok().as_ref().and_then(Uri::host) {
            None => {
                return refuse(&format!("'{url}' in aws.server is not a URL; write it like https://cfg1.example:4080"));
            }
            Some(host) if is_own_machine(host) => {
                return refuse(&format!("{url} in aws.server would be the instance itself; give the server's name"));
            }
            Some(_) if is_direct && file.server.tls.is_some() && !url.starts_with("https://") => {
                return refuse(&format!("the server has TLS, and aws.server has {url}; begin that with https://"));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

fn is_own_machine(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback() || it.is_unspecified())
}

/// The certificates in `server.tls_ca_file`, and never a key that is in the same file. A proxy has its own certificate.
pub(super) fn authority(file: &ZoneFile) -> Result<Option<String>, Problem> {
    let Some(path) = file.server.ca_file.as_ref().filter(|_| !file.server.behind_proxy) else { return Ok(None) };
    let unusable = |cause: String| Problem::new(format!("cannot give {} to instances: {cause}", path.display()));
    let text = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    let mut blocks = pem::parse_many(text).map_err(|error| unusable(error.to_string()))?;
    blocks.retain(|block| block.tag() == "CERTIFICATE");
    match pem::encode_many(&blocks) {
        all if all.len() > LARGEST_AUTHORITY => Err(unusable(
            "it is too large for user data; keep only the authority that signs the servers' certificates".into(),
        )),
        all => Ok(Some(all)),
    }
}
