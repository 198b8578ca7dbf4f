//! Load balancers in memory. The service does as it is told, unless it is set to misbehave.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use types::balancer::{Answer, Call, Finding, Instance, Spec};
use types::provider::CloudError;
use types::{CloudErrorKind, Timestamp};

use super::Balancers;

/// The simulated load balancers as a server's service. The service forgets them when the server stops.
#[derive(Default)]
pub struct SimulatedService(Mutex<SimulatedBalancers>);

#[derive(Clone)]
pub struct SimulatedBalancers {
    /// The chances, in per cent, that a call fails having done nothing, and that it takes effect and its reply is lost.
    pub failures: u32,
    pub lost_replies: u32,
    /// How long a new load balancer takes to be ready.
    pub lag: Duration,
    /// The reason for which the service refuses every new load balancer, if it does.
    pub refusal: Option<String>,
    /// The load balancers by seed, each with the time at which it was first applied.
    made: BTreeMap<String, (Timestamp, Spec)>,
    random: ChaCha8Rng,
}

impl Default for SimulatedBalancers {
    fn default() -> Self {
        Self::new(0)
    }
}

impl SimulatedBalancers {
    pub fn new(seed: u64) -> Self {
        let random = ChaCha8Rng::seed_from_u64(seed);
        Self { failures: 0, lost_replies: 0, lag: Duration::ZERO, refusal: None, made: BTreeMap::new(), random }
    }

    /// The latest spec of each load balancer.
    pub fn all(&self) -> impl Iterator<Item = &Spec> {
        self.made.values().map(|(_, spec)| spec)
    }

    pub fn answer(&mut self, call: &Call, now: Timestamp) -> Answer {
        if self.random.next_u32() % 100 < self.failures {
            return Err(CloudError::new(CloudErrorKind::Other, "internal error"));
        }
        let answer = match call {
            Call::Apply(spec) => self.apply(spec, now).map(Some),
            Call::Remove(spec) => {
                self.made.remove(&spec.seed);
                Ok(None)
            }
        };
        if self.random.next_u32() % 100 < self.lost_replies {
            Err(CloudError::new(CloudErrorKind::Other, "no reply"))
        } else {
            answer
        }
    }

    fn apply(&mut self, spec: &Spec, now: Timestamp) -> Result<Instance, CloudError> {
        let begun = self.made.get(&spec.seed).map(|(begun, _)| *begun);
        if let Some(refusal) = self.refusal.as_ref().filter(|_| begun.is_none()) {
            return Err(CloudError::new(CloudErrorKind::Fatal, refusal));
        }
        self.made.insert(spec.seed.clone(), (begun.unwrap_or(now), spec.clone()));
        if now < begun.unwrap_or(now) + self.lag {
            return Err(CloudError::new(CloudErrorKind::NotReady, "it is being made"));
        }
        let number = BuildHasherDefault::<DefaultHasher>::default().hash_one(&spec.seed) as u32;
        let front = format!("lb-{number:08x}.invalid")
            .parse()
            .map_err(|error| CloudError::new(CloudErrorKind::Fatal, error))?;
        Ok(Instance {
            networks: "192.0.2.0/24".parse().into_iter().collect(),
            service_ids: Vec::from_iter(spec.exposure.private.then(|| format!("service-{number:08x}"))),
            ..Instance::at(front)
        })
    }
}

impl Balancers for SimulatedService {
    fn call<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Answer> {
        Box::pin(async { self.0.lock().unwrap_or_else(PoisonError::into_inner).answer(call, Timestamp::default()) })
    }

    fn examine<'a>(&'a self, spec: &'a Spec) -> BoxFuture<'a, Result<Finding, CloudError>> {
        Box::pin(async { Ok(Finding::of(spec, spec.reals.len())) })
    }
}
