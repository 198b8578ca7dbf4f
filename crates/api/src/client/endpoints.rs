//! Where clusters are reached.

use reqwest::Method;
use types::ApplicationId;

use super::{Client, ClientError};
use crate::zone_v1::{Availability, EndpointChecks, Endpoints};

impl Client {
    pub async fn endpoints(&self, application: Option<&ApplicationId>) -> Result<Endpoints, ClientError> {
        self.call(self.request(Method::GET, &["endpoints"]).query(&[("application", application)])).await
    }

    pub async fn check_endpoints(
        &self,
        id: &ApplicationId,
        checks: &EndpointChecks,
    ) -> Result<Availability, ClientError> {
        let request = self.request(Method::POST, &["application", &id.to_string(), "endpoints", "check"]);
        self.call_without_key(self.with_body(request, checks)?).await
    }
}
