//! Keeping the load samples, beside the zone and away from the writer.
//!
//! The samples are saved now and then, so a crash loses the last few minutes. That only makes autoscaling wait.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rules::autoscaling;
use samples::Samples;

use crate::{Engine, EngineError};

const BETWEEN_SAVES: Duration = Duration::from_mins(5);

/// Aggregating a large zone is seconds of work. Doing that in one go on a busy machine lets the agents' requests pile
/// up.
const CLUSTERS_IN_A_BATCH: usize = 200;
const REST_PER_WORK: u32 = 3;

impl Engine {
    /// A snapshot of the load samples.
    pub fn samples(&self) -> Samples {
        self.shared.samples.lock().clone()
    }

    /// Changes the samples. Every other change waits meanwhile, so the edit must be small.
    pub fn edit_samples<T>(&self, edit: impl FnOnce(&mut Samples) -> T) -> T {
        edit(&mut self.shared.samples.lock())
    }

    pub(crate) async fn aggregate(&self) -> Result<(), EngineError> {
        let engine = self.clone();
        let clusters = self.compute(move |_| Vec::from_iter(engine.samples().clusters().cloned())).await?;
        let mut rest = Duration::ZERO;
        for chunk in clusters.chunks(CLUSTERS_IN_A_BATCH).map(<[_]>::to_vec) {
            if !rest.is_zero() {
                tokio::time::sleep(rest).await;
            }
            let engine = self.clone();
            let now = self.now();
            let batch = move |_: &_| {
                let began = Instant::now();
                for cluster in &chunk {
                    // The zone is taken anew, or a node that has just come would be taken for one that is gone.
                    engine.edit_samples(|samples| autoscaling::aggregate(&engine.zone(), samples, cluster, now));
                }
                began.elapsed()
            };
            rest = self.compute(batch).await? * REST_PER_WORK;
        }
        Ok(())
    }
}

pub(crate) fn load(path: &Path) -> Samples {
    match File::open(path).and_then(Samples::load) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            let file = path.display();
            tracing::warn!(%file, %error, "cannot read the load samples, so autoscaling waits for new ones");
            Samples::default()
        }
        loaded => loaded.unwrap_or_default(),
    }
}

pub(crate) async fn keep_saving(engine: Engine, path: PathBuf) {
    loop {
        tokio::time::sleep(BETWEEN_SAVES).await;
        if engine.is_leading() {
            save(&engine, path.clone()).await;
        }
    }
}

pub(crate) async fn save(engine: &Engine, path: PathBuf) {
    let samples = engine.samples();
    if samples.clusters().len() == 0 && !path.exists() {
        return;
    }
    let write = move |_: &_| {
        let draft = path.with_extension("new");
        let outcome = File::create(&draft).and_then(|file| samples.save(file)).and_then(|()| fs::rename(&draft, &path));
        if let Err(error) = outcome {
            let _ = fs::remove_file(draft);
            tracing::warn!(file = %path.display(), %error, "cannot save the load samples");
        }
    };
    let _ = engine.compute(write).await;
}
