//! In one input, the stretches between holes.

use super::hull::{Hull, Setting};

/// A hole is so many times as wide as the median gap, and as each of so many gaps on either side of it.
const HOLE: (f64, f64, usize) = (5.5, 3.0, 3);

/// There are none if there is no hole.
pub(super) fn between_holes(mut places: Vec<f64>, bounds: (f64, f64)) -> Vec<Hull> {
    places.sort_unstable_by(f64::total_cmp);
    places.dedup();
    let gaps: Vec<f64> = places.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let mut some: Vec<f64> = gaps.iter().copied().step_by(gaps.len().div_ceil(4096)).collect();
    let [median, wide] = [5, 9].map(|tenths| {
        let rank = (some.len() - 1) * tenths / 10;
        *some.select_nth_unstable_by(rank, f64::total_cmp).1
    });
    // Nor may chance explain it. Wider gaps get rarer exponentially, by a factor of five from the median to the ninth decile.
    let least = (HOLE.0 * median).max(median + (wide - median) * (100.0 * gaps.len() as f64).ln() / 5f64.ln());
    let is_hole = |&gap: &usize| {
        let mut beside = (gap.saturating_sub(HOLE.2)..gaps.len().min(gap + HOLE.2 + 1)).filter(|&other| other != gap);
        gaps[gap] > least && beside.all(|other| gaps[gap] > HOLE.1 * gaps[other])
    };
    let ends: Vec<usize> =
        [0].into_iter().chain((0..gaps.len()).filter(is_hole).map(|gap| gap + 1)).chain([places.len()]).collect();
    let hull = |ends: &[usize]| {
        let (own, before, after) = (&places[ends[0]..ends[1]], ends[0].checked_sub(1), ends[1] - 1);
        // Rows in even steps were chosen to end where they do.
        let is_even = |gaps: &[f64]| gaps.windows(2).take(4).all(|pair| (pair[1] - pair[0]).abs() <= 0.01 * pair[0]);
        let hole = before.into_iter().chain([after]).filter_map(|gap| gaps.get(gap)).fold(f64::MAX, |a, &b| a.min(b));
        let widest_margin = if is_even(&gaps[ends[0]..after]) { 0.0 } else { 0.25 * hole };
        Hull::new(
            &own.chunks(1).collect::<Vec<_>>(),
            &Setting { widest_margin, bounds: vec![bounds], weight: 0.0, caution: 1.0 },
        )
    };
    ends.windows(2).filter(|_| ends.len() > 2).map(hull).collect()
}
