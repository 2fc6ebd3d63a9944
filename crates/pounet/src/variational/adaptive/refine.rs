//! The next mesh: a higher degree where the solution is smooth, layers toward an end where it is not, and
//! otherwise halves.

use super::estimate::Symptoms;
use super::mesh::{Interval, Mesh};

/// Each layer is this share of the one around it.
const GRADING: f64 = 0.2;
/// A series that falls more slowly than this with each degree is not smooth.
const ROUGH: f64 = 0.5;
/// How fast the error falls with the degree of a layer, whatever its neighbour makes it seem.
const LAYER_DECAY: f64 = 0.25;
/// An interval whose error is below this share of the worst waits, since its symptoms are not yet its own.
const NEGLIGIBLE: f64 = 1e-3;
/// The narrowest interval, as a share of its coordinates and of the domain.
const NARROWEST: (f64, f64) = (1e-12, 1e-15);

/// A mesh whose error should be within `goal`, as far as one step can tell. If `affordable` refuses that,
/// the worst intervals take the smallest steps that it allows.
pub(super) fn refined(
    mesh: &Mesh,
    symptoms: &[Vec<Symptoms>],
    goal: f64,
    affordable: impl Fn(&Mesh) -> bool,
) -> Option<Mesh> {
    let mut order: Vec<(usize, usize)> =
        (0..mesh.axes.len()).flat_map(|input| (0..mesh.axes[input].len()).map(move |index| (input, index))).collect();
    let error = |&(input, index): &(usize, usize)| symptoms[input][index].error;
    order.sort_by(|a, b| error(b).total_cmp(&error(a)));
    let (worst, allowed) = (error(&order[0]), goal / (order.len() as f64).sqrt());
    let with = |chosen: &[(usize, usize)], allowed: &dyn Fn(f64) -> f64| {
        let axis = |(input, axis): (usize, &Vec<Interval>)| {
            let shape = (axis[axis.len() - 1].high - axis[0].low, mesh.highest);
            let one = |(index, (interval, symptoms)): (usize, (&Interval, &Symptoms))| {
                // Roughness beside a much narrower interval lies beyond this one, until a high degree shows otherwise.
                let is_shielded = |upper: bool| {
                    let next = axis.get(if upper { index + 1 } else { index.wrapping_sub(1) });
                    next.is_some_and(|next| next.high - next.low < 1.5 * GRADING * (interval.high - interval.low))
                        && interval.degree < shape.1 * 2 / 3
                };
                let rough_ends =
                    [false, true].map(|upper| symptoms.rough_ends[usize::from(upper)] && !is_shielded(upper));
                let shielded = rough_ends != symptoms.rough_ends && rough_ends == [false; 2] && interval.tip.is_none();
                let symptoms = Symptoms {
                    rough_ends,
                    decay: symptoms.decay.min(if shielded { LAYER_DECAY } else { f64::MAX }),
                    ..*symptoms
                };
                if chosen.contains(&(input, index)) {
                    treated(*interval, &symptoms, symptoms.error / allowed(symptoms.error), shape)
                } else {
                    vec![*interval]
                }
            };
            axis.iter().zip(&symptoms[input]).enumerate().flat_map(one).collect()
        };
        Some(Mesh { axes: mesh.axes.iter().enumerate().map(axis).collect(), ..*mesh })
            .filter(|next| next != mesh && affordable(next))
    };
    let above = |least: f64| &order[..order.partition_point(|interval| error(interval) > least)];
    let bold = with(above(allowed.min(0.5 * worst).max(NEGLIGIBLE * worst)), &|_| allowed.min(0.5 * worst));
    let timid = |chosen: &[(usize, usize)]| with(chosen, &|error| 0.8 * error);
    bold.or_else(|| timid(above(0.3 * worst))).or_else(|| above(0.1 * worst).chunks(1).take(8).find_map(timid))
}

/// What takes an interval's place, if its error is `excess` times too large.
fn treated(interval: Interval, symptoms: &Symptoms, excess: f64, (extent, highest): (f64, usize)) -> Vec<Interval> {
    let Interval { low, high, degree, tip } = interval;
    let room = (high - low) / (NARROWEST.0 * low.abs().max(high.abs())).max(NARROWEST.1 * extent);
    let is_rough = |upper: bool| {
        symptoms.rough_ends[usize::from(upper)] && symptoms.decay > ROUGH
            || tip == Some(upper) && symptoms.decay > 0.8 * ROUGH
    };
    if (is_rough(false) || is_rough(true)) && room * GRADING > 1.0 && highest > 2 {
        // Beside r^α, the energy of degree k goes as k^−(4α + 1), and the error as the width to the power 2α.
        let order = symptoms.decay.min(0.99).ln() * 4.0 / ((degree as f64 - 0.5) / (degree as f64 + 1.5)).ln();
        let (power, steps) =
            (if tip.is_some() { 1.0 } else { (0.45 * (order - 1.0)).clamp(1.0, 3.0) }, excess.ln() / -GRADING.ln());
        // Only once layers have not ended the roughness is it safe to add many.
        let count = ((steps / power).ceil() as usize)
            .clamp(1, if tip.is_some() { 5 } else { 2 })
            .min((room.ln() / -GRADING.ln()) as usize);
        let degree_of = |layer: usize| {
            // Enough for the singularity, and for what the interval's degree did for the smooth part.
            let singular = if layer == count { 2 } else { (1 + steps.ceil() as usize).saturating_sub(layer).max(3) };
            singular.max((degree as f64 / (1.0 + 0.7 * layer as f64)).ceil() as usize).min(highest)
        };
        let layers = |upper: bool| {
            let at = move |layer: usize| {
                let depth = if layer > count { 0.0 } else { GRADING.powi(layer as i32) * (high - low) };
                if upper { high - depth } else { low + depth }
            };
            let layer = move |layer: usize| Interval {
                low: at(layer).min(at(layer + 1)),
                high: at(layer).max(at(layer + 1)),
                degree: degree_of(layer),
                tip: (layer == count).then_some(upper),
            };
            (1..=count).filter(|_| is_rough(upper)).map(layer).collect::<Vec<_>>()
        };
        let (lower, upper) = (layers(false), layers(true));
        let middle = Interval {
            low: lower.first().map_or(low, |layer| layer.high),
            high: upper.first().map_or(high, |layer| layer.low),
            degree: degree_of(0),
            tip: None,
        };
        return lower.into_iter().rev().chain([middle]).chain(upper).collect();
    }
    let needed = (excess.ln() / -symptoms.decay.clamp(0.02, 0.9).ln()).ceil().max(1.0) as usize;
    let slow = symptoms.decay > ROUGH && 2 * degree >= highest;
    if (degree >= highest || slow && degree + needed > highest) && room > 2.0 {
        let half = Interval { degree: (degree * 3).div_ceil(4), tip: None, ..interval };
        return vec![Interval { high: 0.5 * (low + high), ..half }, Interval { low: 0.5 * (low + high), ..half }];
    }
    vec![Interval {
        degree: (degree + needed.min(degree.max(4))).min(highest),
        tip: tip.filter(|_| symptoms.decay > 0.8 * ROUGH),
        ..interval
    }]
}
