//! Telling which column a title means.

use std::collections::BTreeMap;

use terms::abridged;

#[derive(Clone, Copy)]
pub(in crate::files) struct Column {
    pub(super) name: &'static str,
    /// What else people call it.
    aliases: &'static [&'static str],
    pub(super) is_numeric: bool,
}

impl Column {
    pub(in crate::files) const VCPU: Self = Self::number("vcpu", &["vcpus", "cpu", "cpus", "cores"]);
    pub(in crate::files) const MEMORY: Self = Self::number("memory_gb", &["memory", "memory_gib", "ram", "ram_gb"]);
    pub(in crate::files) const DISK: Self = Self::number("disk_gb", &["disk", "disk_gib"]);
    pub(in crate::files) const BANDWIDTH: Self = Self::number("bandwidth_gbps", &["bandwidth"]);
    pub(in crate::files) const GPU_COUNT: Self = Self::number("gpu_count", &["gpus"]);
    pub(in crate::files) const GPU_MEMORY: Self = Self::number("gpu_memory_gb", &["gpu_memory", "gpu_memory_gib"]);
    pub(in crate::files) const GPU_TYPE: Self = Self::text("gpu_type", &["gpu_model"]);
    pub(in crate::files) const DISK_SPEED: Self = Self::text("disk_speed", &[]);
    pub(in crate::files) const STORAGE_TYPE: Self = Self::text("storage_type", &[]);
    pub(in crate::files) const ARCHITECTURE: Self = Self::text("architecture", &["arch"]);
    pub(in crate::files) const FLAVOR_NAME: Self = Self::text("name", &["flavor", "instance_type"]);
    pub(in crate::files) const COST: Self = Self::number("cost_per_hour", &["price_per_hour"]);

    /// The columns that describe a machine.
    pub(in crate::files) const RESOURCES: &[Self] = &[
        Self::VCPU,
        Self::MEMORY,
        Self::DISK,
        Self::BANDWIDTH,
        Self::GPU_COUNT,
        Self::GPU_MEMORY,
        Self::GPU_TYPE,
        Self::DISK_SPEED,
        Self::STORAGE_TYPE,
        Self::ARCHITECTURE,
    ];

    pub(in crate::files) const fn text(name: &'static str, aliases: &'static [&'static str]) -> Self {
        Self { name, aliases, is_numeric: false }
    }

    pub(in crate::files) const fn number(name: &'static str, aliases: &'static [&'static str]) -> Self {
        Self { name, aliases, is_numeric: true }
    }

    pub(super) fn is_called(&self, title: &str) -> bool {
        let title = squashed(title);
        self.aliases.iter().chain([&self.name]).any(|name| squashed(name) == title)
    }

    /// Whether a title is this column's name with a slip in it, or with another unit.
    fn resembles(&self, title: &str) -> bool {
        let (name, title) = (squashed(self.name), squashed(title));
        let slips = if name.len() < 7 { 1 } else { 2 };
        title.len() <= name.len() + slips && strsim::damerau_levenshtein(&name, &title) <= slips
    }
}

/// `Memory (GB)` and `memory_gb` are the same title.
fn squashed(title: &str) -> String {
    title.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Where each column is, and the titles that are none of them.
///
/// People keep notes in their tables, so those are let be. A title that is nearly a missing column's is refused, since
/// going on without that column would quietly give the wrong fleet.
pub(super) fn positions(
    titles: &[String],
    columns: &[Column],
) -> Result<(BTreeMap<&'static str, usize>, Vec<String>), String> {
    let mut positions = BTreeMap::new();
    for column in columns {
        let mut called: Vec<_> = titles.iter().enumerate().filter(|(_, title)| column.is_called(title)).collect();
        let is_exact = |(_, title): &(usize, &String)| squashed(title) == squashed(column.name);
        if called.iter().any(is_exact) {
            called.retain(is_exact);
        }
        match called.as_slice() {
            [] => {}
            [(position, _)] => drop(positions.insert(column.name, *position)),
            [(_, first), (_, second), ..] => {
                let (first, second) = (abridged(first), abridged(second));
                return Err(format!("two columns give {}, '{first}' and '{second}'; rename one", column.name));
            }
        }
    }
    let is_unused =
        |&(position, title): &(usize, &String)| !title.is_empty() && !positions.values().any(|&it| it == position);
    let unused: Vec<String> = titles.iter().enumerate().filter(is_unused).map(|(_, title)| title.clone()).collect();
    for title in &unused {
        if let Some(column) =
            columns.iter().find(|column| !positions.contains_key(column.name) && column.resembles(title))
        {
            let units =
                if column.name.contains("_gb") { " If its unit is another, convert the values too" } else { "" };
            return Err(format!("unknown column '{}'; did you mean '{}'?{units}", abridged(title), column.name));
        }
    }
    Ok((positions, unused))
}
