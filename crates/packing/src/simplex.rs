//! The cheapest mix of columns that covers some needs, by the revised simplex method.
//!
//! Columns can be added between solutions, dual prices are at hand, and the solver stops when its work is spent, with a
//! mix that still covers the needs. The solvers that need no C++ compiler offer none of the three.

use crate::Work;

const EPSILON: f64 = 1e-9;

pub(crate) struct Program {
    columns: Vec<Column>,
    /// The basis, which has one row for each need.
    basis: Vec<Row>,
    prices: Vec<f64>,
}

struct Column {
    cost: f64,
    /// How much the column gives to which needs.
    gives: Vec<(usize, f64)>,
}

struct Row {
    column: usize,
    amount: f64,
    /// This row of the basis's inverse.
    inverse: Vec<f64>,
}

impl Column {
    fn worth(&self, prices: &[f64]) -> f64 {
        self.gives.iter().map(|&(need, amount)| amount * prices.get(need).unwrap_or(&0.0)).sum()
    }
}

impl Program {
    /// Starts a program. Each need comes with what a unit of that need costs by itself.
    pub(crate) fn new(needs: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let (amounts, prices): (Vec<f64>, Vec<f64>) = needs.into_iter().unzip();
        let alone = prices.iter().enumerate().map(|(need, &cost)| Column { cost, gives: vec![(need, 1.0)] });
        let surplus = (0..prices.len()).map(|need| Column { cost: 0.0, gives: vec![(need, -1.0)] });
        let row = |(column, &amount): (usize, &f64)| Row {
            column,
            amount,
            inverse: (0..prices.len()).map(|need| f64::from(need == column)).collect(),
        };
        Self { columns: alone.chain(surplus).collect(), basis: amounts.iter().enumerate().map(row).collect(), prices }
    }

    /// Offers are numbered from 0, in the order in which they are made.
    pub(crate) fn offer(&mut self, cost: f64, gives: Vec<(usize, f64)>) {
        self.columns.push(Column { cost, gives });
    }

    /// What one more of each need would cost.
    pub(crate) fn prices(&self) -> &[f64] {
        &self.prices
    }

    pub(crate) fn cost(&self) -> f64 {
        self.basis.iter().filter_map(|row| Some(row.amount * self.columns.get(row.column)?.cost)).sum()
    }

    /// The offers that are taken, and how much of each.
    pub(crate) fn taken(&self) -> impl Iterator<Item = (usize, f64)> {
        let offers = self.basis.iter().filter(|row| row.amount > EPSILON);
        offers.filter_map(|row| Some((row.column.checked_sub(2 * self.basis.len())?, row.amount)))
    }

    pub(crate) fn solve(&mut self, work: &mut Work) {
        while work.spend(1 + self.columns.len() / 4 + self.basis.len().pow(2) / 64) && self.pivot().is_some() {}
    }

    /// Takes in the column that gains most for its worth, if any gains.
    fn pivot(&mut self) -> Option<()> {
        let gains =
            self.columns.iter().enumerate().map(|(position, it)| (position, it, it.worth(&self.prices) - it.cost));
        let gains = gains.filter(|&(_, column, gain)| gain > EPSILON * (1.0 + column.cost));
        let steepness = |&(_, column, gain): &(usize, &Column, f64)| gain / (gain + column.cost);
        let (entering, column, gain) = gains.max_by(|a, b| steepness(a).total_cmp(&steepness(b)))?;

        let steps = Vec::from_iter(self.basis.iter().map(|row| column.worth(&row.inverse)));
        let limits = self.basis.iter().zip(&steps).enumerate().filter(|(_, (_, step))| **step > 1e-7);
        let limits = limits.map(|(position, (row, &step))| (position, row.amount / step, step));
        // Among rows that run out together, the largest step loses the least precision.
        let (leaving, amount, step) = limits.min_by(|a, b| a.1.total_cmp(&b.1).then(b.2.total_cmp(&a.2)))?;

        let inverse = Vec::from_iter(self.basis.get(leaving)?.inverse.iter().map(|entry| entry / step));
        let take = |from: &mut [f64], times: f64| from.iter_mut().zip(&inverse).for_each(|(it, by)| *it -= times * by);
        for (row, &step) in self.basis.iter_mut().zip(&steps).filter(|(_, step)| **step != 0.0) {
            row.amount = (row.amount - step * amount).max(0.0);
            take(&mut row.inverse, step);
        }
        take(&mut self.prices, gain);
        *self.basis.get_mut(leaving)? = Row { column: entering, amount, inverse };
        Some(())
    }
}
