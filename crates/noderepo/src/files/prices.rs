//! A table of what instance types cost.

use std::collections::BTreeMap;
use std::path::Path;

use types::Quantity;

use super::Source;
use super::table::{Column, Measure, Table};
use crate::problem::Problem;

const SPOT_COST: Column = Column::measuring(Measure::Price, "spot_cost_per_hour", &["spot_price_per_hour"]);

pub(crate) struct Price {
    pub(crate) on_demand: Quantity,
    pub(crate) spot: Option<Quantity>,
}

pub(crate) fn read_prices(path: &Path, note: impl Fn(&str)) -> Result<BTreeMap<String, Price>, Problem> {
    let table = Table::read(Source::read(path)?, &[Column::FLAVOR_NAME, Column::COST, SPOT_COST], None)?;
    let mut prices = BTreeMap::new();
    table.notes.iter().for_each(|text| note(text));
    for row in table.rows() {
        let price = Price { on_demand: row.require(Column::COST)?, spot: row.get(SPOT_COST)? };
        // Price lists have 0 for what is not sold.
        if price.on_demand.is_zero() || price.spot == Some(Quantity::ZERO) {
            return Err(row.locate(Problem::new("EC2 has no type that costs 0; give its price, or leave it out")));
        }
        if prices.insert(row.require::<String>(Column::FLAVOR_NAME)?.to_lowercase(), price).is_some() {
            return Err(row.locate(Problem::new("this type is listed twice; remove one")));
        }
    }
    Ok(prices)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_type_is_free() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (prices, is_read) in
            [("$0.10/h,", true), ("0.10,0.04", true), ("n/a,", false), ("0,", false), ("0.10,0", false)]
        {
            std::fs::write(&file, format!("name,cost_per_hour,spot_cost_per_hour\nm7i.large,{prices}\n")).unwrap();
            assert_eq!(read_prices(file.path(), |_| ()).is_ok(), is_read, "{prices}");
        }
    }
}
