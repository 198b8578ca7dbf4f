//! Telling which column a title means.

use std::collections::BTreeMap;

use types::abridged;

use super::Measure;
use crate::problem::Problem;

#[derive(Clone, Copy)]
pub(in crate::files) struct Column {
    pub(super) name: &'static str,
    /// The other titles that people give the column. A unit may follow any of them.
    aliases: &'static [&'static str],
    /// Titles that mean this column only in a table that has no better one, in order of preference.
    fallbacks: &'static [&'static str],
    /// What the column's numbers measure. A text column has no measure.
    pub(super) measure: Option<Measure>,
}

impl Column {
    pub(in crate::files) const VCPU: Self = Self::measuring(Measure::Cores, "vcpu", &["vcpus", "cpu", "cpus", "cores"]);
    pub(in crate::files) const MEMORY: Self = Self::measuring(Measure::Memory, "memory_gb", &["memory", "ram", "mem"]);
    pub(in crate::files) const DISK: Self =
        Self::measuring(Measure::Disk, "disk_gb", &["disk"]).or_else(&["disk_size", "disk_space", "storage"]);
    pub(in crate::files) const BANDWIDTH: Self = Self::measuring(Measure::Bandwidth, "bandwidth_gbps", &["bandwidth"]);
    pub(in crate::files) const GPU_COUNT: Self = Self::number("gpu_count", &["gpus"]);
    pub(in crate::files) const FLAVOR_NAME: Self = Self::text("name", &["flavor", "instance_type"]);
    pub(in crate::files) const COST: Self = Self::measuring(Measure::Price, "cost_per_hour", &["price_per_hour"]);

    /// The columns that give the size of a machine or a node.
    pub(in crate::files) const SIZES: &[Self] =
        &[Self::VCPU, Self::MEMORY, Self::DISK, Self::BANDWIDTH, Self::GPU_COUNT];

    pub(in crate::files) const fn text(name: &'static str, aliases: &'static [&'static str]) -> Self {
        Self { name, aliases, fallbacks: &[], measure: None }
    }

    pub(in crate::files) const fn number(name: &'static str, aliases: &'static [&'static str]) -> Self {
        Self::measuring(Measure::Count, name, aliases)
    }

    pub(in crate::files) const fn measuring(
        measure: Measure,
        name: &'static str,
        aliases: &'static [&'static str],
    ) -> Self {
        Self { name, aliases, fallbacks: &[], measure: Some(measure) }
    }

    pub(in crate::files) const fn or_else(self, fallbacks: &'static [&'static str]) -> Self {
        Self { fallbacks, ..self }
    }

    pub(super) fn is_called(&self, title: &str) -> bool {
        self.naming(title).is_some()
    }

    /// The size of the unit that a title of this column states.
    pub(super) fn unit_in(&self, title: &str) -> Option<f64> {
        self.naming(title)?.1
    }

    /// How good a title this is for the column, where 0 is best, and the size of any unit in it.
    fn naming(&self, title: &str) -> Option<(usize, Option<f64>)> {
        // NetBox puts this before the name of a custom field.
        let title = squashed(title.strip_prefix("cf_").unwrap_or(title));
        if title == squashed(self.name) {
            return Some((0, Some(1.0)));
        }
        let names = self.aliases.iter().chain([&self.name]).map(|name| (1, name));
        names.chain((2..).zip(self.fallbacks)).find_map(|(rank, name)| match title.strip_prefix(&squashed(name))? {
            "" => Some((rank, None)),
            rest => self.measure?.units().find(|(unit, _)| squashed(unit) == rest).map(|(_, size)| (rank, Some(size))),
        })
    }

    /// Whether a title is this column's name with a slip in it.
    fn resembles(&self, title: &str) -> bool {
        let name = squashed(self.name);
        let title = squashed(title);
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
/// People keep notes in their tables, so unknown columns are ignored. A title that is nearly a missing column's is
/// refused, since going on without that column would quietly give the wrong fleet.
pub(super) fn positions(
    titles: &[String],
    columns: &[Column],
) -> Result<(BTreeMap<&'static str, usize>, Vec<String>), Problem> {
    let mut positions = BTreeMap::<_, usize>::new();
    for column in columns {
        let rank = |title: &str| column.naming(title).map(|(rank, _)| rank);
        let Some(best) = titles.iter().filter_map(|title| rank(title)).min() else { continue };
        for (position, title) in titles.iter().enumerate().filter(|(_, title)| rank(title) == Some(best)) {
            if let Some(first) = positions.insert(column.name, position).and_then(|earlier| titles.get(earlier)) {
                let both = format!("'{}' and '{}'", abridged(first), abridged(title));
                return Err(Problem::new(format!("two columns give {}, {both}; rename one", column.name)));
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
            return Err(Problem::new(format!("unknown column '{}'; did you mean '{}'?", abridged(title), column.name)));
        }
    }
    Ok((positions, unused))
}
