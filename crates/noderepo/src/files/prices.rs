//! A table of what instance types cost.

use std::collections::BTreeMap;
use std::path::Path;

use terms::Quantity;

use super::Source;
use super::table::{Column, Table};
use crate::problem::Problem;

const NAME: Column = Column::text("name", &["flavor", "instance_type"]);
const COST: Column = Column::number("cost_per_hour", &["price_per_hour"]);
const SPOT_COST: Column = Column::number("spot_cost_per_hour", &["spot_price_per_hour"]);

pub(crate) struct Price {
    pub(crate) on_demand: Quantity,
    pub(crate) spot: Option<Quantity>,
}

pub(crate) fn read_prices(path: &Path) -> Result<BTreeMap<String, Price>, Problem> {
    let (table, mut prices) = (Table::read(Source::read(path)?, &[NAME, COST, SPOT_COST], None)?, BTreeMap::new());
    for row in table.rows() {
        let price = Price { on_demand: row.require(COST)?, spot: row.get(SPOT_COST)? };
        if prices.insert(row.require::<String>(NAME)?.to_lowercase(), price).is_some() {
            return Err(row.locate(Problem::new("this type is listed twice; remove one")));
        }
    }
    Ok(prices)
}
