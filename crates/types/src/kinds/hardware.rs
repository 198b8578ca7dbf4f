//! What a machine has, and on which terms it is had.

words!(
    #[derive(Default)]
    DiskSpeed, "disk speed", {
    #[default]
    Fast = "fast",
    Slow = "slow",
    Any = "any",
});

words!(
    #[derive(Default)]
    StorageType, "storage type", {
    Local = "local",
    Remote = "remote",
    #[default]
    Any = "any",
});

words!(
    #[derive(Default)]
    Architecture, "architecture", {
    X86_64 = "x86_64",
    Arm64 = "arm64",
    #[default]
    Any = "any",
});

impl Architecture {
    /// The architecture that this program was built for.
    pub const OWN: Self = if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::X86_64 };
}

words!(
    /// What kind of thing a flavor describes.
    #[derive(Default)]
    Machine, "kind of machine", {
    #[default]
    BareMetal = "BARE_METAL",
    Virtual = "VIRTUAL_MACHINE",
    Container = "DOCKER_CONTAINER",
});

words!(
    /// The terms on which a host is had.
    #[derive(Default)]
    Market, "market", {
    #[default]
    OnDemand = "on_demand",
    /// The host costs less, and its provider can take it back within minutes.
    Spot = "spot",
    Any = "any",
});

words!(
    /// Who may use a host that is bought.
    Sharing, "sharing mode", {
    /// One application may use the host, and no other ever.
    Provision = "provision",
    /// One application at a time may use the host.
    Exclusive = "exclusive",
    Shared = "shared",
});
