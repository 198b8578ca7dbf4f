//! A typed client for `/zone/v1`.

mod error;
mod events;
mod routes;
mod transport;

pub use self::error::{CertificateFault, ClientError, root_cause};
pub use self::events::EventStream;
pub use self::routes::WriteOptions;
pub use self::transport::{Client, http_client};
