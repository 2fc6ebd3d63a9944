//! A smooth signal in one input that was rounded to coarse steps, as by a sensor. It is known best where it passes from
//! one step to the next.

/// A staircase with fewer levels or rows to a step is taken as it is.
const FEWEST_LEVELS: f64 = 5.0;
const FEWEST_ROWS: usize = 3;
const MOST_MARKS: usize = 2500;
/// The crossings of a smooth signal tell each other, in the median, to this share of a step.
const PREDICTABLE: f64 = 0.1;

pub(crate) struct Rounding {
    pub step: f64,
    /// Each is a place, the signal's value there, and the weight of that beside one rounded row.
    pub marks: Vec<[f64; 3]>,
}

impl Rounding {
    /// From rows in order, which each are an input and an output.
    pub fn find(rows: &[(f64, f64)]) -> Option<Self> {
        let treads: Vec<&[(f64, f64)]> = rows.chunk_by(|a, b| a.1 == b.1).take(MOST_MARKS + 1).collect();
        let rises: Vec<f64> = treads.windows(2).map(|pair| pair[1][0].1 - pair[0][0].1).collect();
        let step = rises.iter().map(|rise| rise.abs()).reduce(f64::min)?;
        let (low, high) =
            treads.iter().fold((f64::MAX, f64::MIN), |(low, high), own| (own[0].1.min(low), own[0].1.max(high)));
        let is_stair = treads.len() <= MOST_MARKS.min(rows.len() / FEWEST_ROWS)
            && high - low > (FEWEST_LEVELS - 0.5) * step
            && rises.iter().all(|rise| (rise / step - (rise / step).round()).abs() < 1e-4 && rise.abs() < 3.5 * step)
            && 4 * rises.windows(2).filter(|pair| pair[0] * pair[1] < 0.0).count() < rises.len();
        if !is_stair {
            return None;
        }
        let crossing = |pair: &[&[(f64, f64)]]| {
            let (before, after) = (pair[0][pair[0].len() - 1], pair[1][0]);
            [0.5 * (before.0 + after.0), 0.5 * (before.1 + after.1), pair[0].len().min(pair[1].len()).pow(2) as f64]
        };
        let mut marks: Vec<[f64; 3]> = treads.windows(2).map(crossing).collect();
        let mut misses: Vec<f64> = marks.windows(4).map(miss).collect();
        misses.sort_unstable_by(f64::total_cmp);
        let is_smooth = *misses.get(misses.len() / 2)? < PREDICTABLE * step;
        // The ends, and the treads where the signal turns, are held by a row each.
        let turns = rises.windows(2).zip(&treads[1..]).filter(|(pair, _)| pair[0] * pair[1] < 0.0);
        let held = turns.map(|(_, tread)| tread[tread.len() / 2]).chain([rows[0], rows[rows.len() - 1]]);
        marks.extend(held.map(|(x, y)| [x, y, 1.0]));
        marks.sort_by(|a, b| a[0].total_cmp(&b[0]));
        (is_smooth && marks.is_sorted_by(|a, b| a[0] < b[0])).then_some(Self { step, marks })
    }
}

/// How far the second of four marks is from the parabola through the others.
fn miss(marks: &[[f64; 3]]) -> f64 {
    let term = |own: usize| {
        let others = [0, 2, 3].into_iter().filter(|&other| other != own);
        others.fold(marks[own][1], |term, other| {
            term * (marks[1][0] - marks[other][0]) / (marks[own][0] - marks[other][0])
        })
    };
    (term(0) + term(2) + term(3) - marks[1][1]).abs()
}
