//! The table of hosts, and that of the nodes which run on them already.

use std::collections::BTreeMap;

use api::zone_v1::{HostEntry, Inventory, NodeEntry};
use api::{ClientError, Given};

use super::table::{Cell, Column, Row, Table};
use super::{DecimalMark, Source};
use crate::problem::Problem;

const HOSTNAME: Column = Column::text("hostname", &["host", "name", "fqdn", "server"]);
const FLAVOR: Column = Column::text("flavor", &["flavour"]);
const ADDRESS: Column = Column::text("address", &["addresses", "ip", "ip_address", "ip_addresses"]);
const POOL: Column = Column::text("pool", &["address_pool"]);
const FAILURE_DOMAIN: Column = Column::text("failure_domain", &["rack", "availability_zone"]);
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
    nodes: Option<Table>,
}

impl Tables {
    pub(crate) fn read(
        hosts: impl Into<Option<Source>>,
        nodes: Option<Source>,
        decimal: Option<DecimalMark>,
    ) -> Result<Self, Problem> {
        let host_columns =
            [&[HOSTNAME, FLAVOR, ADDRESS, POOL, FAILURE_DOMAIN, SWITCH, MODEL, LABELS], Column::RESOURCES];
        let sizes = [Column::VCPU, Column::MEMORY, Column::DISK, Column::BANDWIDTH, Column::GPU_COUNT];
        let node_columns = [&[APPLICATION, CLUSTER, TYPE, HOST, NODE, GROUP, INDEX, ADDRESS, VERSION][..], &sizes];
        let hosts = hosts.into().map(|hosts| Table::read(hosts, &host_columns.concat(), decimal)).transpose()?;
        let of_nodes = "this is a table of nodes; give it with --nodes";
        hosts.iter().try_for_each(|hosts| hosts.refuse_if_it_has(&[APPLICATION, CLUSTER], of_nodes))?;
        Ok(Self { hosts, nodes: nodes.map(|nodes| Table::read(nodes, &node_columns.concat(), decimal)).transpose()? })
    }

    /// What was passed over, or could have been meant otherwise.
    pub(crate) fn notes(&self) -> impl Iterator<Item = &String> {
        self.hosts.iter().chain(&self.nodes).flat_map(|table| &table.notes)
    }

    pub(crate) fn inventory(&self, ready: bool) -> Result<Inventory, Problem> {
        Ok(Inventory {
            hosts: self.hosts.as_ref().map(hosts).transpose()?.unwrap_or_default(),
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
    Ok(HostEntry {
        hostname: row.require(HOSTNAME)?,
        flavor: row.get(FLAVOR)?,
        vcpu: row.get(Column::VCPU)?,
        memory_gb: row.get(Column::MEMORY)?,
        disk_gb: row.get(Column::DISK)?,
        bandwidth_gbps: row.get(Column::BANDWIDTH)?,
        gpu_count: row.get(Column::GPU_COUNT)?,
        gpu_memory_gb: row.get(Column::GPU_MEMORY)?,
        gpu_type: row.get(Column::GPU_TYPE)?,
        disk_speed: row.get(Column::DISK_SPEED)?,
        storage_type: row.get(Column::STORAGE_TYPE)?,
        architecture: row.get(Column::ARCHITECTURE)?,
        addresses: row.get(ADDRESS)?,
        pool: row.get(POOL)?,
        model: Given(cleared_if_empty(row, MODEL)?),
        switch: Given(cleared_if_empty(row, SWITCH)?),
        failure_domain: Given(cleared_if_empty(row, FAILURE_DOMAIN)?),
        labels: cleared_if_empty(row, LABELS)?.map(Option::unwrap_or_default),
    })
}

/// Letter case tells applications and clusters apart, but within one table it is far more likely to be a slip.
fn nodes(table: &Table) -> Result<Vec<NodeEntry>, Problem> {
    let mut spellings = BTreeMap::new();
    let checked = |row: Row| {
        let node = node(&row)?;
        for name in [node.application.to_string(), format!("{} {}", node.application, node.cluster)] {
            let first = spellings.entry(name.to_lowercase()).or_insert_with(|| name.clone());
            if *first != name {
                return Err(row.locate(Problem::new(format!("'{name}' is '{first}' further up; spell both alike"))));
            }
        }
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
        addresses: row.get(ADDRESS)?,
        version: row.get(VERSION)?,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const CLEAN: &str = "hostname,vcpu,memory_gb,disk_gb,bandwidth_gbps,failure_domain\n\
                         h1.example,32,256,16384,2.5,rack-a\nh2.example,96,1024,16384,10,\n";

    fn read(text: &str, decimal: Option<DecimalMark>) -> Result<Vec<HostEntry>, String> {
        let inventory = Tables::read(Source::new("hosts.csv", text), None, decimal).and_then(|it| it.inventory(false));
        inventory.map(|inventory| inventory.hosts).map_err(|problem| problem.to_string())
    }

    #[test]
    fn a_table_reads_the_same_however_a_spreadsheet_saved_it() {
        let saved = [
            "sep=;\r\nOur fleet;;\r\n;;\r\nHost Name;vCPU;Memory (GB);Disk (GB);Bandwidth (Gbps);Rack;Notes\r\n\
             H1.EXAMPLE;32;256;16.384;2,5;Rack-A;old\r\n;;\r\nh2.example;96;1.024;16.384;10;n/a;\r\nTotal;128;1.280\r\n",
            "\tdisk\thost\tCPUs\tRAM\tbandwidth\tfailure-domain\n\t16 384\t h1.example \t32.00\t256 GB\t2.5\track-a\n\
             # the large one\n\t1.6384E+04\th2.example\t96\t1024 GiB\t10\n",
            "\"hostname\", \"vcpu\", \"memory_gb\", \"disk_gb\", \"bandwidth_gbps\", \"failure_domain\"\r\
             \"h1.example\",\"32\",\"256\",\"16,384\",\"2.5\",\"rack-a\"\r\"h2.example\",\"96\",\"1,024\",\"16,384\",\"10\",\"\"",
        ];
        for text in saved {
            assert_eq!(read(text, None), read(CLEAN, None), "{text}");
        }
    }

    #[test]
    fn a_number_that_could_mean_two_things_is_not_guessed_at() {
        let text = "hostname;vcpu;memory_gb;disk_gb\nh1;32;256;16.384\n";
        let problem = read(text, None).unwrap_err();
        assert!(problem.starts_with("hosts.csv, line 2: disk_gb: '16.384' could be"), "{problem}");
        let disk = |mark| read(text, Some(mark)).unwrap()[0].disk_gb.unwrap().to_string();
        assert_eq!([disk(DecimalMark::Comma), disk(DecimalMark::Point)], ["16384", "16.384"]);
    }

    #[test]
    fn a_cluster_that_is_spelt_in_two_ways_is_not_taken_for_two() {
        let nodes = "app,cluster,type,host,vcpu,memory,disk\n,,,,cores,GB,GB\n\
                     a.b.c,db,content,h1,1,2,3\na.b.c,DB,content,h2,1,2,3\n";
        let tables =
            Tables::read(Source::new("hosts.csv", CLEAN), Some(Source::new("nodes.csv", nodes)), None).unwrap();
        let problem = tables.inventory(true).unwrap_err().to_string();
        assert_eq!(problem, "nodes.csv, line 4: 'a.b.c DB' is 'a.b.c db' further up; spell both alike");
    }

    #[test]
    fn labels_and_pools_are_lists_in_one_cell() {
        let text = "hostname,labels,pool\nh1,\"Disk = NVMe; gpu-ready\",10.0.0.1-10.0.0.2 10.0.1.0/30\n";
        let host = &read(text, None).unwrap()[0];
        assert_eq!(format!("{:?}", host.labels), "Some({disk: nvme, gpu-ready: true})");
        assert_eq!(format!("{:?}", host.pool), "Some([10.0.0.1, 10.0.0.2, 10.0.1.1, 10.0.1.2])");
    }

    #[test]
    fn mistakes_are_told_at_their_line() {
        for (text, expected) in [
            ("hostname,vcpu\nh1,4\n\nh2,many\n", "line 4: vcpu: 'many' is not a number"),
            (
                "Fleet\nhostname,vcpu,memory_mb\nh1,4,8\n",
                "line 2: unknown column 'memory_mb'; did you mean 'memory_gb'?",
            ),
            ("hostname,vcpu,disk_gb\nh1,4,2 TB\n", "line 2: disk_gb: '2 TB' is not a number"),
            ("hostname,vcpu\nh1,2,5\n", "line 2: this row has more cells than the header"),
            ("hostname,vcpu,rack\nh1,4,#REF!\n", "line 2: failure_domain: '#REF!' is a spreadsheet's error"),
            ("hostname,vcpu\n,4\n", "line 2: hostname is empty"),
            ("hostname,vcpu,vcpu\nh1,4,8\n", "line 1: two columns give vcpu"),
            ("hostname,pool\nh1,10.0.0.0/8\n", "line 2: pool: this is over 4096 addresses"),
            ("hostname,model\nh1,\"open\nh2,closed\n", "line 2: a quote is opened here"),
            ("h1,4,8\n", "no header row with the column 'hostname'"),
            ("hostname,vcpu\n", "no rows below its header"),
            ("application,cluster,host\na.b.c,db,h1\n", "this is a table of nodes"),
        ] {
            let problem = read(text, None).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_mangled_table_is_read_or_refused_by_name(at in 0..CLEAN.len(), noise in "[,;\"\n\t.é 0-9e-]{0,6}", cut in 0..9_usize) {
            let (before, after) = CLEAN.split_at(at);
            let text = format!("{before}{noise}{}", after.get(cut..).unwrap_or_default());
            let outcome = Tables::read(Source::new("hosts.csv", &text), None, None).and_then(|it| it.inventory(false));
            if let Err(problem) = outcome {
                prop_assert!(problem.to_string().starts_with("hosts.csv"));
                prop_assert!(problem.excerpt().is_none_or(|excerpt| excerpt.contains("hosts.csv")));
            }
        }
    }
}
