//! Inputs that take only a few values, as the axes of a grid do.
//!
//! A net can match every level of such an input and be wrong between them, and no row can show it.
//! Leaving out a whole level does.

/// Values closer than this share of the range count as one level.
const NEARNESS: f64 = 1e-3;
/// With fewer levels, an input is a setting whose values in between mean little.
const FEWEST_LEVELS: usize = 5;

/// The midpoints between the levels of an input, given its sorted distinct values, or none if it
/// does not come in levels that each hold several of the `rows`.
pub(super) fn dividers(values: &[f64], rows: usize) -> Vec<f64> {
    let range = values[values.len() - 1] - values[0];
    let gaps = || values.windows(2).filter(|pair| pair[1] - pair[0] > NEARNESS * range);
    let between: f64 = gaps().map(|pair| pair[1] - pair[0]).sum();
    if between < 0.97 * range || !(FEWEST_LEVELS..=rows / 3).contains(&(gaps().count() + 1)) {
        return Vec::new();
    }
    gaps().map(|pair| 0.5 * (pair[0] + pair[1])).collect()
}

/// The positions among `values` of each level that has another on both sides.
pub(super) fn inner_levels(dividers: &[f64], values: impl Iterator<Item = f64>) -> Vec<Vec<usize>> {
    let mut levels = vec![Vec::new(); dividers.len() + 1];
    for (position, value) in values.enumerate() {
        levels[dividers.partition_point(|&divider| divider < value)].push(position);
    }
    levels.pop();
    levels.into_iter().skip(1).filter(|level| !level.is_empty()).collect()
}
