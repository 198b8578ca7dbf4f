//! A client that writes numbered keys to a service, and remembers which writes were acknowledged.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use super::await_that;

/// A client that writes `key0`, `key1` and so on in a thread of its own, until it is stopped or dropped.
pub(crate) struct Writer {
    progress: Arc<Progress>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Progress {
    is_stopped: AtomicBool,
    acknowledged: Mutex<Vec<String>>,
    refused: Mutex<Vec<String>>,
}

impl Writer {
    /// `write` stores one key, and says whether the service acknowledged that.
    pub(crate) fn start(write: impl Fn(&str) -> bool + Send + 'static) -> Self {
        let progress = Arc::new(Progress::default());
        let shared = progress.clone();
        let thread = std::thread::spawn(move || {
            for number in (0..).take_while(|_| !shared.is_stopped.load(Ordering::SeqCst)) {
                let key = format!("key{number}");
                let list = if write(&key) { &shared.acknowledged } else { &shared.refused };
                list.lock().unwrap().push(key);
                // The pause leaves the cores to the service and its hooks.
                std::thread::sleep(Duration::from_millis(50));
            }
        });
        Self { progress, thread: Some(thread) }
    }

    /// Waits until ten more writes are acknowledged.
    #[track_caller]
    pub(crate) fn await_writes(&self) {
        let count = || self.progress.acknowledged.lock().unwrap().len();
        let before = count();
        await_that("writes are acknowledged", count, |&count| count >= before + 10);
    }

    /// The keys whose writes were not acknowledged.
    pub(crate) fn refused(&self) -> Vec<String> {
        self.progress.refused.lock().unwrap().clone()
    }

    /// Stops writing, and gives the keys whose writes were acknowledged.
    pub(crate) fn stop(mut self) -> Vec<String> {
        self.progress.is_stopped.store(true, Ordering::SeqCst);
        self.thread.take().unwrap().join().unwrap();
        self.progress.acknowledged.lock().unwrap().clone()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.progress.is_stopped.store(true, Ordering::SeqCst);
        self.thread.take().map(JoinHandle::join);
    }
}
