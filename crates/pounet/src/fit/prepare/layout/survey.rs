//! Works out a table's layout from the distances between its rows, and from them to the places of its box.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::cells::Cover;
use super::hull::{Hull, Setting};
use super::strands::{self, Stretches};
use super::{Layout, Neighbours, intervals, sheet};
use crate::fit::assess::Gaps;
use crate::fit::prepare::{Table, spread};
use crate::kernels::BLOCK;
use crate::net::{Convex, Form, is_within};

/// The most numbers in the points that are searched, and in those that cells are drawn around.
const SEARCHED: usize = 1 << 16;
const COVERED: usize = 16_000;
/// The share of fresh points that the cells may miss.
const MISSED: f64 = 0.012;
/// Rows and places by which distances are measured.
const MEASURED: usize = 256;
/// Rows are uneven if the usual place is this many times further from them than they are from each other.
const SPARSER: f64 = 1.3;

impl Layout {
    pub(super) fn survey(&mut self, table: &Table<'_>) {
        let (inputs, random) = (self.features.len(), &mut Xoshiro256PlusPlus::seed_from_u64(0));
        let firsts: Vec<u32> = table.groups.iter().map(|group| table.rows[group.start]).collect();
        let most = if inputs == 1 { 4 * MEASURED } else { SEARCHED / inputs.max(inputs * inputs / 4) };
        let (rows, groups) = spread(&firsts, most, 0);
        let points =
            Neighbours::new(inputs, rows.iter().flat_map(|&row| self.place(table.data.x(row as usize))).collect());
        let spacing = spacing(&points);
        if inputs == 1 {
            let places =
                firsts.iter().map(|&row| self.features[0].at(table.data.x(row as usize)[self.features[0].input])[0]);
            self.hulls = intervals::between_holes(places.collect(), self.bounds[0]);
        }
        if !spacing.is_normal() || self.hulls.is_empty() && self.is_even(&points, spacing, random) {
            return;
        }
        let strands = (inputs > 1).then(|| strands::radius(&points, spacing, table.runs.is_some(), random)).flatten();
        let cells = (inputs > 1).then(|| self.cover(table, &points, strands));
        self.hulls.extend(cells.iter().flat_map(|cells| &cells.1).map(|(hull, _)| hull.clone()));
        self.admit(table);

        let probes = self.draws(if inputs <= 3 { (2 * points.len()).clamp(2048, 16_384) } else { 1024 }, random);
        let nearest: Vec<(usize, f64)> = probes.par_iter().map(|probe| points.nearest(probe, |_| true)).collect();
        let mut emphasis = vec![0.5; firsts.len()];
        nearest
            .iter()
            .for_each(|&(point, _)| emphasis[groups[point]] += 0.5 * firsts.len() as f64 / probes.len() as f64);
        // In more inputs, a few outer rows would get nearly all of it.
        self.emphasis = (inputs <= 3).then_some(emphasis);

        let remoteness = rms(nearest.iter().map(|own| own.1));
        self.sparseness = Some(remoteness / rms(some(points.len()).map(|point| nearest_other(&points, point))));
        self.sheet = cells.filter(|_| strands.is_none()).and_then(|cells| sheet::find(&cells.0, &cells.1, remoteness));
        let point_at = |probe: usize, place: &[f64]| self.point(place, table.data.x(rows[nearest[probe].0] as usize));
        // Errors grow steeply with the distance from the rows, so the furthest places are the likeliest to be drawn.
        let chances: Vec<f64> =
            nearest.iter().map(|(_, distance)| distance.hypot(spacing).powi(inputs.max(4) as i32)).collect();
        let (step, mut sum) = (chances.iter().sum::<f64>() / BLOCK as f64, 0.0);
        let remote = chances.iter().enumerate().filter(|_| inputs > 1).filter_map(|(probe, chance)| {
            let before = sum;
            sum += chance / step;
            ((sum + 0.5).floor() > (before + 0.5).floor())
                .then(|| (point_at(probe, &probes[probe]), (step / chance).max(1.0) / probes.len() as f64))
        });
        self.remote = remote.collect();

        // The levels of a grid are left out by each method, and runs and named groups are known exactly.
        let has_levels = |radius: f64| {
            table.levels.iter().any(|own| !own.dividers.is_empty() && radius * (own.dividers.len() as f64) < 2.0)
        };
        if let Some(radius) = strands.filter(|&radius| !has_levels(radius) && table.runs.is_none()) {
            let stretches = Stretches::new(&points, radius.max(remoteness));
            let own: Vec<usize> =
                (0..points.len()).into_par_iter().map(|point| stretches.at(points.point(point))).collect();
            let apart =
                |&(point, _): &(usize, f64)| points.nearest(points.point(point), |other| own[other] != own[point]).1;
            self.gaps = Some(Gaps {
                rows: spacing,
                region: remoteness,
                held_out: rms(nearest.iter().take(MEASURED).map(apart)),
            });
            self.stretches = Some(stretches);
        }
    }

    /// Whether no place in the box is much further from the rows than chance would leave it.
    fn is_even(&self, points: &Neighbours, spacing: f64, random: &mut Xoshiro256PlusPlus) -> bool {
        let inputs = points.inputs;
        let count = if inputs <= 3 { (points.len() * inputs / 8).clamp(MEASURED, 2048) } else { MEASURED };
        let mut place = vec![0.0; inputs];
        let distance = |_| {
            place.iter_mut().for_each(|u| *u = random.random_range(-1.0..1.0));
            points.distance(&place)
        };
        let mut distances: Vec<f64> = (0..count).map(distance).collect();
        let furthest = distances.iter().copied().fold(0.0, f64::max);
        // Among random points, a ball of t times the median distance is empty with the chance 2^(−t^d). At a side,
        // half of it is.
        let by_chance =
            (2.0 * (count as f64).log2() + 8.0).powf(1.0 / inputs as f64) * if inputs > 1 { 1.25 } else { 1.0 };
        let usual = *distances.select_nth_unstable_by(count / 2, f64::total_cmp).1;
        usual < SPARSER * spacing * (1.0 + 2.0 / (points.len() as f64).sqrt() / inputs as f64)
            && furthest < by_chance * spacing
    }

    /// Some of the points, and the cells around them.
    fn cover(
        &self,
        table: &Table<'_>,
        points: &Neighbours,
        strands: Option<f64>,
    ) -> (Neighbours, Vec<(Hull, Vec<usize>)>) {
        // Some points are kept back, to see that the margins are wide enough.
        let all = Vec::from_iter(0..points.len() as u32);
        let picks = spread(&all, (COVERED / points.inputs.max(2)).min(points.len() * 3 / 4), 0).1;
        let others: Vec<usize> = (0..points.len()).filter(|point| picks.binary_search(point).is_err()).collect();
        let some = points.select(&picks);
        let (mut spans, independent, widest_margin) = match strands {
            Some(radius) => (vec![2.0 * radius, 4.5 * radius], some.thinned(2.0 * radius).len(), radius),
            None => (vec![2.5 * spacing(&some)], some.len(), f64::MAX),
        };
        // Levels that were drawn at random are now and then far apart. A link must reach past the middle of such a gap.
        let least = spans[spans.len() - 1];
        let wide = (0..points.inputs).map(|axis| 0.75 * self.widest_between_levels(table, points, axis));
        spans.extend(wide.filter(|&span| span > least));
        let independent = table
            .runs
            .as_ref()
            .filter(|runs| !runs.parameters.is_empty())
            .map_or(independent, |runs| runs.count.min(independent));
        let setting = Setting {
            bounds: self.bounds.clone(),
            weight: independent as f64 / some.len() as f64,
            widest_margin,
            caution: 1.0,
        };
        let cover = Cover::new(&some, &spans);
        let suffice = |cells: &Vec<(Hull, Vec<usize>)>| {
            let tried = || others.iter().step_by(others.len().div_ceil(2048));
            let missed =
                tried().filter(|&&point| !cells.iter().any(|(hull, _)| is_within(&hull.cell, points.point(point))));
            cells.is_empty() || missed.count() as f64 <= MISSED * tried().count() as f64
        };
        // Few points cannot vouch for the narrowest margins.
        let cells = [1.0, 2.0, 4.0]
            .into_iter()
            .skip(usize::from(others.len() < MEASURED / 2))
            .map(|caution| cover.cells(&Setting { caution, ..setting.clone() }))
            .find(suffice);
        let cells = cells.unwrap_or_else(|| cover.cells(&Setting { caution: 8.0, ..setting }));
        (some, cells)
    }

    /// The widest gap between an input's levels that is no hole. It is zero if the input has no levels.
    fn widest_between_levels(&self, table: &Table<'_>, points: &Neighbours, axis: usize) -> f64 {
        let feature = &self.features[axis];
        let dividers: Vec<f64> = table.levels[feature.input].dividers.iter().map(|&x| feature.at(x)[0]).collect();
        let mut levels = vec![None; dividers.len() + 1];
        for place in (0..points.len()).map(|point| points.point(point)[axis]) {
            levels[dividers.partition_point(|&divider| divider < place)] = Some(place);
        }
        let levels: Vec<f64> = levels.into_iter().flatten().collect();
        if levels.len() < 2 {
            return 0.0;
        }
        let stretches = intervals::between_holes(levels.clone(), self.bounds[axis]);
        let is_usual = |pair: &&[f64]| {
            stretches.is_empty() || stretches.iter().any(|own| is_within(&own.cell, &[0.5 * (pair[0] + pair[1])]))
        };
        levels.windows(2).filter(is_usual).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max)
    }

    /// Widens the nearest cell for each row that no cell holds, since they were drawn around a sample.
    fn admit(&mut self, table: &Table<'_>) {
        let given = table.data.validation_data();
        let given = given.iter().flat_map(|data| table.given.iter().map(|&row| data.x(row as usize)));
        let is_left_out = |x: &&[f64]| !self.holds(&self.place(x));
        let rows =
            (0..table.data.rows()).into_par_iter().filter(|&row| !self.hulls.is_empty() && table.data.is_usable(row));
        let mut strays: Vec<&[f64]> = rows.map(|row| table.data.x(row)).filter(is_left_out).collect();
        strays.extend(given.filter(is_left_out));
        strays.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        for place in strays.into_iter().map(|x| self.place(x)).collect::<Vec<_>>() {
            let excess = |cell: &Convex| cell.iter().map(|limit| limit.excess(&place)).sum::<f64>();
            let nearest =
                self.hulls.iter_mut().map(|hull| (excess(&hull.cell), hull)).min_by(|a, b| a.0.total_cmp(&b.0));
            for limit in nearest.into_iter().flat_map(|(_, hull)| &mut hull.cell) {
                let (level, slack) = (limit.level(&place).sqrt(), 1e-9);
                match &mut limit.forms[..] {
                    _ if level <= 1.0 => {}
                    [form] => {
                        let step = 0.5 * (level - 1.0) * form.2;
                        *form = Form(
                            form.0.clone(),
                            form.1 + step.copysign(form.along(&place) - form.1),
                            form.2 + step + slack,
                        );
                    }
                    forms => forms.iter_mut().for_each(|form| form.2 *= level + slack),
                }
            }
        }
    }
}

fn some(count: usize) -> impl Iterator<Item = usize> {
    spread(&Vec::from_iter(0..count as u32), MEASURED, 1).1.into_iter()
}

fn nearest_other(points: &Neighbours, point: usize) -> f64 {
    points.nearest(points.point(point), |other| points.point(other) != points.point(point)).1
}

/// The median distance from a point to the nearest other.
fn spacing(points: &Neighbours) -> f64 {
    let mut distances: Vec<f64> = some(points.len()).map(|point| nearest_other(points, point)).collect();
    let middle = distances.len() / 2;
    *distances.select_nth_unstable_by(middle, f64::total_cmp).1
}

fn rms(values: impl Iterator<Item = f64>) -> f64 {
    let (squares, count) = values.fold((0.0, 0.0), |(squares, count), value| (squares + value * value, count + 1.0));
    f64::sqrt(squares / count)
}
