//! The types in handlers' signatures. Each reads a part of a request or writes an answer, and describes itself.

mod body;
mod context;
mod contract;
mod page;
mod params;
mod path;
mod respond;
mod write;

pub(crate) use self::body::{Body, Json, NoBody, SMALL, Unparsed};
pub(crate) use self::context::Base;
pub(crate) use self::contract::{Content, Contract, Deniable, Media, NoContent, Parameter, PlainText, Signature};
pub(crate) use self::page::Page;
pub(crate) use self::params::{Force, Params, Query, QueryParameters, query};
pub(crate) use self::path::{Path, Segment, segment};
pub(crate) use self::respond::{Answer, Reply, json, list, lists};
pub(crate) use self::write::{Write, Written, infallible};
pub(crate) use crate::app::App;
pub(crate) use crate::auth::Caller;
pub(crate) use crate::error::ApiError;
