//! A net that would be wild where it has no data. Beyond its region it hands over to a background, and far beyond the
//! data's range it levels off. Both are smooth to second order, and neither changes a value near the rows.

use serde::{Deserialize, Serialize};

use super::body::Body;
use super::evaluator::Quantity;
use super::jet::Jet;
use super::region::{Convex, Region};
use super::strided::{Numbers, Strided};

/// Values between `low` and `high` stand. Others come no further than `room` beyond them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Band {
    pub low: f64,
    pub high: f64,
    pub room: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Tamed {
    pub inner: Body,
    /// For each output that is tamed.
    pub bands: Vec<Option<Band>>,
    pub handover: Option<Handover<Body>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Handover<B> {
    pub region: Region,
    /// The distance from the region at which the background is all that is left.
    pub ramp: f64,
    pub background: B,
}

impl Band {
    /// The value, the slope and the curvature.
    fn at(&self, y: f64) -> [f64; 3] {
        let edge = y.clamp(self.low, self.high);
        let t = ((y - edge) / self.room).tanh();
        [edge + self.room * t, 1.0 - t * t, -2.0 * t * (1.0 - t * t) / self.room]
    }
}

impl<B> Handover<B> {
    /// The background's share: the product, over the cells, of one less a tricube of the distance. It is none in the region.
    fn share(&self, u: &[f64], order: usize) -> Option<Jet> {
        let (region, constant) = (&self.region, |value: f64| Jet::constant(value, order, u.len()));
        if region.holds(|input| u[input]) {
            return None;
        }
        let v = region.coordinates(|input| u[input]);
        let feature = |index: usize| {
            let (own, mut input) = (&region.features[index], constant(0.0));
            input.slopes.iter_mut().skip(own.input).take(1).for_each(|slope| *slope = 1.0);
            input.chained(own.at(u[own.input]))
        };
        let cube = |x: f64| [x * x * x, 3.0 * x * x, 6.0 * x];
        let is_near = |cell: &&Convex| cell.iter().all(|limit| limit.excess(&v) < self.ramp);
        let mut share = constant(1.0);
        for cell in region.cells.iter().filter(is_near) {
            let mut left = constant(1.0);
            for limit in cell.iter().filter(|limit| limit.level(&v) > 1.0) {
                let mut level = constant(0.0);
                for form in &limit.forms {
                    let mut along = constant(-form.1 / form.2);
                    form.0.iter().for_each(|&(index, entry)| along.add(entry / form.2, &feature(index)));
                    level.add(1.0, &along.times(&along));
                }
                let (root, rate) = (level.value.sqrt(), limit.radius() / self.ramp);
                let excess = level.chained([rate * (root - 1.0), 0.5 * rate / root, -0.25 * rate / root.powi(3)]);
                left.add(-1.0, &excess.chained(cube(excess.value)));
            }
            let mut rest = constant(1.0);
            rest.add(-1.0, &left.chained(cube(left.value.max(0.0))));
            share = share.times(&rest);
        }
        Some(share)
    }
}

impl Tamed {
    pub fn evaluate(&self, quantity: Quantity, layout: Strided, u: &[f64], out: &mut [f64]) {
        const ORDERS: [Quantity; 3] = [Quantity::Value, Quantity::Gradient, Quantity::Hessian];
        let Some(order) = ORDERS.iter().position(|&own| own == quantity) else {
            return layout.evaluate(&self.inner, quantity, u, out);
        };
        let (rows, inputs, outputs) = (layout.0, u.len() / layout.0, self.bands.len());
        // Each order of derivatives up to the one that is asked for.
        let orders = |body: &Body, layout: Strided, u: &[f64]| {
            [0, 1, 2].map(|own| {
                let len = if own <= order { outputs * inputs.pow(own as u32) * layout.0 } else { 0 };
                let mut results = Numbers::from_elem(0.0, len);
                if len > 0 {
                    layout.evaluate(body, ORDERS[own], u, &mut results);
                }
                results
            })
        };
        let jet = |results: &[Numbers; 3], rows: usize, row: usize, output: usize| {
            let of = |own: usize| {
                let width = results[own].len() / outputs / rows;
                (0..width).map(|at| results[own][(output * width + at) * rows + row]).collect()
            };
            Jet { value: results[0][output * rows + row], slopes: of(1), bends: of(2) }
        };
        let own = orders(&self.inner, layout, u);
        out.copy_from_slice(&own[order]);
        for row in 0..rows {
            let point: Numbers = u[row..].iter().step_by(rows).copied().collect();
            let handover = self.handover.as_ref().and_then(|own| {
                own.share(&point, order).map(|share| (share, orders(&own.background, Strided(1), &point)))
            });
            for (output, band) in self.bands.iter().enumerate().filter_map(|(output, band)| Some((output, (*band)?))) {
                if handover.is_none() && (band.low..=band.high).contains(&own[0][output * rows + row]) {
                    continue;
                }
                let levelled = |jet: Jet| jet.chained(band.at(jet.value));
                let mut result = levelled(jet(&own, rows, row, output));
                if let Some((share, background)) = &handover {
                    let mut change = levelled(jet(background, 1, 0, output));
                    change.add(-1.0, &result);
                    result.add(1.0, &change.times(share));
                }
                let results = [&[result.value][..], &result.slopes, &result.bends][order].to_vec();
                let slots = out[output * results.len() * rows + row..].iter_mut().step_by(rows);
                slots.zip(results).for_each(|(slot, value)| *slot = value);
            }
        }
    }
}
