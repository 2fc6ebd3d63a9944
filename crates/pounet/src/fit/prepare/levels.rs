//! Inputs that take only a few values, as the axes of a grid do.
//!
//! A net can match every level of such an input and be wrong between them, and no row can show it.
//! Leaving out a whole level does.

/// Values closer than this share of the range count as one level.
const NEARNESS: f64 = 1e-3;
/// With fewer levels, an input is a setting whose values in between mean little.
const FEWEST_LEVELS: usize = 3;

pub(crate) struct Levels {
    /// How many distinct values the input takes.
    pub count: usize,
    /// If it comes in levels that each hold several rows, the midpoints between them.
    pub dividers: Vec<f64>,
    /// Whether its values repeat, as if they were chosen.
    pub are_of_a_design: bool,
}

impl Levels {
    /// From an input's values, in a table with so many distinct rows.
    pub fn new(mut values: Vec<f64>, distinct_rows: usize) -> Self {
        let rows = values.len();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let (count, dividers) = (values.len(), dividers(&values, distinct_rows));
        Self { count, are_of_a_design: !dividers.is_empty() || 2 * count <= rows && count <= 16, dividers }
    }
}

fn dividers(values: &[f64], rows: usize) -> Vec<f64> {
    let range = values[values.len() - 1] - values[0];
    let gaps = || values.windows(2).filter(|pair| pair[1] - pair[0] > NEARNESS * range);
    let between: f64 = gaps().map(|pair| pair[1] - pair[0]).sum();
    if between < 0.97 * range || !(FEWEST_LEVELS..=rows / 3).contains(&(gaps().count() + 1)) {
        return Vec::new();
    }
    gaps().map(|pair| 0.5 * (pair[0] + pair[1])).collect()
}

/// The positions among `values` of each level that has another on both sides.
pub(crate) fn inner_levels(dividers: &[f64], values: impl Iterator<Item = f64>) -> Vec<Vec<usize>> {
    let mut levels = vec![Vec::new(); dividers.len() + 1];
    for (position, value) in values.enumerate() {
        levels[dividers.partition_point(|&divider| divider < value)].push(position);
    }
    levels.pop();
    levels.into_iter().skip(1).filter(|level| !level.is_empty()).collect()
}
