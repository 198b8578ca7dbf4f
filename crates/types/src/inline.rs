//! Text that keys the large maps.
//!
//! A lookup compares some twenty keys, and a write clones a few dozen. If each led to the heap, nearly all of a large
//! zone's time would go to waiting for memory. So this holds a usual hostname, application id or UUID in itself.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

const ROOM: usize = 38;

#[derive(Clone)]
pub struct Inline(Kept);

#[derive(Clone)]
enum Kept {
    Within(u8, [u8; ROOM]),
    Fixed(&'static str),
    Shared(Arc<str>),
}

impl Inline {
    pub fn new(text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        let mut bytes = [0; ROOM];
        let Some(used) = bytes.get_mut(..text.len()) else { return Self(Kept::Shared(text.into())) };
        used.copy_from_slice(text.as_bytes());
        Self(Kept::Within(text.len() as u8, bytes))
    }

    pub const fn new_static(text: &'static str) -> Self {
        Self(Kept::Fixed(text))
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        match &self.0 {
            Kept::Within(length, bytes) => bytes.get(..usize::from(*length)).unwrap_or_default(),
            Kept::Fixed(text) => text.as_bytes(),
            Kept::Shared(text) => text.as_bytes(),
        }
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }
}

impl Default for Inline {
    fn default() -> Self {
        Self::new_static("")
    }
}

impl Deref for Inline {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl From<&str> for Inline {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Inline {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl PartialEq for Inline {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Inline {}

impl PartialEq<&str> for Inline {
    fn eq(&self, other: &&str) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Ord for Inline {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // Most names differ early, and two numbers are compared without a call. The padding sorts before any text.
        let start = |bytes: &[u8; ROOM]| bytes.first_chunk().copied().map(u128::from_be_bytes);
        let early = match (&self.0, &other.0) {
            (Kept::Within(_, ours), Kept::Within(_, theirs)) => start(ours).cmp(&start(theirs)),
            _ => Ordering::Equal,
        };
        early.then_with(|| self.as_bytes().cmp(other.as_bytes()))
    }
}

impl PartialOrd for Inline {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Inline {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl fmt::Display for Inline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Inline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_the_same_however_it_is_kept() {
        for text in ["", "é", &"x".repeat(ROOM), &"x".repeat(ROOM + 1)] {
            assert_eq!(Inline::new(text).as_str(), text);
        }
        assert_eq!(Inline::new("a"), Inline::new_static("a"));
        assert_eq!(size_of::<Option<Inline>>(), 40);
    }

    #[test]
    fn it_sorts_as_text_does() {
        let texts = ["", "a", "a\0", "a-", "b", "é", "sixteen-letters.a", "sixteen-letters.b", &"a".repeat(ROOM + 1)];
        for (a, b) in texts.iter().flat_map(|a| texts.iter().map(move |b| (a, b))) {
            assert_eq!(Inline::new(a).cmp(&Inline::new(b)), a.cmp(b), "{a:?} and {b:?}");
        }
    }
}
