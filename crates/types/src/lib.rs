//! The vocabulary of noderepo: names, kinds, quantities, versions and times.
//!
//! A value of any type here is valid by construction, and has one text form, which the command line, the wire and
//! the store all use. Because parsing happens while a document is read, a bad value is reported at its line.

mod account;
mod application;
pub mod balancer;
mod config_file;
mod data;
mod disruption;
mod endpoint;
mod flat;
mod hardware;
mod inline;
mod kinds;
mod lenient;
mod load;
mod location;
mod names;
mod needs;
mod port;
mod primary;
pub mod provider;
mod quantity;
mod range;
mod run;
mod selector;
mod span;
mod template;
mod term;
mod text;
mod time;
mod version;
mod window;

pub use account::CloudAccount;
pub use application::ApplicationId;
pub use balancer::BalancerId;
pub use config_file::{ConfigFile, FileMode};
pub use data::{Copies, Folder, FolderId, FolderReport};
pub use disruption::DisruptionPolicy;
pub use endpoint::{AllowedUrn, Endpoint, PortChoice};
pub use flat::{Flat, SharedKeys};
pub use hardware::{Hardware, StatedHardware};
pub use inline::Inline;
pub use kinds::*;
pub use lenient::{UnreadEntry, read_leniently};
pub use load::{Load, ratio};
pub use location::Location;
pub use names::*;
pub use needs::{Grant, Need, SecretRef};
pub use port::{Port, Visitors};
pub use primary::{Primary, PrimaryHooks};
pub use quantity::Quantity;
pub use range::Range;
pub use run::{CommandLine, HealthCheck, Hooks, HttpProbe, Login, Probe, ReleaseId, Run, Scrape};
pub use selector::Selector;
pub use span::Span;
pub use template::{Fact, NeedFact, Template};
pub use term::{Force, Phase, Quorum, Replica, ReplicaReport, Switchover, Term, TermVersion};
pub use text::{IN_DOUBT, Invalid, abridged, counted, listed, nearest};
pub use time::{Timestamp, Uptime};
pub use version::Version;
pub use window::{Schedule, Window};
