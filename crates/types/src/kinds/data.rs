//! Why data may be deleted, and what is to become of the nodes that hold it.

words!(
    /// The reason for which a copy of data may be deleted.
    Grounds, "grounds", {
    Disposable = "disposable",
    Drained = "drained",
    Replicated = "replicated",
    Refilled = "refilled",
    Relocated = "relocated",
    Saved = "saved",
    Lost = "lost",
    Trusted = "trusted",
    Consent = "consent",
});

impl Grounds {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Disposable => "it holds no data that matters",
            Self::Drained => "it has handed over its data",
            Self::Replicated => "every other node of its cluster has all the data",
            Self::Refilled => "its replacement was filled from another copy",
            Self::Relocated => "its folder was copied to another host, where its service is healthy",
            Self::Saved => "a verified snapshot has its data",
            Self::Lost => "its data is gone already",
            Self::Trusted => "the zone trusts its cluster to move its own data",
            Self::Consent => "its owner or an operator has given up its data",
        }
    }
}

words!(
    /// What is about to happen to a node that holds data.
    Fate, "fate", {
    /// A new node catches up, and then this node leaves.
    Replace = "replace",
    /// A new node catches up, and then this node hands over its data and leaves.
    Drain = "drain",
    /// The node's folder is copied to another host, where the node goes on under a new hostname.
    Relocate = "relocate",
    /// The node is stopped and saved in a snapshot, and is restored on a new root disk.
    Save = "save",
    /// The node leaves its cluster, and its data stays on its host.
    Keep = "keep",
    /// The node's data is deleted.
    Delete = "delete",
});

words!(
    /// What is at fault when a node is down.
    #[derive(Default)]
    Blame, "cause of a fault", {
    /// The node itself, or its host.
    #[default]
    Node = "node",
    /// The release, which has never been healthy on this node.
    Release = "release",
    /// The agent, which has troubles of its own, such as a full disk or a container engine that is away.
    Agent = "agent",
    /// Nothing is wrong: the node is starting, or its agent waits for something before it starts the node.
    Nobody = "nobody",
});
