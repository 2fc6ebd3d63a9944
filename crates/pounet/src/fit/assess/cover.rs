//! Covers a table's rows with a few boxes, which leave out its gaps and holes.

use crate::model::RowBox;
use crate::train::Rows;

/// Boxes that halving makes, and that cuts around holes may add.
const MOST_BOXES: usize = 48;
const FEWEST_ROWS: usize = 24;
/// A gap in one input is real if it is this many times the mean spacing, beyond what chance gives.
const GAP: f64 = 4.0;
/// A cut finds a hole if the room that it frees would hold so many rows for each input.
const HOLE: f64 = 9.0;
/// In more inputs, nearly all of any box is empty.
const MOST_INPUTS_WITH_HOLES: usize = 3;

/// How pressing a cut is, its input, and where the upper side starts.
type Cut = (f64, usize, f64);

/// Cuts the rows at real gaps, then in halves, and then around holes.
pub(super) fn leaves(rows: &Rows) -> Vec<Vec<usize>> {
    let halved = cut_up(rows, vec![(0..rows.len()).collect()], gap_or_middle);
    if (2..=MOST_INPUTS_WITH_HOLES).contains(&rows.inputs()) { cut_up(rows, halved, around_hole) } else { halved }
}

/// Makes the most pressing cuts first.
fn cut_up(rows: &Rows, leaves: Vec<Vec<usize>>, along: fn(&Rows, &[usize], usize) -> Option<Cut>) -> Vec<Vec<usize>> {
    let with_cut = |leaf: Vec<usize>| {
        ((0..rows.inputs()).filter_map(|input| along(rows, &leaf, input)).max_by(|a, b| a.0.total_cmp(&b.0)), leaf)
    };
    let mut leaves: Vec<_> = leaves.into_iter().map(with_cut).collect();
    for _ in 1..MOST_BOXES {
        let cuts = leaves.iter().enumerate().filter_map(|(index, (cut, _))| Some((index, (*cut)?)));
        let Some((index, (_, input, at))) = cuts.max_by(|a, b| a.1.0.total_cmp(&b.1.0)) else { break };
        let (lower, upper) = leaves.swap_remove(index).1.iter().partition(|&&row| rows.u(row, input) < at);
        leaves.extend([lower, upper].map(with_cut));
    }
    leaves.into_iter().map(|(_, leaf)| leaf).collect()
}

fn gap_or_middle(rows: &Rows, leaf: &[usize], input: usize) -> Option<Cut> {
    let mut values: Vec<f64> = leaf.iter().step_by(leaf.len().div_ceil(512)).map(|&row| rows.u(row, input)).collect();
    values.sort_unstable_by(f64::total_cmp);
    let (extent, middle) = (values[values.len() - 1] - values[0], values[values.len() / 2]);
    values.dedup();
    let (gap, at) = values
        .windows(2)
        .map(|pair| (pair[1] - pair[0], pair[1]))
        .fold((0.0, 0.0), |a, b| if b.0 > a.0 { b } else { a });
    let is_real = gap > (GAP + (values.len() as f64).ln()) * extent / values.len() as f64;
    let halves = leaf.len() >= 2 * FEWEST_ROWS && extent > 0.0;
    let middle = if middle > values[0] { middle } else { values.get(1).copied().unwrap_or(middle) };
    if is_real {
        Some((1e9 * gap, input, at))
    } else {
        halves.then_some((leaf.len() as f64 * (1.0 + 0.1 * extent), input, middle))
    }
}

/// The cut whose two boxes are smallest together, if that is by more than chance.
fn around_hole(rows: &Rows, leaf: &[usize], input: usize) -> Option<Cut> {
    let mut sorted = leaf.to_vec();
    sorted.sort_unstable_by(|&a, &b| rows.u(a, input).total_cmp(&rows.u(b, input)));
    let volumes = |order: &mut dyn Iterator<Item = &usize>| -> Vec<f64> {
        let mut ranges = vec![(f64::MAX, f64::MIN); rows.inputs()];
        let widen = |&row: &usize| {
            let each = ranges.iter_mut().enumerate().map(|(input, (low, high))| {
                (*low, *high) = (low.min(rows.u(row, input)), high.max(rows.u(row, input)));
                (*high - *low).max(1e-9)
            });
            each.product()
        };
        order.map(widen).collect()
    };
    let (lower, upper, count) = (volumes(&mut sorted.iter()), volumes(&mut sorted.iter().rev()), leaf.len());
    let at = |rank: usize| rows.u(sorted[rank], input);
    let ranks = (FEWEST_ROWS / 2..count.saturating_sub(FEWEST_ROWS / 2)).filter(|&rank| at(rank - 1) < at(rank));
    let (kept, rank) =
        ranks.map(|rank| (lower[rank - 1] + upper[count - rank - 1], rank)).min_by(|a, b| a.0.total_cmp(&b.0))?;
    let freed = lower[count - 1] - kept;
    (freed * count as f64 > HOLE * rows.inputs() as f64 * kept).then(|| (freed, input, at(rank)))
}

/// The box around a leaf, widened by a few of the gaps between its rows.
pub(super) fn row_box(rows: &Rows, leaf: &[usize]) -> RowBox {
    let range = |input: usize| {
        let (low, high) = leaf
            .iter()
            .map(|&row| rows.u(row, input))
            .fold((f64::MAX, f64::MIN), |(low, high), u| (u.min(low), u.max(high)));
        let margin = (6.0 * rows.inputs() as f64 / leaf.len() as f64).min(0.25);
        (0.5 * (low + high) as f32, ((0.5 + margin) * (high - low) + 1e-6 * high.abs()) as f32)
    };
    let (center, radius) = (0..rows.inputs()).map(range).unzip();
    RowBox { center, radius, variances: Vec::new() }
}
