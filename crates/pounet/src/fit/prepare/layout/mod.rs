//! How a table's rows lie in their box: evenly, or in runs and tracks, and with holes.

mod cells;
mod hull;
mod intervals;
mod neighbours;
mod sheet;
mod strands;
mod survey;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::coordinates::margins;
use super::table::Table;
use crate::fit::assess::Gaps;
use crate::model::Input;
use crate::net::{Convex, Feature, Map, Region, distance_from, is_within};
use hull::Hull;
use strands::Stretches;

pub(crate) use neighbours::Neighbours;

/// In more inputs, a table's rows never fill anything.
const MOST_INPUTS: usize = 16;

pub(crate) struct Layout {
    /// From a row's inputs to coordinates in which the rows span [−1, 1].
    features: Vec<Feature>,
    /// That box, with its margin.
    bounds: Vec<(f64, f64)>,
    /// There are none if the rows fill it.
    hulls: Vec<Hull>,
    stretches: Option<Stretches>,
    /// For each distinct row of an uneven table, a weight. Half of all goes to the rows alike, and half by the room
    /// that is nearest to each, so that a weighted error speaks for both the rows and the region.
    pub emphasis: Option<Vec<f64>>,
    /// In an uneven table, how many times further from the rows the region's points are than they are from each other.
    pub sparseness: Option<f64>,
    /// If whole tracks are held out.
    pub gaps: Option<Gaps>,
    pub sheet: Option<sheet::Sheet>,
    /// In an uneven table: points of the region, mostly far from the rows, each with the share of it that it stands for.
    pub remote: Vec<(Vec<f64>, f64)>,
}

impl Layout {
    pub fn even(table: &Table<'_>) -> Self {
        let (features, bounds): (Vec<_>, Vec<_>) =
            (0..table.data.inputs()).filter_map(|input| feature(table, input)).unzip();
        Self {
            features,
            bounds,
            hulls: Vec::new(),
            stretches: None,
            emphasis: None,
            sparseness: None,
            gaps: None,
            sheet: None,
            remote: Vec::new(),
        }
    }

    pub fn new(table: &Table<'_>) -> Self {
        let mut layout = Self::even(table);
        if (1..=MOST_INPUTS).contains(&layout.features.len()) && table.groups.len() > 4 {
            layout.survey(table);
        }
        layout
    }

    fn holds(&self, place: &[f64]) -> bool {
        self.hulls.is_empty() || self.hulls.iter().any(|hull| is_within(&hull.cell, place))
    }

    /// At most the distance of a point from the region, or from the margin around the rows.
    pub fn distance(&self, x: &[f64]) -> f64 {
        let place = self.place(x);
        let beyond =
            place.iter().zip(&self.bounds).map(|(v, (low, high))| (low - v).max(v - high) - 1e-9).fold(0.0, f64::max);
        self.hulls.iter().map(|hull| distance_from(&hull.cell, &place)).reduce(f64::min).unwrap_or(0.0).max(beyond)
    }

    pub fn place(&self, x: &[f64]) -> Vec<f64> {
        self.features.iter().map(|feature| feature.at(x[feature.input])[0]).collect()
    }

    /// The inverse of [`Self::place`]. Inputs that have no feature are those of `other`.
    pub fn point(&self, place: &[f64], other: &[f64]) -> Vec<f64> {
        let mut x = other.to_vec();
        for (Feature { input, before, map, after }, v) in self.features.iter().zip(place) {
            let mapped = (v - after.1) / after.0;
            x[*input] = if *map == Map::Log { mapped.exp() } else { mapped } - before.1;
        }
        x
    }

    /// About so many places that are equally likely anywhere in the region.
    fn draws(&self, count: usize, random: &mut Xoshiro256PlusPlus) -> Vec<Vec<f64>> {
        // Fresh points seldom reach the outer half of a margin.
        let whole = [Hull::of_box(
            &self.bounds.iter().map(|(low, high)| (0.5 * (low - 1.0), 0.5 * (high + 1.0))).collect::<Vec<_>>(),
        )];
        let hulls = if self.hulls.is_empty() { &whole[..] } else { &self.hulls };
        let total: f64 = hulls.iter().map(|hull| hull.volume).sum();
        let draw = |_| {
            let mut left = total * random.random::<f64>();
            let passes = |hull: &Hull| {
                left -= hull.volume;
                left <= 0.0
            };
            let index = hulls.iter().position(passes).unwrap_or_default();
            (0..200).find_map(|_| hulls[index].draw(random))
        };
        (0..count).filter_map(draw).collect()
    }

    /// About so many points that are equally likely anywhere in the region.
    pub fn probes(&self, table: &Table<'_>, count: usize) -> Vec<Vec<f64>> {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(1);
        let point = |place: &Vec<f64>| {
            self.point(place, table.data.x(table.rows[random.random_range(0..table.rows.len())] as usize))
        };
        self.draws(count, &mut Xoshiro256PlusPlus::seed_from_u64(2)).iter().map(point).collect()
    }

    /// Points all over the box of a model with these inputs. Some are pushed to its sides, from a box that is wider by a share.
    pub fn all_over(&self, inputs: &[Input], count: usize, push: f64) -> Vec<Vec<f64>> {
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(push.to_bits());
        let (lows, highs): (Vec<f64>, Vec<f64>) =
            inputs.iter().map(|own| if own.periodic { own.domain } else { own.reach }).unzip();
        let ends = [self.place(&lows), self.place(&highs)];
        let point = |_| {
            let mut draw =
                |(low, high): (&f64, &f64)| low + (high - low) * random.random_range(-push..1.0 + push).clamp(0.0, 1.0);
            let plain: Vec<f64> = lows.iter().zip(&highs).map(&mut draw).collect();
            self.point(&ends[0].iter().zip(&ends[1]).map(draw).collect::<Vec<_>>(), &plain)
        };
        (0..count).map(point).collect()
    }

    /// The stretch of a track that a point is nearest to, if the rows lie on tracks.
    pub fn track_at(&self, x: &[f64]) -> Option<usize> {
        self.stretches.as_ref().map(|stretches| stretches.at(&self.place(x)))
    }

    /// Its features, for inputs that are given as `(x − center) / radius`.
    pub fn features(&self, inputs: &[Input]) -> Vec<Feature> {
        let rescaled = |own: &Feature| Feature {
            before: (inputs[own.input].radius, inputs[own.input].center + own.before.1),
            ..*own
        };
        self.features.iter().map(rescaled).collect()
    }

    /// For such inputs, unless the rows fill their box.
    pub fn region(&self, inputs: &[Input]) -> Option<Region> {
        let cells: Vec<Convex> = self.hulls.iter().map(|hull| hull.cell.clone()).collect();
        (!cells.is_empty()).then(|| Region { features: self.features(inputs), cells })
    }
}

/// An input's coordinate, and the range of that with its margin. One that wraps around or is a switch has none.
fn feature(table: &Table<'_>, input: usize) -> Option<(Feature, (f64, f64))> {
    let (knowledge, (low, high)) = (&table.options.knowledge, table.summary.range(input));
    let is_log = knowledge.log.as_ref().is_some_and(|log| log.contains(&input)) || table.is_skewed(input);
    let (map, shift, scale): (_, _, fn(f64) -> f64) =
        if is_log { (Map::Log, 0.0, f64::ln) } else { (Map::Plain, -low, |x| x) };
    let (first, radius) = (scale(low + shift), 0.5 * (scale(high) - scale(low)));
    let (below, above) = margins(table, input, is_log);
    let feature = Feature { input, before: (1.0, shift), map, after: (radius.recip(), -first / radius - 1.0) };
    let is_spanned = table.levels[input].count > 2 && knowledge.period(input).is_none() && radius.is_normal();
    is_spanned.then_some((feature, (-1.0 - below / radius, 1.0 + above / radius)))
}
