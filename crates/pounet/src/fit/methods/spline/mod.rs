//! Nets on B-splines.

mod net;
mod penalised;
mod sizes;

pub(crate) use net::SplineNet;
pub(crate) use penalised::Penalised;
pub(super) use sizes::SplineSizes;

use crate::error::{Result, require};
use crate::fit::prepare::Prepared;
use crate::train::Rows;

fn check_inputs_vary(prepared: &Prepared<'_>) -> Result<()> {
    for (name, varies) in prepared.table.data.input_names.iter().zip(prepared.plan.varies()) {
        require!(varies, Data: "{name:?} is constant, so a spline has no room for knots in it; leave it out");
    }
    Ok(())
}

/// One input's values in order, with the two ends.
fn distinct_values(rows: &Rows, input: usize, (low, high): (f64, f64)) -> Vec<f64> {
    let mut values: Vec<f64> = (0..rows.len()).map(|row| rows.u(row, input)).chain([low, high]).collect();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}
