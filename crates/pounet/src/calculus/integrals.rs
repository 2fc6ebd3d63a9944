//! Integrals, moments and inner products over a box.

use super::quadrature::{Integrand, gauss, integrate, tensor_rule};
use crate::error::{Result, require};
use crate::limits::MAX_DEGREE;
use crate::model::{Input, Model};
use crate::net::{Body, Quantity};
use crate::piecewise::places;
use crate::polynomial::{Polynomial, series};

/// Points of an inner product that are evaluated at once.
const BATCH: usize = 1 << 16;

/// The integral of each output of a model.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Integral {
    /// One for each output.
    pub values: Vec<f64>,
    /// Estimates of the quadrature's error, which are zero for a closed form. They do not include the
    /// model's own error.
    pub errors: Vec<f64>,
}

/// A kind of inner product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InnerProduct {
    /// `∫ u v`.
    L2,
    /// `∫ u v + ∇u · ∇v`, piece by piece, so that a jump adds nothing.
    H1,
}

impl Model {
    /// The integral over a box, by default the domain. A range that is reversed flips the sign.
    ///
    /// Spline models and single polynomials use closed forms. Others use adaptive cubature in up to
    /// three inputs, and quasi-random points in more.
    pub fn integral(&self, bounds: Option<&[(f64, f64)]>) -> Result<Integral> {
        self.moment(&vec![0; self.n_inputs()], bounds)
    }

    /// As [`Model::integral`], of the model times each input to its power.
    pub fn moment(&self, powers: &[usize], bounds: Option<&[(f64, f64)]>) -> Result<Integral> {
        require!(powers.len() == self.n_inputs(), "there are {} powers for {} inputs", powers.len(), self.n_inputs());
        require!(powers.iter().all(|&power| power <= MAX_DEGREE), "a power may be at most {MAX_DEGREE}");
        let (bounds, sign) = self.ordered(bounds)?;
        let mut sum = Integral { values: vec![0.0; self.n_outputs()], errors: vec![0.0; self.n_outputs()] };
        for part in self.parts(&bounds) {
            let Integral { values, errors } = self.moment_over(powers, part)?;
            sum.values.iter_mut().zip(values).for_each(|(sum, value)| *sum += sign * value);
            sum.errors.iter_mut().zip(errors).for_each(|(sum, error)| *sum += error);
        }
        Ok(sum)
    }

    fn moment_over(&self, powers: &[usize], bounds: Vec<(f64, f64)>) -> Result<Integral> {
        let scaled: Vec<_> = self
            .inputs
            .iter()
            .zip(&bounds)
            .map(|(input, &(low, high))| (input.scaled(low), input.scaled(high)))
            .collect();
        let units: Vec<_> = self.inputs.iter().map(|input| (input.radius, input.center)).collect();
        let (mut moments, mut parts) = (vec![0.0; self.n_outputs()], self.body.parts(self.n_outputs()));
        if let Ok(splines) = self.splines("") {
            for (outputs, spline) in splines {
                let each = outputs.into_iter().zip(&spline.values);
                each.for_each(|(output, table)| moments[output] = table.moment(&spline.axes, &scaled, powers, &units));
            }
            parts.clear();
        }
        for (outputs, part) in parts {
            let (Body::Rbf(evaluator), 1, false) = (part, part.size().1, self.bounded) else {
                let (values, errors) = integrate(&Integrand { model: self, powers }, &bounds)?;
                return Ok(Integral { values, errors });
            };
            for (index, output) in outputs.into_iter().enumerate() {
                moments[output] = polynomial_moment(&evaluator.net().polynomials[0], index, &scaled, powers, &units);
            }
        }
        let values = self.in_units(moments.into_iter(), &bounds, powers);
        Ok(Integral { values, errors: vec![0.0; self.n_outputs()] })
    }

    /// Turns the net's moments into the model's.
    fn in_units(&self, moments: impl Iterator<Item = f64>, bounds: &[(f64, f64)], powers: &[usize]) -> Vec<f64> {
        let plain = |(&(low, high), &power): (&(f64, f64), &usize)| {
            0.5 * (high - low) * series::moments(1, (-1.0, 1.0), power, (0.5 * (high - low), 0.5 * (low + high)))[0]
        };
        let of_one: f64 = bounds.iter().zip(powers).map(plain).product();
        let volume: f64 = self.inputs.iter().map(|input| input.radius).product();
        moments
            .zip(&self.outputs)
            .map(|(moment, output)| output.scale * volume * moment + output.offset * of_one)
            .collect()
    }

    /// The inner product of each output with the same output of another spline model, over a box that
    /// both cover: by default this model's domain. It is exact but for rounding.
    pub fn inner(&self, other: &Self, kind: InnerProduct, bounds: Option<&[(f64, f64)]>) -> Result<Vec<f64>> {
        let shapes = [self, other].map(|model| (model.n_inputs(), model.n_outputs()));
        require!(shapes[0] == shapes[1], "the models' inputs and outputs number {:?} and {:?}", shapes[0], shapes[1]);
        let models = [(self, self.splines("an inner product")?), (other, other.splines("an inner product")?)];
        let (bounds, sign) = self.ordered(bounds)?;
        other.ordered(Some(&bounds))?;

        // Between the breaks of both, the product is a polynomial, which Gauss's rule integrates exactly.
        let along = |(input, &(low, high)): (usize, &(f64, f64))| {
            let breaks = models.iter().flat_map(|(model, splines)| {
                let breaks = splines.iter().flat_map(move |(_, spline)| &spline.axes[input].breaks);
                breaks.map(move |&u| model.inputs[input].unscaled(u))
            });
            let walls =
                models.iter().flat_map(|(model, _)| model.solids()).flat_map(|solid| <[f64; 2]>::from(solid[input]));
            let mut cuts: Vec<f64> = breaks.chain(walls).filter(|&x| low < x && x < high).chain([low, high]).collect();
            cuts.sort_by(f64::total_cmp);
            cuts.dedup();
            let orders =
                models.iter().map(|(_, own)| own.iter().map(|(_, spline)| spline.values[0].orders()[input]).max());
            (cuts, gauss(orders.flatten().sum::<usize>().div_ceil(2)))
        };
        let (cuts, rules): (Vec<_>, Vec<_>) = bounds.iter().enumerate().map(along).unzip();
        let mut boxes = places(cuts.iter().map(|cuts| cuts.len() - 1).collect()).peekable();
        let mut sums = vec![0.0; self.n_outputs()];
        while boxes.peek().is_some() {
            let (mut x, mut weights) = (Vec::new(), Vec::new());
            while weights.len() < BATCH
                && let Some(place) = boxes.next()
            {
                let bounds: Vec<_> =
                    cuts.iter().zip(place).map(|(cuts, piece)| (cuts[piece], cuts[piece + 1])).collect();
                if !self.parts(&bounds).is_empty() && !other.parts(&bounds).is_empty() {
                    tensor_rule(&rules, &bounds, &mut x, &mut weights);
                }
            }
            for &quantity in &[Quantity::Value, Quantity::Gradient][..if kind == InnerProduct::H1 { 2 } else { 1 }] {
                let (u, v, width) =
                    (self.evaluate(quantity, &x, None)?, other.evaluate(quantity, &x, None)?, self.width(quantity));
                for (index, (u, v)) in u.iter().zip(&v).enumerate() {
                    sums[index % width / (width / shapes[0].1)] += sign * weights[index / width] * u * v;
                }
            }
        }
        Ok(sums)
    }

    /// The box with each range in order, and the sign that this takes.
    fn ordered(&self, bounds: Option<&[(f64, f64)]>) -> Result<(Vec<(f64, f64)>, f64)> {
        let mut bounds = bounds.map_or_else(|| self.domain(), <[_]>::to_vec);
        require!(bounds.len() == self.n_inputs(), "there are {} ranges for {} inputs", bounds.len(), self.n_inputs());
        let mut sign = 1.0;
        for ((from, to), input @ Input { name, domain, .. }) in bounds.iter_mut().zip(&self.inputs) {
            require!(
                input.holds(*from) && input.holds(*to),
                "the range [{from:?}, {to:?}] of {name:?} reaches outside its domain [{:?}, {:?}]",
                domain.0,
                domain.1
            );
            if from > to {
                std::mem::swap(from, to);
                sign = -sign;
            }
        }
        Ok((bounds, sign))
    }
}

fn polynomial_moment(
    polynomial: &Polynomial,
    output: usize,
    bounds: &[(f64, f64)],
    powers: &[usize],
    units: &[(f64, f64)],
) -> f64 {
    let along = |input: usize| {
        let (center, radius, (from, to), (scale, shift)) =
            (polynomial.frame.center[input], polynomial.frame.radius[input], bounds[input], units[input]);
        let range = ((from - center) / radius, (to - center) / radius);
        (
            radius,
            series::moments(
                polynomial.terms.degree_in(input) + 1,
                range,
                powers[input],
                (scale * radius, scale * center + shift),
            ),
        )
    };
    let weights: Vec<_> = (0..bounds.len()).map(along).collect();
    let of_term = |term: &Vec<u8>| {
        term.iter()
            .zip(&weights)
            .map(|(&degree, (radius, moments))| radius * moments[usize::from(degree)])
            .product::<f64>()
    };
    polynomial.terms.list().iter().zip(&polynomial.coefficients[output]).map(|(term, c)| c * of_term(term)).sum()
}
