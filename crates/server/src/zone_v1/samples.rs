//! Taking in load samples, which bypass the writer and never enter the journal.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::zone_v1::{Outcome, Sample, Samples};
use rules::autoscaling::{self, Reading, SampleError};
use types::{Load, Timestamp};
use zone::Zone;

use crate::http::{Answer, ApiError, App, SMALL, Unparsed, Write, infallible, json};
use crate::limits::check_length;

/// A refusal is a line for each sample, and a request can have very many.
const WARNINGS_SHOWN: usize = 100;

/// The samples of one host take one turn at the samples' lock, since each turn may mean waiting for another thread.
const SAMPLES_AT_ONCE: usize = 32;

/// A sample that is refused does not keep out the others, since a node may have gone while it was measured.
pub(super) async fn push(app: App, write: Write, body: Unparsed<Samples>) -> Answer<Outcome> {
    let engine = app.engine.clone();
    let caller = write.caller.clone();
    let is_dry_run = write.dry_run;
    let now = app.engine.now();
    let is_small = body.bytes.len() <= SMALL / 8;
    let take = move |zone: &Arc<Zone>| {
        let Samples { samples } = body.parse()?;
        check_length("samples", samples.len())?;
        caller.check_own("report on", zone.named(samples.iter().map(|it| &it.hostname)))?;
        let mut unwatched = BTreeSet::new();
        let mut warnings = Vec::new();
        for some in samples.chunks(SAMPLES_AT_ONCE) {
            let take = |kept: &mut _| {
                Vec::from_iter(
                    some.iter().map(|it| autoscaling::take(zone, kept, (&it.hostname, reading(zone, it, now)?), now)),
                )
            };
            for outcome in if is_dry_run { take(&mut Default::default()) } else { engine.edit_samples(take) } {
                match outcome {
                    Ok(id) => unwatched.extend((!zone.memory().measured.contains_key(id)).then(|| id.clone())),
                    Err(error) => warnings.push(error.to_string()),
                }
            }
        }
        match warnings.first().filter(|_| warnings.len() == samples.len()) {
            Some(first) => Err(ApiError::bad_request(first)),
            None => Ok((unwatched, warnings.into_iter().take(WARNINGS_SHOWN).collect())),
        }
    };
    let (unwatched, warnings) = if is_small { take(&app.engine.zone())? } else { app.compute(take).await?? };
    if !unwatched.is_empty() {
        let rule = infallible(move |draft| unwatched.iter().for_each(|id| autoscaling::watch(draft, id)));
        write.report("push samples".into(), rule).await?;
    }
    Ok(json(&Outcome { revision: app.engine.zone().revision(), changes: Vec::new(), holders: Vec::new(), warnings }))
}

fn reading(zone: &Zone, sample: &Sample, now: Timestamp) -> Result<Reading, SampleError> {
    let Sample {
        at, cpu, memory, disk, gpu, gpu_memory, query_rate, write_rate, in_service, stable, generation, ..
    } = *sample;
    let has_gpus = || zone.node(&sample.hostname).is_some_and(|node| !node.resources.amounts.gpus.is_zero());
    if gpu.zip(gpu_memory).is_none() && has_gpus() {
        return Err(SampleError::NoGpuLoad(sample.hostname.clone()));
    }
    Ok(Reading {
        at: at.map_or(now, |at| zone.when_clock_shows(Timestamp::from_millis(at.as_millisecond()))),
        load: Load { cpu, memory, disk, gpu: gpu.unwrap_or(0.0), gpu_memory: gpu_memory.unwrap_or(0.0) },
        generation,
        in_service: in_service.unwrap_or(true),
        stable: stable.unwrap_or(true),
        query_rate,
        write_rate,
    })
}
