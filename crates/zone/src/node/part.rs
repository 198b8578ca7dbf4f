//! Parts of a node that most nodes lack.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

use super::{Site, Status};

/// A part reads and writes as a plain `T`, but takes no memory while it is empty, and is shared between a node's
/// versions until it is written to.
#[derive(Clone, Default)]
pub struct Part<T>(Option<Arc<T>>);

pub trait Empty: Clone + Default + PartialEq + 'static {
    fn empty() -> &'static Self;
}

impl Empty for Site {
    fn empty() -> &'static Self {
        static EMPTY: LazyLock<Site> = LazyLock::new(Site::default);
        &EMPTY
    }
}

impl Empty for Status {
    fn empty() -> &'static Self {
        static EMPTY: LazyLock<Status> = LazyLock::new(Status::default);
        &EMPTY
    }
}

impl<T: Empty> Part<T> {
    /// The part, unless it is empty.
    pub fn present(&self) -> Option<&T> {
        self.0.as_deref().filter(|&part| part != T::empty())
    }
}

impl<T: Empty> From<T> for Part<T> {
    fn from(part: T) -> Self {
        Self((part != *T::empty()).then(|| Arc::new(part)))
    }
}

impl<T: Empty> Deref for Part<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or_else(|| T::empty())
    }
}

impl<T: Empty> DerefMut for Part<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

impl<T: Empty> PartialEq for Part<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq::<T>(&**self, &**other) || **self == **other
    }
}

impl<T: Empty + Eq> Eq for Part<T> {}

impl<T: Empty + fmt::Debug> fmt::Debug for Part<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.present().fmt(f)
    }
}
