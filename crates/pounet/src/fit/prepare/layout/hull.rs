//! A convex cell around some points: their box, and where those cut off enough, slabs and an ellipsoid along their
//! principal axes.

use faer::{Mat, Side};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::neighbours::squared_distance;
use super::strands::direction;
use crate::net::{Convex, Form, Limit, is_within};

/// A margin is so many of the mean gaps among so many outermost points.
const MARGIN: (f64, usize) = (5.0, 6);
/// The least radius, which rounding cannot cross.
const THINNEST: f64 = 1e-9;
/// Points by which a volume is measured.
const DRAWS: usize = 192;
/// Tries at cutting a corner off a cell.
const TRIMS: usize = 10;
/// A limit must cut off room for so many points, and this share of the cell.
const WORTH: (f64, f64) = (5.0, 0.04);

/// What all cells of a table share.
#[derive(Clone)]
pub(super) struct Setting {
    /// The table's box, with its margin.
    pub bounds: Vec<(f64, f64)>,
    /// What a point counts for as evidence. It is less than one where points come in runs.
    pub weight: f64,
    pub widest_margin: f64,
    /// A factor on all margins.
    pub caution: f64,
}

#[derive(Clone)]
pub(super) struct Hull {
    /// The sides of its box come first.
    pub cell: Convex,
    pub volume: f64,
    /// A box or an ellipsoid that holds the cell, and that points can be drawn from.
    cover: Vec<Form>,
    is_round: bool,
    /// The principal axes with the extents along them, the shortest first, if the points are enough to tell.
    pub axes: Vec<Form>,
}

impl Hull {
    pub fn of_box(bounds: &[(f64, f64)]) -> Self {
        let side = |(input, &(low, high)): (usize, &(f64, f64))| {
            Form(vec![(input, 1.0)], 0.5 * (low + high), 0.5 * (high - low) + THINNEST)
        };
        let cover: Vec<Form> = bounds.iter().enumerate().map(side).collect();
        Self { cell: slabs(&cover), volume: volume(&cover, false), cover, is_round: false, axes: Vec::new() }
    }

    pub fn new(points: &[&[f64]], setting: &Setting) -> Self {
        let (inputs, count) = (setting.bounds.len(), points.len() as f64 * setting.weight);
        let side = |(input, &(first, last)): (usize, &(f64, f64))| {
            let (low, high) = extent(points.iter().map(|point| point[input]).collect(), setting);
            (low.max(first), high.min(last))
        };
        let mut hull = Self::of_box(&setting.bounds.iter().enumerate().map(side).collect::<Vec<_>>());
        let Some(axes) = (count >= (3 * inputs + 2) as f64).then(|| principal_axes(points)).flatten() else {
            return hull;
        };
        // Axes that were fitted to the points make them look thinner than fresh ones are.
        let allowance = 1.0 + 2.0 * inputs as f64 / count;
        let slab = |axis: &Form| {
            let (low, high) = extent(points.iter().map(|point| axis.along(point)).collect(), setting);
            Form(axis.0.clone(), 0.5 * (low + high), 0.5 * allowance * (high - low) + THINNEST)
        };
        hull.axes = axes.iter().map(slab).collect();
        let mut ball = Limit { forms: axes };
        let furthest = extent(points.iter().map(|point| ball.level(point).sqrt()).collect(), setting).1;
        ball.forms.iter_mut().for_each(|form| form.2 *= allowance * furthest.max(1.0));
        for (limits, cover, is_round) in
            [(slabs(&hull.axes), hull.axes.clone(), false), (vec![ball.clone()], ball.forms, true)]
        {
            let mut cut = Self { cell: [hull.cell.clone(), limits].concat(), ..hull.clone() };
            if volume(&cover, is_round) < volume(&cut.cover, cut.is_round) {
                (cut.cover, cut.is_round) = (cover, is_round);
            }
            let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
            let hits = (0..DRAWS).filter_map(|_| cut.draw(&mut random)).count();
            cut.volume = volume(&cut.cover, cut.is_round) * hits.max(1) as f64 / DRAWS as f64;
            if hull.volume / cut.volume - 1.0 > (WORTH.0 / count).max(WORTH.1) {
                hull = cut;
            }
        }
        hull
    }

    /// Cuts off the corners that lie furthest beyond the convex hull of its points.
    pub fn trim(&mut self, points: &[&[f64]], setting: &Setting) {
        let (mut random, count) = (Xoshiro256PlusPlus::seed_from_u64(1), points.len() as f64 * setting.weight);
        if count < (3 * points[0].len() + 2) as f64 {
            return;
        }
        let some = || points.iter().step_by(points.len().div_ceil(2048));
        let distance = |draw: &[f64]| some().map(|point| squared_distance(draw, point)).fold(f64::MAX, f64::min);
        let mut draws: Vec<_> =
            (0..3 * DRAWS).filter_map(|_| self.draw(&mut random)).map(|draw| (distance(&draw), draw)).collect();
        draws.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut tried = 0;
        for _ in 0..TRIMS {
            let Some(axis) = draws.get(tried).and_then(|(_, draw)| separating(draw, points)) else { break };
            let (low, high) = extent(points.iter().map(|point| axis.along(point)).collect(), setting);
            // Its far side is out of the way.
            let limit = Limit { forms: vec![Form(axis.0, low - 1.0, high - low + 1.0 + THINNEST)] };
            let kept = draws.iter().filter(|(_, draw)| limit.level(draw) <= 1.0).count() as f64 / draws.len() as f64;
            if 1.0 - kept > (WORTH.0 / count).max(0.25 * WORTH.1) {
                draws.retain(|(_, draw)| limit.level(draw) <= 1.0);
                self.cell.push(limit);
                self.volume *= kept;
            } else {
                tried += 1;
            }
        }
    }

    /// The volume of its part in a box.
    pub fn volume_within(&self, bounds: &[(f64, f64)]) -> f64 {
        let sides = self.cell.iter().zip(bounds).map(|(limit, &(low, high))| {
            let Form(_, center, radius) = limit.forms[0];
            ((center + radius).min(high) - (center - radius).max(low)).max(0.0) / (2.0 * radius)
        });
        if self.cell.len() == bounds.len() {
            return self.volume * sides.product::<f64>();
        }
        let (mut random, is_in) =
            (Xoshiro256PlusPlus::seed_from_u64(0), |(v, &(low, high)): (&f64, _)| (low..=high).contains(v));
        let points: Vec<_> = (0..DRAWS).filter_map(|_| self.draw(&mut random)).collect();
        let hits = points.iter().filter(|point| point.iter().zip(bounds).all(is_in)).count();
        self.volume * (hits as f64 + 0.5) / (points.len() as f64 + 0.5)
    }

    /// A point that is equally likely anywhere in the cell, unless the draw misses it.
    pub fn draw(&self, random: &mut Xoshiro256PlusPlus) -> Option<Vec<f64>> {
        let inputs = self.cover.len();
        let steps: Vec<f64> = if self.is_round {
            let radius = random.random::<f64>().powf(1.0 / inputs as f64);
            direction(inputs, random).iter().map(|step| radius * step).collect()
        } else {
            (0..inputs).map(|_| random.random_range(-1.0..1.0)).collect()
        };
        let mut point = vec![0.0; inputs];
        for (Form(axis, center, radius), step) in self.cover.iter().zip(steps) {
            axis.iter().for_each(|&(input, entry)| point[input] += entry * (center + radius * step));
        }
        is_within(&self.cell, &point).then_some(point)
    }
}

/// The direction to a place from the nearest point of the convex hull of some points (Gilbert 1966).
fn separating(place: &[f64], points: &[&[f64]]) -> Option<Form> {
    let (mut nearest, dot) =
        (points[0].to_vec(), |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>());
    let from = |to: &[f64], from: &[f64]| to.iter().zip(from).map(|(to, from)| to - from).collect::<Vec<_>>();
    let mut best = (f64::MIN, Vec::new());
    for _ in 0..48 {
        let toward = from(place, &nearest);
        let (length, (height, furthest)) = (
            dot(&toward, &toward).sqrt(),
            points.iter().map(|point| (dot(point, &toward), point)).max_by(|a, b| a.0.total_cmp(&b.0))?,
        );
        let (step, clearance) = (from(furthest, &nearest), (dot(place, &toward) - height) / length);
        let share = (dot(&toward, &step) / dot(&step, &step).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        nearest.iter_mut().zip(step).for_each(|(own, step)| *own += share * step);
        best = if clearance > best.0 {
            (clearance, toward.iter().map(|own| own / length).enumerate().collect())
        } else {
            best
        };
    }
    (!best.1.is_empty()).then_some(Form(best.1, 0.0, 0.0))
}

fn slabs(forms: &[Form]) -> Convex {
    forms.iter().map(|form| Limit { forms: vec![form.clone()] }).collect()
}

fn volume(cover: &[Form], is_round: bool) -> f64 {
    let half = 0.5 * cover.len() as f64;
    let unit = if is_round { std::f64::consts::PI.powf(half) / libm::tgamma(half + 1.0) } else { 4f64.powf(half) };
    cover.iter().fold(unit, |volume, form| volume * form.2)
}

/// The range of some values, with a margin that few fresh ones pass.
fn extent(mut values: Vec<f64>, setting: &Setting) -> (f64, f64) {
    let (last, gaps) = (values.len() - 1, MARGIN.1.min(values.len() - 1));
    let mut end = |sign: f64| {
        let (outer, &mut inner, _) =
            values.select_nth_unstable_by(gaps.min(last), |a, b| (sign * a).total_cmp(&(sign * b)));
        let outermost = outer.iter().map(|value| sign * value).fold(sign * inner, f64::min);
        let margin = setting.caution * MARGIN.0 * (sign * inner - outermost) / gaps.max(1) as f64;
        sign * (outermost - margin.min(setting.widest_margin))
    };
    (end(1.0), end(-1.0))
}

/// Each with the mean along it and the standard deviation, the shortest first.
fn principal_axes(points: &[&[f64]]) -> Option<Vec<Form>> {
    let (inputs, count) = (points[0].len(), points.len() as f64);
    let mean: Vec<f64> =
        (0..inputs).map(|input| points.iter().map(|point| point[input]).sum::<f64>() / count).collect();
    let centered = Mat::from_fn(points.len(), inputs, |point, input| points[point][input] - mean[input]);
    let eigen = (centered.transpose() * &centered).self_adjoint_eigen(Side::Lower).ok()?;
    let axis = |index: usize| {
        let form = Form(eigen.U().col(index).iter().copied().enumerate().collect(), 0.0, 0.0);
        let deviation = (&centered * eigen.U().col(index)).norm_l2() / count.sqrt();
        Form(form.0.clone(), form.along(&mean), deviation + THINNEST)
    };
    Some((0..inputs).map(axis).collect())
}
