//! The console's files. They are the same for everyone and say nothing of the zone, so they need no token.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::get;

use crate::app::App;

/// Nothing is loaded from elsewhere, no text can become markup or script, and no other site can frame the console.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),+) => {
        &[
            ("/", include_str!("../console/index.html")),
            $((concat!("/console/", $name), include_str!(concat!("../console/", $name)))),+
        ]
    };
}

const FILES: &[(&str, &str)] = files!(
    "api.js",
    "chart.js",
    "console.css",
    "dom.js",
    "icon.svg",
    "main.js",
    "operations.js",
    "pages/applications.js",
    "pages/events.js",
    "pages/flags.js",
    "pages/fleet.js",
    "pages/jobs.js",
    "pages/map.js",
    "pages/overview.js",
    "parts.js",
    "tables.js"
);

pub(crate) fn has(path: &str) -> bool {
    FILES.iter().any(|(own, _)| *own == path)
}

pub(crate) fn router() -> Router<App> {
    FILES.iter().fold(Router::new(), |router, &(path, content)| {
        let media_type = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let headers = [
            (CONTENT_TYPE, media_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, content)))
    })
}
