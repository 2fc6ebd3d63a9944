//! Finds rows that lie along lines or sheets with wide gaps between them, as on tracks, and the usual width of those gaps.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::neighbours::{Neighbours, squared_distance};

/// Places that are tried at each radius.
const TRIALS: usize = 160;
/// Rows fill their surroundings at a radius if this share of the places a few radii from a row has one within it.
const FILLED: f64 = 0.75;
/// The same share at the distance of each row's third neighbour: seven eighths among random rows, and a quarter on a line.
const SOLID: f64 = 0.65;
/// Rows lie in strands if that takes so many times the distance between neighbours.
const STRANDED: f64 = 3.0;
/// One strand that crosses itself surrounds gaps up to this radius, in a box whose sides are 2 long.
const WOVEN: f64 = 0.12;
/// Fewer strands that are all short are clusters, with holes between them.
const FEWEST_SHORT: usize = 10;
/// In radii: the distance at which points are linked, and the furthest that a group reaches from its first.
const LINK: f64 = 0.5;
const REACH: f64 = 5.0;

/// Tracks, cut into stretches that can be held out.
pub(super) struct Stretches {
    /// Some of the rows, and the stretch that each belongs to.
    marks: Neighbours,
    stretches: Vec<usize>,
}

impl Stretches {
    pub fn new(points: &Neighbours, radius: f64) -> Self {
        let marks = marks(points, radius);
        Self { stretches: linked(&marks, LINK * radius, REACH * radius).0, marks }
    }

    pub fn at(&self, place: &[f64]) -> usize {
        self.stretches[self.marks.nearest(place, |_| true).0]
    }
}

fn marks(points: &Neighbours, radius: f64) -> Neighbours {
    points.select(&points.thinned(0.3 * LINK * radius))
}

/// The radius at which strands fill their surroundings: about a third of the gap between tracks. None if the rows are
/// dense in all directions, or on a lone curve or sheet, or in a few clusters.
pub(super) fn radius(
    points: &Neighbours,
    spacing: f64,
    has_runs: bool,
    random: &mut Xoshiro256PlusPlus,
) -> Option<f64> {
    // Rows that are dense in one place and sparse in another fill their surroundings at their own spacing.
    let third_nearest = |from: &[f64]| {
        (0..3).fold(0.0, |last: f64, _| {
            points.nearest(from, |other| squared_distance(from, points.point(other)).sqrt() > last).1
        })
    };
    if filled_share(points, third_nearest, random) >= SOLID {
        return None;
    }
    let mut radii = std::iter::successors(Some(STRANDED * spacing), |radius| Some(1.25 * radius));
    let radius = radii.find(|&radius| radius > 2.0 || filled_share(points, |_| radius, random) >= FILLED)?;
    // In many inputs, any rows that huddle a little are far from filling their surroundings.
    if radius <= STRANDED * spacing * if points.inputs > 3 && !has_runs { 4.0 } else { 1.0 } {
        return None;
    }
    let marks = marks(points, radius);
    let (strands, count) = linked(&marks, LINK * radius, f64::INFINITY);
    let (mut sizes, mut firsts, mut longest) = (vec![0; count], vec![None; count], 0.0f64);
    for (mark, &strand) in strands.iter().enumerate() {
        sizes[strand] += 1;
        longest = longest.max(squared_distance(marks.point(*firsts[strand].get_or_insert(mark)), marks.point(mark)));
    }
    let is_lone = 3 * sizes.iter().max()? > 2 * marks.len();
    let are_usual = if is_lone { radius < WOVEN } else { count >= FEWEST_SHORT || longest > 1.5 * 1.5 };
    are_usual.then_some(radius)
}

fn filled_share(points: &Neighbours, radius_at: impl Fn(&[f64]) -> f64, random: &mut Xoshiro256PlusPlus) -> f64 {
    let is_filled = |_: &usize| {
        let (from, direction) = (points.point(random.random_range(0..points.len())), direction(points.inputs, random));
        let radius = radius_at(from).min(4.0);
        // The sides of the box are mirrors.
        let moved = |(u, step): (&f64, f64)| 1.0 - ((u + 2.5 * radius * step + 1.0).rem_euclid(4.0) - 2.0).abs();
        points.distance(&from.iter().zip(direction).map(moved).collect::<Vec<_>>()) < radius
    };
    (0..TRIALS).filter(is_filled).count() as f64 / TRIALS as f64
}

/// A unit vector, all of which are equally likely (Box and Muller 1958).
pub(super) fn direction(inputs: usize, random: &mut Xoshiro256PlusPlus) -> Vec<f64> {
    let normal =
        |_| (-(1.0 - random.random::<f64>()).ln()).sqrt() * (std::f64::consts::TAU * random.random::<f64>()).cos();
    let draws: Vec<f64> = (0..inputs).map(normal).collect();
    let length = draws.iter().map(|draw| draw * draw).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
    draws.iter().map(|draw| draw / length).collect()
}

/// Each point's group, and how many there are. A group grows by steps no longer than `link`, as far as `reach`.
fn linked(points: &Neighbours, link: f64, reach: f64) -> (Vec<usize>, usize) {
    let (mut groups, mut count) = (vec![usize::MAX; points.len()], 0);
    for first in 0..points.len() {
        if groups[first] == usize::MAX {
            let mut open = vec![first];
            groups[first] = count;
            while let Some(point) = open.pop() {
                points.each_within(points.point(point), link, |other| {
                    if groups[other] == usize::MAX
                        && squared_distance(points.point(other), points.point(first)) < reach * reach
                    {
                        groups[other] = count;
                        open.push(other);
                    }
                });
            }
            count += 1;
        }
    }
    (groups, count)
}
