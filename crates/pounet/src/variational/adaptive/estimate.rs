//! A solution's error, from one of higher degree, and each interval's part in it.
//!
//! An error near a corner spreads over the whole domain. So an interval is charged by what it lacks of the
//! solution times what it lacks of the dual solution, whose source is the error (Becker and Rannacher 2001).

use rayon::prelude::*;

use super::galerkin::Galerkin;
use super::shape::View;
use super::space::Element;
use super::terms::{Samples, Term, Terms, assemble};

use crate::kernels::tensor::resized;

/// The most that an estimate is raised by for what the richer solution lacks too.
const MOST_HIDDEN: f64 = 3.0;
/// The highest degrees, from which the rate of decay and the rougher end are read.
const TAIL: usize = 4;

pub(super) struct Estimate {
    pub rms: f64,
    pub max: f64,
    pub mean: f64,
    pub deviation: f64,
    /// For each input and each interval.
    pub symptoms: Vec<Vec<Symptoms>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Symptoms {
    /// The RMS error that it causes.
    pub error: f64,
    /// The factor by which the solution's series falls with each degree.
    pub decay: f64,
    /// Whether what is missing lies at the lower end, and at the upper.
    pub rough_ends: [bool; 2],
}

/// One function on one element, along one input.
#[derive(Clone, Default)]
struct Spectrum {
    /// By degree.
    energies: Vec<f64>,
    /// The integral of the square of the degrees that the poorer mesh lacks.
    square: f64,
    /// The energy of the highest degrees' slope at each end, and what it would be if their signs were random.
    ends: [f64; 2],
    incoherent: f64,
}

/// What the elements across one interval add up to.
#[derive(Clone, Default)]
struct Slab {
    weighted: f64,
    square: f64,
    energy: f64,
    worst: (f64, Spectrum),
}

impl Estimate {
    pub fn new(solution: &Galerkin, richer: &Galerkin) -> Self {
        let (space, origin) = (&richer.space, richer.coefficients[richer.space.corners[0]]);
        let differ = |(own, element): (&Element, &Element)| {
            let (fine, unit) =
                (element.gather(&richer.coefficients), Term::new(element, None, Samples::Uniform(1.0), None));
            let coarse = resized(&own.gather(&solution.coefficients), &own.sides, &element.sides);
            let difference: Vec<f64> = fine.iter().zip(coarse).map(|(fine, coarse)| fine - coarse).collect();
            let (errors, values) = (unit.sample(element, &difference), unit.sample(element, &fine));
            let (mut sums, weights) = (
                [0.0; 4],
                element.shapes.iter().fold(vec![unit.scale], |outer, shape| {
                    outer.iter().flat_map(|a| shape.weights.iter().map(move |b| a * b)).collect()
                }),
            );
            for ((weight, error), value) in weights.iter().zip(&errors).zip(values.iter().map(|value| value - origin)) {
                sums = [
                    sums[0] + weight,
                    sums[1] + weight * value,
                    sums[2] + weight * value * value,
                    sums[3] + weight * error * error,
                ];
            }
            let at_corners = element
                .indices()
                .zip(&difference)
                .filter(|(index, _)| index.iter().all(|&k| k < 2))
                .map(|(_, error)| error);
            (
                sums,
                errors.iter().chain(at_corners).fold(0.0, |max, error| error.abs().max(max)),
                unit.integrals(element, Some(errors)),
            )
        };
        let parts: Vec<_> =
            solution.space.elements.par_iter().zip(&space.elements).with_min_len(16).map(differ).collect();
        let [volume, total, squares, errors] =
            std::array::from_fn(|sum| parts.iter().map(|part| part.0[sum]).sum::<f64>());
        let dual = richer.solve(assemble(space, |index, _| parts[index].2.clone()));

        let look = |((own, element), terms): ((&Element, &Element), &Terms)| {
            [&richer.coefficients, &dual].map(|function| spectra(element, terms, own, element.gather(function)))
        };
        let looks: Vec<_> = solution
            .space
            .elements
            .par_iter()
            .zip(&space.elements)
            .zip(&richer.terms)
            .with_min_len(16)
            .map(look)
            .collect();
        let mut slabs: Vec<Vec<Slab>> = space.mesh.axes.iter().map(|axis| vec![Slab::default(); axis.len()]).collect();
        for (own, [primal, dual]) in solution.space.elements.iter().zip(looks) {
            for (input, (primal, dual)) in primal.into_iter().zip(dual).enumerate() {
                let (slab, lacking) = (&mut slabs[input][own.place[input]], |spectrum: &Spectrum| {
                    spectrum.energies[own.sides[input]..].iter().sum::<f64>().sqrt()
                });
                let weighted = lacking(&primal) * lacking(&dual);
                (slab.weighted, slab.square, slab.energy) = (
                    slab.weighted + weighted,
                    slab.square + primal.square,
                    slab.energy + primal.energies.iter().sum::<f64>(),
                );
                if weighted + primal.square >= slab.worst.0 {
                    slab.worst = (weighted + primal.square, primal);
                }
            }
        }
        let hidden = |input: usize, index: usize| {
            let (own, fine) = (solution.space.mesh.axes[input][index], space.mesh.axes[input][index]);
            let Some(next) = own.tip.map(|upper| if upper { index - 1 } else { index + 1 }) else {
                return if space.mesh.is_cut() { 2.0 } else { 1.0 };
            };
            // Beside r^α, the energy within a width h goes as h^2α, and the error at degree p as p^−4α.
            let (outer, slabs) = (space.mesh.axes[input][next], &slabs[input]);
            let power = (1.0 + slabs[next].energy / slabs[index].energy).ln()
                / (1.0 + (outer.high - outer.low) / (own.high - own.low)).ln();
            (1.0 - ((own.degree as f64 + 0.5) / (fine.degree as f64 + 0.5)).powf(2.0 * power)).recip().min(MOST_HIDDEN)
        };
        let all = || {
            slabs
                .iter()
                .enumerate()
                .flat_map(|(input, slabs)| slabs.iter().enumerate().map(move |(index, slab)| (input, index, slab)))
        };
        let seen = all().map(|(.., slab)| slab.weighted).sum::<f64>().max(errors).max(f64::MIN_POSITIVE);
        let rms = (errors / volume).sqrt();
        let raised =
            1.0 + all().map(|(input, index, slab)| slab.weighted / seen * (hidden(input, index) - 1.0)).sum::<f64>();
        let mut symptoms: Vec<Vec<Symptoms>> = vec![Vec::new(); slabs.len()];
        for (input, index, Slab { weighted, square, worst: (_, Spectrum { energies, ends, incoherent, .. }), .. }) in
            all()
        {
            let pair = |skipped: usize| energies.iter().rev().skip(skipped).take(2).sum::<f64>();
            symptoms[input].push(Symptoms {
                error: (rms * weighted / seen * hidden(input, index)).max((square / volume).sqrt()),
                decay: (pair(0) / pair(2).max(f64::MIN_POSITIVE)).powf(0.25),
                rough_ends: [0, 1].map(|end| {
                    ends[end] > 6.0 * ends[1 - end]
                        || 6.0 * ends[end] > ends[1 - end] && ends[0].min(ends[1]) > 1.3 * incoherent
                }),
            });
        }
        let (mean, max) = (total / volume, parts.iter().map(|part| part.1).fold(0.0, f64::max));
        Self {
            rms: raised * rms,
            max: raised * max,
            mean: origin + mean,
            deviation: (squares / volume - mean * mean).max(0.0).sqrt(),
            symptoms,
        }
    }
}

/// The spectrum along each input of a function on `element`, beside the poorer element `own`.
fn spectra(element: &Element, terms: &Terms, own: &Element, mut coefficients: Vec<f64>) -> Vec<Spectrum> {
    let (inputs, sides) = (element.sides.len(), element.padded_sides());
    let strides = [sides[1] * sides[2], sides[2], 1];
    // With 1 and t in the place of the hats, the functions are near enough orthogonal.
    for (&stride, side) in strides.iter().zip(&element.sides) {
        for at in (0..coefficients.len()).step_by(stride * side).flat_map(|start| start..start + stride) {
            let (lower, upper) = (coefficients[at], coefficients[at + stride]);
            (coefficients[at], coefficients[at + stride]) = (0.5 * (upper + lower), 0.5 * (upper - lower));
        }
    }
    let strength = |term: &Term| term.scale * term.samples.mean().abs();
    let reaction = terms.products.get(inputs).filter(|term| term.entry.is_none()).map_or(0.0, strength);
    let along = |input: usize| {
        let factor =
            |k: usize| strength(&terms.products[input]) * [0.0, 2.0, 1.0][k.min(2)] / element.shapes[input].masses[k];
        (0..sides[input]).map(factor).collect()
    };
    let stiffness: Vec<Vec<f64>> = (0..inputs).map(along).collect();
    let mut spectra: Vec<Spectrum> =
        element.sides.iter().map(|&side| Spectrum { energies: vec![0.0; side], ..Spectrum::default() }).collect();
    for (at, (index, coefficient)) in element.indices().zip(&coefficients).enumerate() {
        let mass: f64 = (0..inputs).map(|input| element.shapes[input].masses[index[input]]).product();
        let weight = mass * (reaction + (0..inputs).map(|input| stiffness[input][index[input]]).sum::<f64>());
        for (input, spectrum) in spectra.iter_mut().enumerate() {
            spectrum.energies[index[input]] += weight * coefficient * coefficient;
            if index[input] >= own.sides[input] {
                spectrum.square += element.jacobian() * mass * coefficient * coefficient;
            }
            for (upper, end) in
                [false, true].into_iter().zip(&mut spectrum.ends).filter(|_| index[input] + 1 == sides[input])
            {
                let slopes = &element.shapes[input].sampling(View::EndSlope(upper)).forward;
                let parts =
                    (0..TAIL).map(|back| slopes[(0, index[input] - back)] * coefficients[at - back * strides[input]]);
                *end += weight * parts.clone().sum::<f64>().powi(2);
                spectrum.incoherent += 0.5 * weight * parts.map(|part| part * part).sum::<f64>();
            }
        }
    }
    spectra
}
