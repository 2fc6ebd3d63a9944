//! Rows that do not mean what they say: two values at one place that mark a jump, and an input that stands for a
//! missing value, such as −9999.

use super::table::Table;
use crate::error::{Error, Result};

/// Each side of a jump must lead to its own value, to within this share of the jump.
const LEADS: f64 = 0.25;
/// A stray is so many times the range of the other rows away from them.
const STRAY: f64 = 50.0;
/// Values have a long tail if their middle half takes less than this share of their range.
const CROWDED: f64 = 0.1;
/// A table may have a stray for so many rows.
const ROWS_PER_STRAY: usize = 20;

/// In one input: the inputs, with the row on the left of each jump moved just below it. None unless every place with
/// several values is a jump, since otherwise they are noise.
pub(crate) fn with_jumps_apart(table: &Table<'_>) -> Option<Vec<f64>> {
    let (data, groups) = (table.data, &table.groups);
    if data.inputs() > 1 || groups.len() == table.rows.len() {
        return None;
    }
    let members = |group: usize| table.rows[groups[group].clone()].iter().map(|&row| row as usize);
    let first = |group: usize| table.rows[groups[group].start] as usize;
    let is_split = |group: &usize| members(*group).any(|row| data.y(row) != data.y(first(*group)));
    let splits: Vec<usize> = (0..groups.len()).filter(is_split).collect();
    if splits.is_empty() || 3 * splits.len() > groups.len() {
        return None;
    }
    let (mut x, (low, high)) = (data.x.to_vec(), table.summary.range(0));
    for group in splits {
        let ([one, other], at) =
            (<[usize; 2]>::try_from(members(group).collect::<Vec<_>>()).ok()?, data.x(first(group))[0]);
        // The line through the two nearest rows of a side, or the level of its only one.
        let lead = |step: isize, output: usize| {
            let plain =
                |steps: isize| group.checked_add_signed(steps).filter(|own| *own < groups.len() && !is_split(own));
            let point = |group: usize| (data.x(first(group))[0], data.y(first(group))[output]);
            let near = point(plain(step)?);
            let slope = plain(2 * step).map(point).map_or(0.0, |far| (far.1 - near.1) / (far.0 - near.0));
            Some(near.1 + slope * (at - near.0))
        };
        let share = |output: usize| {
            (data.y(one)[output] - data.y(other)[output]).abs() / table.summary.moments[output].deviation
        };
        let output =
            (0..data.outputs()).filter(|&output| share(output) > 0.0).max_by(|&a, &b| share(a).total_cmp(&share(b)))?;
        let (leads, y) = ([lead(-1, output)?, lead(1, output)?], |row: usize| data.y(row)[output]);
        let fits = |sides: &[usize; 2]| {
            (0..2).all(|side| (leads[side] - y(sides[side])).abs() < LEADS * (y(one) - y(other)).abs())
        };
        x[[[one, other], [other, one]].into_iter().find(fits)?[0]] = at.next_down().min(at - 1e-30 * (high - low));
    }
    Some(x)
}

/// In several inputs: the few rows that are so far from all others that those would shrink to a point beside them.
pub(crate) fn strays(table: &Table<'_>) -> Vec<usize> {
    let (data, options) = (table.data, table.options);
    let is_open = data.inputs() > 1 && options.domain.is_none() && options.validate;
    let mut strays = Vec::new();
    for input in (0..data.inputs()).filter(|&input| is_open && table.levels[input].count > 4) {
        // Each end's values rise inward, and all but the outermost few are the others.
        let ends = &table.summary.ends[input];
        let inner = ends.each_ref().map(|end| end[(end.len() / 3).min(2)]);
        let limit = STRAY * (-inner[1] - inner[0]);
        let is_far = |x: f64| x < inner[0] - limit || x > limit - inner[1];
        // Among values that crowd into a small part of their range, a far one is only the end of a long tail.
        let has_tail = || {
            let mut values: Vec<f64> = table.rows.iter().map(|&row| data.x(row as usize)[input]).collect();
            values.sort_unstable_by(f64::total_cmp);
            values[values.len() * 3 / 4] - values[values.len() / 4] < CROWDED * (-inner[1] - inner[0])
        };
        if (is_far(ends[0][0]) || is_far(-ends[1][0])) && !has_tail() {
            strays.extend((0..data.rows()).filter(|&row| data.is_usable(row) && is_far(data.x(row)[input])));
        }
    }
    strays.sort_unstable();
    strays.dedup();
    if ROWS_PER_STRAY * strays.len() <= table.summary.rows { strays } else { Vec::new() }
}

/// Refuses rows that share their inputs and differ in an output that is said to have no noise.
pub(crate) fn check_exact(table: &Table<'_>) -> Result<()> {
    let data = table.data;
    for output in (0..data.outputs()).filter(|&output| table.options.knowledge.noise(output) == Some(0.0)) {
        let y = |row: u32| data.y(row as usize)[output];
        let mut pairs = table.groups.iter().flat_map(|group| table.rows[group.clone()].windows(2));
        if let Some(&[one, other]) = pairs.find(|pair| y(pair[0]) != y(pair[1])) {
            let (first, row) = (one.min(other), one.max(other));
            let problem = format!(
                "noise is 0, but an earlier row has the same inputs, and {:?} in the place of {:?}",
                y(first),
                y(row)
            );
            return Err(Error::Value { row: row as usize, column: data.output_names[output].clone(), problem });
        }
    }
    Ok(())
}
