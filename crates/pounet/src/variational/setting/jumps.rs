//! Finds the planes across which a datum jumps.

use super::datum::Datum;
use crate::error::Result;

/// The first bracket around a point, as a share of its box.
const REACH: f64 = 0.04;
/// Halving a bracket halves a smooth difference. One that keeps this much goes on.
const PERSISTS: f64 = 0.62;
/// Differences below this share of the values are rounding.
const ROUNDING: f64 = 1e-9;

/// A stretch of a line through a point, with the datum at its ends.
struct Bracket<'a> {
    point: &'a [f64],
    ends: [(f64, f64); 2],
}

/// The coordinates in one input at which lines through several of `points` meet a jump, and whether
/// several meet one at places of their own.
pub(super) fn jumps(
    datum: &Datum<'_>,
    bounds: &[(f64, f64)],
    points: &[f64],
    input: usize,
) -> Result<(Vec<f64>, bool)> {
    let (low, high) = bounds[input];
    let sample = |brackets: &[Bracket<'_>], at: &dyn Fn(&Bracket<'_>) -> f64| {
        let moved =
            |bracket: &Bracket<'_>| [&bracket.point[..input], &[at(bracket)], &bracket.point[input + 1..]].concat();
        datum.unchecked(&brackets.iter().flat_map(moved).collect::<Vec<_>>())
    };
    let around = |point| {
        let (point, margin): (&[f64], _) = (point, 1e-9 * (high - low));
        Bracket { point, ends: [(point[input], 0.0), ((point[input] + REACH * (high - low)).min(high - margin), 0.0)] }
    };
    let mut brackets: Vec<Bracket<'_>> = points.chunks(bounds.len()).map(around).collect();
    for end in 0..2 {
        sample(&brackets, &|bracket| bracket.ends[end].0)?
            .into_iter()
            .zip(&mut brackets)
            .for_each(|(value, bracket)| bracket.ends[end].1 = value);
    }
    let least = ROUNDING * brackets.iter().map(|bracket| bracket.ends[0].1.abs()).fold(0.0, f64::max);
    let (middle, mut found) = (|bracket: &Bracket<'_>| 0.5 * (bracket.ends[0].0 + bracket.ends[1].0), Vec::new());
    while !brackets.is_empty() {
        let mut values = sample(&brackets, &middle)?.into_iter();
        brackets.retain_mut(|bracket| {
            let ([(left, before), (right, after)], x, value) =
                (bracket.ends, middle(bracket), values.next().unwrap_or(f64::NAN));
            if right - left <= (2.0 * f64::EPSILON * x.abs()).max(1e-17 * (high - low)) {
                found.push(simplest(left, right));
                return false;
            }
            bracket.ends[usize::from((value - before).abs() > (after - value).abs())] = (x, value);
            (bracket.ends[1].1 - bracket.ends[0].1).abs() > (PERSISTS * (after - before).abs()).max(least)
        });
    }
    // A curved interface gives each line another place.
    found.sort_by(f64::total_cmp);
    let lines = if bounds.iter().filter(|(low, high)| low < high).count() == 1 { 1 } else { 2 };
    let (planes, others): (Vec<_>, Vec<_>) =
        found.chunk_by(|a, b| b - a < 1e-13 * (high - low)).partition(|same| same.len() >= lines);
    Ok((planes.iter().map(|same| same[0]).collect(), others.len() > 2))
}

/// The number between two others that has the fewest digits: the one that a person wrote.
fn simplest(low: f64, high: f64) -> f64 {
    let rounded = (0..16).filter_map(|digits| format!("{high:.digits$e}").parse().ok());
    [0.0].into_iter().chain(rounded).find(|x| (low..=high).contains(x)).unwrap_or(high)
}
