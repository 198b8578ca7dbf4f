//! A simulated process, which can be frozen and killed at any point at which it waits.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

#[derive(Default)]
pub(crate) struct Life {
    is_over: Cell<bool>,
    is_frozen: Cell<bool>,
    waker: RefCell<Option<Waker>>,
}

/// The handle of a process. Dropping it kills the process.
#[derive(Default)]
pub(crate) struct Task(pub(crate) Rc<Life>);

impl Life {
    /// Runs the process's work, unless the process is frozen, and until it is killed.
    pub(crate) async fn live(&self, work: impl Future) {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.waker.borrow_mut().get_or_insert_with(|| context.waker().clone());
            match (self.is_over.get(), self.is_frozen.get()) {
                (true, _) => Poll::Ready(()),
                (_, true) => Poll::Pending,
                _ => work.as_mut().poll(context).map(drop),
            }
        })
        .await;
        self.is_over.set(true);
    }

    fn wake(&self) {
        self.waker.borrow().iter().for_each(Waker::wake_by_ref);
    }
}

impl Task {
    pub(crate) fn is_over(&self) -> bool {
        self.0.is_over.get()
    }

    pub(crate) fn set_frozen(&self, is_frozen: bool) {
        self.0.is_frozen.set(is_frozen);
        self.0.wake();
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.is_over.set(true);
        self.0.wake();
    }
}
