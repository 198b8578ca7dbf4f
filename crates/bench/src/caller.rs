//! Timed requests, as an admin.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{BenchResult, wrong};

/// The part of an answer beyond this size is read and not kept.
const KEPT: usize = 64 << 20;

pub(crate) struct Caller {
    http: reqwest::Client,
    address: SocketAddr,
    token: String,
}

pub(crate) struct Answer {
    /// The time until the answer's last byte.
    pub(crate) took: Duration,
    body: Vec<u8>,
}

impl Answer {
    pub(crate) fn read<T: DeserializeOwned>(&self) -> BenchResult<T> {
        serde_json::from_slice(&self.body).map_err(wrong)
    }
}

impl Caller {
    pub(crate) fn new(address: SocketAddr, token: &str) -> BenchResult<Self> {
        Ok(Self { http: api::http_client(false, None)?.no_proxy().build()?, address, token: token.into() })
    }

    pub(crate) async fn get(&self, path: &str) -> BenchResult<Answer> {
        self.call(Method::GET, path, &Value::Null, StatusCode::OK).await
    }

    /// Sends a request. An answer with another status than `expected` is an error.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &str,
        body: &Value,
        expected: StatusCode,
    ) -> BenchResult<Answer> {
        let request = self.http.request(method, format!("http://{}{path}", self.address)).bearer_auth(&self.token);
        let request = if body.is_null() { request } else { request.json(body) };
        let began = Instant::now();
        let mut response = request.send().await?;
        let mut body = Vec::new();
        while let Some(piece) = response.chunk().await? {
            if body.len() < KEPT {
                body.extend_from_slice(&piece);
            }
        }
        match response.status() {
            status if status == expected => Ok(Answer { took: began.elapsed(), body }),
            status => Err(wrong(format!(
                "{path} gave {status}: {}",
                String::from_utf8_lossy(&body).chars().take(500).collect::<String>()
            ))),
        }
    }
}
