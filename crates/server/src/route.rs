//! One route. No route can be made without saying who may call it, and its handler's signature is its contract.

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};

use crate::access::Grant;
use crate::app::App;
use crate::http::{Contract, Signature};

pub(crate) struct Route {
    pub(crate) method: Method,
    pub(crate) path: &'static str,
    pub(crate) handler: MethodRouter<App>,
    pub(crate) summary: &'static str,
    pub(crate) contract: Contract,
    /// Who may call the route besides an admin.
    pub(crate) grants: &'static [Grant],
    /// Whether unknown query parameters are refused. Most of Vespa's routes ignore them.
    pub(crate) is_strict: bool,
    pub(crate) needs: Needs,
}

/// What a server must know to answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needs {
    Nothing,
    /// The server must have every write that was acknowledged.
    Latest,
    Leader,
}

macro_rules! methods {
    ($($name:ident: $method:ident),+) => {
        $(pub(crate) fn $name<H: Handler<T, App> + Signature<A>, T: 'static, A>(
            path: &'static str,
            handler: H,
            grants: &'static [Grant],
        ) -> Route {
            let mut contract = Contract { is_read: Method::$method == Method::GET, ..Contract::default() };
            H::describe(&mut contract);
            let needs = if contract.is_read { Needs::Latest } else { Needs::Leader };
            let handler = on(MethodFilter::$method, handler);
            let is_strict = path.starts_with("/zone/");
            Route { method: Method::$method, path, handler, summary: "", contract, grants, is_strict, needs }
        })+
    };
}
methods!(get: GET, put: PUT, post: POST, patch: PATCH, delete: DELETE);

/// Lists routes. The doc comment that each must have is its summary in `/openapi.json`.
macro_rules! table {
    ($(#[doc = $summary:literal] $route:expr,)+) => {
        vec![$($route.summary($summary.trim())),+]
    };
}
pub(crate) use table;

impl Route {
    pub(crate) fn summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    /// Refuses unknown parameters outside `/zone/v1` too, as where a misspelt one would reach the wrong nodes.
    pub(crate) fn strictly(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// Marks a read of what only the leader remembers.
    pub(crate) fn at_the_leader(self) -> Self {
        Self { needs: Needs::Leader, ..self }
    }

    /// Marks a read of the server itself. The caller is judged by the zone as the server last knew it.
    pub(crate) fn even_out_of_touch(self) -> Self {
        Self { needs: Needs::Nothing, ..self }
    }
}
