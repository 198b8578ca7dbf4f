//! Reading the stream of events.

use reqwest::Response;

use super::ClientError;
use super::error::{lost, unintelligible};
use crate::zone_v1::Event;

pub struct EventStream {
    response: Response,
    unread: Vec<u8>,
}

impl EventStream {
    pub(super) fn new(response: Response) -> Self {
        Self { response, unread: Vec::new() }
    }

    /// The next event, until the server ends the stream.
    pub async fn next(&mut self) -> Result<Option<Event>, ClientError> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.unread.iter().skip(searched).position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=searched + end).collect();
                searched = 0;
                // The server sends each event, and the error that ends a stream, as one line of data.
                if let Some(json) = line.strip_prefix(b"data:") {
                    return serde_json::from_slice(json).map(Some).map_err(|error| {
                        serde_json::from_slice(json)
                            .map_or_else(|_| unintelligible(self.response.url(), &error), ClientError::Refused)
                    });
                }
                continue;
            }
            searched = self.unread.len();
            match self.response.chunk().await.map_err(|error| lost(self.response.url(), &error))? {
                Some(chunk) => self.unread.extend(chunk),
                None => return Ok(None),
            }
        }
    }
}
