//! Calling the provider, the service of load balancers and DNS, and measuring those calls.

use std::collections::BTreeMap;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use types::balancer::{Finding, Records, Spec};
use types::provider::CloudError;
use types::{CloudErrorKind, Hostname, balancer, provider};

use crate::{Engine, EngineError};

const LOOKUPS_AT_ONCE: usize = 16;

impl Engine {
    pub(crate) async fn call_provider(&self, call: &provider::Call) -> Result<provider::Answer, EngineError> {
        let host_provider = self.shared.services.host_provider.as_ref().ok_or(EngineError::Bug)?;
        self.shared.check_leading()?;
        Ok(self.timed(call.name(), call, host_provider.provider.call(call, self.now())).await)
    }

    pub(crate) async fn call_balancers(&self, call: &balancer::Call) -> Result<balancer::Answer, EngineError> {
        let service = self.shared.services.balancers.as_ref().ok_or(EngineError::Bug)?;
        self.shared.check_leading()?;
        Ok(self.timed(call.name(), &call.spec().id, service.call(call)).await)
    }

    async fn timed<T>(
        &self,
        name: &str,
        call: &(impl std::fmt::Debug + Sync),
        answer: impl Future<Output = Result<T, CloudError>>,
    ) -> Result<T, CloudError> {
        let started = Instant::now();
        let answer = answer.await;
        let outcome = answer.as_ref().map_or_else(|error| error.kind.as_str(), |_| "ok");
        self.shared.metrics.provider_calls.with_label_values(&[name, outcome]).observe(started.elapsed().as_secs_f64());
        tracing::debug!(name, ?call, error = answer.as_ref().err().map(ToString::to_string), "made a call");
        answer
    }

    pub async fn examine(&self, spec: &Spec) -> Result<Finding, CloudError> {
        let absent = || CloudError::new(CloudErrorKind::Other, "the zone has no load_balancers.service");
        self.shared.services.balancers.as_ref().ok_or_else(absent)?.examine(spec).await
    }

    /// The load balancers that the service has for this zone.
    pub async fn list_balancers(&self) -> Result<Vec<balancer::Listed>, CloudError> {
        match self.shared.services.balancers.as_ref().zip(self.zone().control().tag.as_ref()) {
            Some((service, tag)) => service.list(&tag.zone).await,
            None => Ok(Vec::new()),
        }
    }

    pub async fn look_up(&self, names: Vec<Hostname>) -> BTreeMap<Hostname, Result<Records, String>> {
        let look_up = |name| async move {
            let records = match &self.shared.services.resolver {
                Some(resolver) => resolver.look_up(&name).await,
                None => Err("DNS is not asked in a rehearsal".into()),
            };
            (name, records)
        };
        stream::iter(names).map(look_up).buffer_unordered(LOOKUPS_AT_ONCE).collect().await
    }
}
