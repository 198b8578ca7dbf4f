//! The workload of a simulation. A row says that from its time on, a cluster wants so many nodes of a size.

use std::time::Duration;

use simulator::Demand;
use types::{ClusterType, Copies, Quantity};
use zone::{Amounts, ClusterRequest, DisruptionPolicy, Hardware, Resources, Size};

use super::Source;
use super::hosts::{APPLICATION, CLUSTER, TYPE};
use super::spellings::Spellings;
use super::table::{Column, Measure, Row, Table, Time};
use crate::problem::Problem;

const TIME: Column = Column::measuring(Measure::Time, "time_s", &["time"]).or_else(&["timestamp", "at"]);
const NODES: Column = Column::number("nodes", &[]);
const GROUPS: Column = Column::number("groups", &[]);
const COPIES: Column = Column::text("copies", &[]);

/// Reads the rows, sorted by time. Rows with the same time keep their order.
pub(crate) fn read_workload(source: Source, note: impl Fn(&str)) -> Result<Vec<Demand>, Problem> {
    let columns = [
        TIME,
        APPLICATION,
        CLUSTER,
        TYPE,
        NODES,
        GROUPS,
        COPIES,
        Column::VCPU,
        Column::MEMORY,
        Column::DISK,
        Column::GPU_COUNT,
    ];
    let table = Table::read(source, &columns, None)?;
    table.notes.iter().for_each(|text| note(text));
    let times = table.rows().map(|row| row.require(TIME)).collect::<Result<Vec<_>, _>>()?;
    let offsets = Time::offsets(&times).ok_or_else(|| table.problem(Time::MIXED))?;
    let mut workload = Vec::new();
    let mut spellings = Spellings::default();
    for (row, at) in table.rows().zip(offsets) {
        let demand = demand(&row, at)?;
        spellings.check_cluster(&demand.application, &demand.cluster).map_err(|problem| row.locate(problem))?;
        workload.push(demand);
    }
    workload.sort_by_key(|demand| demand.at);
    Ok(workload)
}

fn demand(row: &Row, at: Duration) -> Result<Demand, Problem> {
    let nodes = row.require(NODES)?;
    Ok(Demand {
        at,
        application: row.require(APPLICATION)?,
        cluster: row.require(CLUSTER)?,
        request: (nodes > 0).then(|| request(row, nodes)).transpose()?,
    })
}

fn request(row: &Row, nodes: u32) -> Result<ClusterRequest, Problem> {
    let amounts = Amounts {
        vcpu: row.require(Column::VCPU)?,
        memory_gb: row.require(Column::MEMORY)?,
        disk_gb: row.require(Column::DISK)?,
        gpus: Quantity::whole(row.get(Column::GPU_COUNT)?.unwrap_or(0)),
        ..Amounts::default()
    };
    let groups = row.get(GROUPS)?.unwrap_or(1).max(1);
    let size = Size { nodes, groups, resources: Resources::new(amounts, Hardware::default()) };
    let cluster_type: ClusterType = row.require(TYPE)?;
    // A content cluster survives the loss of one node, unless the table says otherwise.
    let usual = if cluster_type.is_content() { Copies::Count(groups.max(2)) } else { Copies::NONE };
    let copies = row.get(COPIES)?.unwrap_or(usual).within(nodes);
    let disruption = DisruptionPolicy { reports_health: true, copies: Some(copies), ..DisruptionPolicy::default() };
    let stateful = cluster_type.is_content() || copies != Copies::NONE;
    Ok(ClusterRequest { disruption, stateful, ..ClusterRequest::new(cluster_type, size.into()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of rows that each give a time, an application and a cluster.
    fn times(rows: [&str; 2]) -> Result<Vec<u64>, String> {
        let rows = rows.map(|row| format!("{row},container,2,2,8,50\n")).concat();
        let text = format!("time_s,application,cluster,type,nodes,vcpu,memory_gb,disk_gb\n{rows}");
        let workload = read_workload(Source::new("workload.csv", &text), |_| ()).map_err(|it| it.to_string())?;
        Ok(workload.iter().map(|demand| demand.at.as_secs()).collect())
    }

    #[test]
    fn a_name_that_is_spelt_in_two_ways_is_not_taken_for_two() {
        for (row, name) in [("60,a.b.c,WEB", "a.b.c WEB"), ("60,a.B.c,db", "a.B.c"), ("60,A.x.c,db", "A")] {
            let problem = times(["0,a.b.c,web", row]).unwrap_err();
            assert!(problem.starts_with(&format!("workload.csv, line 3: '{name}' differs from")), "{problem}");
        }
    }

    #[test]
    fn unix_times_are_counted_from_the_earliest_and_other_times_from_the_start() {
        assert_eq!(times(["1772413200000,a.b.c,web", "1772409600000,a.b.c,web"]), Ok(vec![0, 3600]));
        assert_eq!(times(["1772409600,a.b.c,web", "2026-03-02T01:00:00Z,a.b.c,web"]), Ok(vec![0, 3600]));
        assert_eq!(times(["600 s,a.b.c,web", "3600,a.b.c,web"]), Ok(vec![600, 3600]));
    }
}
