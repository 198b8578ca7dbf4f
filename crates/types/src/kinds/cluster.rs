//! What a cluster asks for, and how it is scaled.

words!(
    ClusterType, "cluster type", {
    /// The cluster looks after the application's other clusters.
    Admin = "admin",
    /// The cluster holds no data.
    Container = "container",
    /// The cluster holds data.
    Content = "content",
    /// The cluster is content and container on the same nodes.
    Combined = "combined",
});

impl ClusterType {
    pub fn is_content(self) -> bool {
        matches!(self, Self::Content | Self::Combined)
    }

    pub fn is_container(self) -> bool {
        matches!(self, Self::Container | Self::Combined)
    }

    /// Whether a cluster that changes between these types is still the same cluster.
    pub fn continues(self, other: Self) -> bool {
        self == other || (self.is_content() && other.is_content())
    }
}

words!(
    /// How a cluster wants to lie over the failure domains.
    #[derive(Default)]
    Spread, "spread", {
    /// Nodes are spread as evenly as there is room for.
    #[default]
    Preferred = "preferred",
    /// No domain may have more than a stated number of nodes, or the deployment is refused.
    Required = "required",
    /// Each group gets a domain of its own, as far as there is room.
    PerGroup = "per_group",
});

words!(
    /// The limits that a service may set for itself. Limits that would give it priority over its neighbours are left
    /// out.
    Ulimit, "ulimit", {
    Core = "core",
    Memlock = "memlock",
    Nofile = "nofile",
    Nproc = "nproc",
    Stack = "stack",
});

words!(
    /// What autoscaling makes of a cluster.
    #[derive(Default)]
    ScalingStatus, "autoscaling status", {
    /// The cluster has no samples or no range, or autoscaling is switched off.
    #[default]
    Unavailable = "unavailable",
    /// Another change must finish first.
    Waiting = "waiting",
    Ideal = "ideal",
    /// The cluster needs more than its limits or the zone allow.
    Insufficient = "insufficient",
    Rescaling = "rescaling",
});

words!(
    /// The signals by which a service can be asked to stop.
    StopSignal, "stop signal", {
    Hangup = "SIGHUP",
    Interrupt = "SIGINT",
    Quit = "SIGQUIT",
    Terminate = "SIGTERM",
    User1 = "SIGUSR1",
    User2 = "SIGUSR2",
    WindowChange = "SIGWINCH",
});
