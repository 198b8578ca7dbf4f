//! Where hosts and their operating systems come from.

words!(
    /// Who supplies a zone's hosts.
    #[derive(Default)]
    ProviderKind, "provider", {
    /// Operators add the hosts.
    #[default]
    None = "none",
    Simulated = "simulated",
    Local = "local",
    Exec = "exec",
    Aws = "aws",
});

words!(
    /// How a call to a provider can fail, by what the caller does next.
    CloudErrorKind, "kind of error", {
    /// There is no machine for this order. Order another flavor, or in another place.
    SoldOut = "sold_out",
    /// There is no machine for this order. Order in another place.
    OutOfAddresses = "out_of_addresses",
    /// Make no calls for a while.
    Throttled = "throttled",
    /// Nothing is wrong, but the work is not finished. Ask again.
    NotReady = "not_ready",
    /// Asking again cannot help. For an order, it means that there is no machine.
    Fatal = "fatal",
    /// The call may or may not have taken effect. Ask again.
    Other = "other",
});

words!(
    /// How a host comes to have another OS.
    OsStrategy, "strategy", {
    /// The host's agent upgrades the OS in place.
    Delegating = "delegating",
    /// The host is emptied and given back, and another is bought.
    Retiring = "retiring",
    /// The host is emptied, and then reinstalled by its operator.
    Rebuilding = "rebuilding",
    /// The provider replaces the host's root disk, while the nodes stay on the host.
    SoftRebuilding = "soft-rebuilding",
});
