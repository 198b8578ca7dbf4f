//! The table of hosts, and that of the nodes which run on them already.

mod listing;
mod status;
#[cfg(test)]
mod tests;

use api::zone_v1::{HostEntry, HostKeys, Inventory, NodeEntry};
use api::{ClientError, Omittable};

use self::listing::Listing;
use super::spellings::Spellings;
use super::table::{Cell, Column, OwnAddresses, Row, Table};
use super::{DecimalMark, Source};
use crate::problem::Problem;

const HOSTNAME: Column = Column::text("hostname", &["host", "name", "fqdn", "server"]);
const FLAVOR: Column = Column::text("flavor", &["flavour"]);
const ADDRESS: Column = Column::text("address", &["addresses", "ip", "ip_address", "ip_addresses"]).or_else(&[
    "primary_ip",
    "primary_ip4",
    "primary_ipv4",
    "ipv4_address",
    "primary_ip6",
    "primary_ipv6",
    "ipv6_address",
]);
const POOL: Column = Column::text("pool", &["address_pool"]);
const FAILURE_DOMAIN: Column = Column::text("failure_domain", &["rack", "availability_zone"]).or_else(&["zone"]);
const SWITCH: Column = Column::text("switch", &["switch_hostname"]);
const MODEL: Column = Column::text("model", &["model_name"]);
const LABELS: Column = Column::text("labels", &["label"]);

pub(super) const APPLICATION: Column = Column::text("application", &["app"]);
pub(super) const CLUSTER: Column = Column::text("cluster", &[]);
pub(super) const TYPE: Column = Column::text("type", &["cluster_type"]);
const HOST: Column = Column::text("host", &["parent", "parent_hostname", "server"]);
const NODE: Column = Column::text("hostname", &["node"]);
const GROUP: Column = Column::number("group", &[]);
const INDEX: Column = Column::number("index", &[]);
const VERSION: Column = Column::text("version", &[]);

pub(crate) struct Tables {
    hosts: Option<Table>,
    /// The output of `hosts --json`, if that was given in place of a table of hosts.
    listing: Option<Listing>,
    nodes: Option<Table>,
}

impl Tables {
    pub(crate) fn read(
        hosts: impl Into<Option<Source>>,
        nodes: Option<Source>,
        decimal: Option<DecimalMark>,
    ) -> Result<Self, Problem> {
        let node_columns =
            [&[APPLICATION, CLUSTER, TYPE, HOST, NODE, GROUP, INDEX, ADDRESS, VERSION][..], Column::SIZES];
        let (hosts, listing) = match hosts.into() {
            Some(source) if source.is_json() => (None, Some(Listing::read(&source)?)),
            source => (source.map(|source| host_table(source, decimal)).transpose()?, None),
        };
        let nodes = nodes.map(|nodes| Table::read(nodes, &node_columns.concat(), decimal)).transpose()?;
        Ok(Self { hosts, listing, nodes })
    }

    /// The notes on what was skipped, or could have been meant otherwise.
    pub(crate) fn notes(&self) -> impl Iterator<Item = &String> {
        let of_tables = self.hosts.iter().chain(&self.nodes).flat_map(|table| &table.notes);
        self.listing.iter().flat_map(|listing| &listing.note).chain(of_tables)
    }

    pub(crate) fn inventory(&self, ready: bool) -> Result<Inventory, Problem> {
        let listed = || self.listing.as_ref().map(|listing| listing.hosts.clone());
        Ok(Inventory {
            hosts: self.hosts.as_ref().map(hosts).transpose()?.or_else(listed).unwrap_or_default(),
            nodes: self.nodes.as_ref().map(nodes).transpose()?.unwrap_or_default(),
            ready,
        })
    }

    /// The server's refusal of these tables, at the row that it concerns.
    pub(crate) fn explain(&self, error: ClientError) -> Problem {
        let row = match &error {
            ClientError::Refused(body) if let [list, position, ..] = body.path.as_slice() => {
                let table = if list == "hosts" { self.hosts.as_ref() } else { self.nodes.as_ref() };
                table.and_then(|table| table.rows().nth(position.parse().ok()?))
            }
            _ => None,
        };
        match row {
            Some(row) => row.locate(error.into()),
            None => error.into(),
        }
    }
}

fn host_table(source: Source, decimal: Option<DecimalMark>) -> Result<Table, Problem> {
    let own = [HOSTNAME, FLAVOR, ADDRESS, POOL, FAILURE_DOMAIN, SWITCH, MODEL, LABELS];
    let columns = [&own, Column::SIZES, Column::HARDWARE, status::COLUMNS].concat();
    let mut table = Table::read_without_units(source, &columns, decimal)?;
    table.refuse_if_it_has(&[APPLICATION, CLUSTER], "this is a table of nodes; give it with --nodes")?;
    if table.title(HOSTNAME).is_some_and(|title| title.eq_ignore_ascii_case("name")) {
        let remedy = "this is a catalog of flavors, which cloud.catalog names; if they are hosts, title them hostname";
        table.refuse_if_it_has(&[Column::COST], remedy)?;
    }
    // In MAAS a pool is a named group of machines, and a zone is a failure domain once somebody has named it.
    let begins_with_digit = |cell: &str| cell.starts_with(|c: char| c.is_ascii_digit());
    let is_export = status::is_stated(&table);
    table.ignore_unless(POOL, "pool", |cell| !is_export || begins_with_digit(cell) || cell.contains(':'));
    table.ignore_unless(FAILURE_DOMAIN, "zone", |cell| is_export && cell != "default");
    table.ignore_unless(Column::DISK, "storage", begins_with_digit);
    status::keep_those_in_service(&mut table)?;
    table.with_units()
}

fn hosts(table: &Table) -> Result<Vec<HostEntry>, Problem> {
    // A short range stands for many addresses, so a small table could otherwise fill the memory.
    const MOST_ADDRESSES: usize = 1_000_000;
    let mut addresses = 0;
    let counted = |row: Row| {
        let host = host(&row)?;
        addresses += host.pool.iter().chain(&host.addresses).map(Vec::len).sum::<usize>();
        match addresses > MOST_ADDRESSES {
            true => Err(row.locate(Problem::new("with this row the table has over a million addresses; split it"))),
            false => Ok(host),
        }
    };
    table.rows().map(counted).collect()
}

fn host(row: &Row) -> Result<HostEntry, Problem> {
    /// The table has the last word on the columns that it has, so an empty cell clears.
    fn cleared_if_empty<T: Cell>(row: &Row, column: Column) -> Result<Option<Option<T>>, Problem> {
        row.has(column).then(|| row.get(column)).transpose()
    }
    let own = HostKeys {
        hostname: row.require(HOSTNAME)?,
        flavor: row.get(FLAVOR)?,
        vcpu: row.get(Column::VCPU)?,
        memory_gb: row.get(Column::MEMORY)?,
        disk_gb: row.get(Column::DISK)?,
        bandwidth_gbps: row.get(Column::BANDWIDTH)?,
        gpu_count: row.get(Column::GPU_COUNT)?,
        addresses: row.get(ADDRESS)?.map(|OwnAddresses(addresses)| addresses),
        pool: row.get(POOL)?,
        model: Omittable(cleared_if_empty(row, MODEL)?),
        switch: Omittable(cleared_if_empty(row, SWITCH)?),
        failure_domain: Omittable(cleared_if_empty(row, FAILURE_DOMAIN)?),
        labels: cleared_if_empty(row, LABELS)?.map(Option::unwrap_or_default),
    };
    Ok(HostEntry { own, shared: row.hardware()? })
}

fn nodes(table: &Table) -> Result<Vec<NodeEntry>, Problem> {
    let mut spellings = Spellings::default();
    let checked = |row: Row| {
        let node = node(&row)?;
        spellings.check_cluster(&node.application, &node.cluster).map_err(|problem| row.locate(problem))?;
        Ok(node)
    };
    table.rows().map(checked).collect()
}

fn node(row: &Row) -> Result<NodeEntry, Problem> {
    Ok(NodeEntry {
        application: row.require(APPLICATION)?,
        cluster: row.require(CLUSTER)?,
        cluster_type: row.require(TYPE)?,
        host: row.require(HOST)?,
        vcpu: row.require(Column::VCPU)?,
        memory_gb: row.require(Column::MEMORY)?,
        disk_gb: row.require(Column::DISK)?,
        bandwidth_gbps: row.get(Column::BANDWIDTH)?,
        gpu_count: row.get(Column::GPU_COUNT)?,
        group: row.get(GROUP)?,
        index: row.get(INDEX)?,
        hostname: row.get(NODE)?,
        addresses: row.get(ADDRESS)?.map(|OwnAddresses(addresses)| addresses),
        version: row.get(VERSION)?,
    })
}
