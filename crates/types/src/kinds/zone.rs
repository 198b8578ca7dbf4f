//! What operators set for a whole zone.

words!(
    #[derive(Default)]
    Environment, "environment", {
    #[default]
    Prod = "prod",
    Staging = "staging",
    Test = "test",
    Dev = "dev",
    Perf = "perf",
});

impl Environment {
    /// Whether deployments here are made by tests, and are short-lived.
    pub fn is_for_tests(self) -> bool {
        matches!(self, Self::Staging | Self::Test)
    }
}

words!(
    /// A set of defaults for a zone's settings.
    #[derive(Default)]
    Profile, "profile", {
    #[default]
    Generic = "generic",
    Vespa = "vespa",
});

words!(
    /// What the rules of a feature flag can depend on.
    FlagDimension, "flag dimension", {
    Tenant = "tenant",
    Application = "application",
    Instance = "instance",
    ClusterId = "cluster-id",
    ClusterType = "cluster-type",
    NodeType = "node-type",
    Hostname = "hostname",
    Flavor = "flavor",
    Architecture = "architecture",
    CloudAccount = "cloud-account",
    Clave = "clave",
    Version = "vespa-version",
    Cloud = "cloud",
    Environment = "environment",
    Zone = "zone",
});

words!(
    /// A comparison. The signs of two characters come first, so that the first sign that begins a text is the one that
    /// is meant.
    Comparison, "comparison", {
    Equal = "==",
    NotEqual = "!=",
    AtMost = "<=",
    AtLeast = ">=",
    Below = "<",
    Above = ">",
});

words!(
    /// What a token may do.
    RoleName, "role", {
    Admin = "admin",
    Reader = "reader",
    Tenant = "tenant",
    Host = "host",
    Enrol = "enrol",
});
