//! What the two ends say to each other. The source sends changes, which get no answer, and asks questions.

use serde::{Deserialize, Serialize};

use crate::attributes::{Attributes, Basic, Privilege};
use crate::blocks::{Hash, Hashing};
use crate::walk::{Kind, TreePath};

/// The version of these messages, which the two ends agree on in their handshake.
pub(crate) const PROTOCOL: &[u8] = b"noderepo-copy/1";

pub(crate) const MOST_HASHES: u64 = 8192;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request<'a> {
    Change(#[serde(borrow)] Change<'a>),
    Ask(Question),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Change<'a> {
    Remove(TreePath),
    MakeFolder(TreePath),
    /// A folder gets its attributes after its entries, since those change its time.
    CloseFolder(TreePath, Attributes),
    MakeSymlink(TreePath, Vec<u8>, Attributes),
    MakeSpecial(TreePath, u64, Attributes),
    Link {
        path: TreePath,
        first: TreePath,
    },
    /// Opens a file, or makes it if it is new, and gives it its size.
    OpenFile {
        path: TreePath,
        size: u64,
        is_new: bool,
        is_sparse: bool,
    },
    /// Writes whole blocks, or the end of the open file.
    Write {
        block: u64,
        #[serde(serialize_with = "as_bytes")]
        bytes: &'a [u8],
    },
    CloseFile {
        attributes: Attributes,
        stamp: Option<Hash>,
    },
}

fn as_bytes<S: serde::Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    Begin,
    /// Whether the target has room for a tree of so many bytes.
    Room(u64),
    /// The next entries of the target's tree. There are none at its end.
    List,
    /// The hashes of some blocks of the open file.
    Hashes {
        first: u64,
        count: u64,
    },
    /// Whether all changes so far have been made.
    Check,
    Sync,
    /// The target is to sync its tree, and to accept it if the tree has this digest.
    Finish(Hash),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Done,
    Begun(Privilege),
    Entries(Vec<Listed>),
    Hashes(Vec<[u8; 16]>),
    /// The answer is still being worked out.
    Busy,
    Differs,
    Failed(String),
}

/// All that must be equal of an entry and its copy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) path: TreePath,
    pub(crate) kind: Kind,
    pub(crate) basic: Basic,
    pub(crate) size: u64,
    /// The digest of the contents and the extended attributes.
    pub(crate) contents: Hash,
}

impl Entry {
    pub(crate) fn add_to(&self, digest: Hash, hashing: Hashing) -> Hash {
        hashing.chain(digest, self)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listed {
    pub(crate) entry: Entry,
    /// The stamp that the original had when it was last read.
    pub(crate) stamp: Option<Hash>,
}
