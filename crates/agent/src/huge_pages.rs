//! Keeping the agent small. The agent's allocator asks for transparent huge pages, which make a heap of 4 MB take 16.
//!
//! The kernel's switch for them is inherited, so it is put back while a program that runs for long is started.

use std::sync::atomic::{AtomicBool, Ordering};

use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

static ARE_FORGONE: AtomicBool = AtomicBool::new(false);

/// Turns huge pages off for this process. If the kernel refuses, the agent only uses more memory.
pub fn forgo() {
    if transparent_huge_pages_are_disabled() == Ok(false) && disable_transparent_huge_pages(true).is_ok() {
        ARE_FORGONE.store(true, Ordering::Relaxed);
    }
}

/// Undoes `forgo`, and leaves huge pages off if this program was started without them.
pub fn restore() {
    if ARE_FORGONE.swap(false, Ordering::Relaxed) {
        let _ = disable_transparent_huge_pages(false);
    }
}

/// The program that `start` starts has huge pages if the agent was started with them.
pub fn passed_on<T>(start: impl FnOnce() -> T) -> T {
    restore();
    let started = start();
    forgo();
    started
}
