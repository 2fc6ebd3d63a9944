//! The mean of a Gaussian process: a constant, and a weighted kernel at each of its rows.

use serde::{Deserialize, Serialize};

use super::evaluator::Quantity;
use super::strided::{Numbers, Strided};
use crate::kernels::{AcrossCells, Lanes, vectorised};

/// Centers that are evaluated at once.
const LANES: usize = 8;

/// `(c₀ + c₁ρ + c₂ρ²) · exp(ε − ρ)`, where `ρ² = ε² + Σ (rateᵢ · Δuᵢ)²`. With no softness ε, that is a mix of
/// Matérn's kernels of orders 1/2, 3/2 and 5/2. With some it is analytic, and with much it nears a Gaussian.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kernel {
    pub rates: Vec<f64>,
    pub softness: f64,
    pub factors: [f64; 3],
}

/// A kernel at some points.
#[derive(Clone, Debug)]
pub(crate) struct Centers {
    pub kernel: Kernel,
    /// For each group of [`LANES`] points and each input, their coordinates times its rate.
    scaled: Vec<[f64; LANES]>,
}

/// What a kernel and its derivatives are made of: ρ, and `exp(ε − ρ)`.
#[derive(Clone, Copy)]
pub(crate) struct Radial<L> {
    pub distance: L,
    pub decay: L,
}

impl Kernel {
    #[inline(always)]
    pub fn value<L: Lanes>(&self, simd: L::Simd, radial: Radial<L>) -> L {
        quadratic(simd, self.factors, radial)
    }

    /// The derivative in ρ².
    #[inline(always)]
    pub fn slope<L: Lanes>(&self, simd: L::Simd, radial: Radial<L>) -> L {
        quadratic(simd, along(self.factors), radial) / (radial.distance + radial.distance)
    }

    /// The second derivative in ρ².
    #[inline(always)]
    fn bend<L: Lanes>(&self, simd: L::Simd, radial: Radial<L>) -> L {
        let (slope, twice) = (self.slope(simd, radial), radial.distance + radial.distance);
        (quadratic(simd, along(along(self.factors)), radial) - slope - slope) / (twice * twice)
    }
}

/// The factors of the derivative in ρ.
#[inline(always)]
fn along([constant, linear, square]: [f64; 3]) -> [f64; 3] {
    [linear - constant, 2.0 * square - linear, -square]
}

#[inline(always)]
fn quadratic<L: Lanes>(simd: L::Simd, factors: [f64; 3], Radial { distance, decay }: Radial<L>) -> L {
    let linear = L::splat(simd, factors[2]).mul_add(distance, L::splat(simd, factors[1]));
    linear.mul_add(distance, L::splat(simd, factors[0])) * decay
}

impl Centers {
    /// `u` takes a point and an input.
    pub fn new(kernel: Kernel, count: usize, u: impl Fn(usize, usize) -> f64) -> Self {
        let inputs = kernel.rates.len();
        let lanes = |index: usize| {
            let (first, input) = (index / inputs * LANES, index % inputs);
            std::array::from_fn(|lane| kernel.rates[input] * u((first + lane).min(count - 1), input))
        };
        Self { scaled: (0..count.div_ceil(LANES) * inputs).map(lanes).collect(), kernel }
    }

    /// The points, with the padding of the last group.
    pub fn padded_len(&self) -> usize {
        LANES * self.scaled.len() / self.kernel.rates.len()
    }

    /// How far a point is from the group that starts at `first`, along one input and times its rate.
    #[inline(always)]
    pub fn step<L: Lanes>(&self, simd: L::Simd, first: usize, point: &[f64], input: usize) -> L {
        let centers = L::load(simd, &self.scaled[first / LANES * point.len() + input]);
        L::splat(simd, self.kernel.rates[input] * point[input]) - centers
    }

    #[inline(always)]
    pub fn radial<L: Lanes>(&self, simd: L::Simd, first: usize, point: &[f64]) -> Radial<L> {
        let mut square = L::splat(simd, self.kernel.softness * self.kernel.softness);
        for input in 0..point.len() {
            let step: L = self.step(simd, first, point, input);
            square = step.mul_add(step, square);
        }
        let distance = square.sqrt();
        Radial { distance, decay: (L::splat(simd, self.kernel.softness) - distance).exp() }
    }

    /// Writes the kernel between a point and each center, for as many groups as there is room for.
    pub fn covariances(&self, point: &[f64], out: &mut [f64]) {
        vectorised!(simd => for (group, out) in out.chunks_exact_mut(LANES).enumerate() {
            self.kernel.value::<AcrossCells<_>>(simd, self.radial(simd, group * LANES, point)).store(out);
        });
    }
}

/// As a file holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KernelTerms {
    pub kernel: Kernel,
    pub centers: Vec<Vec<f64>>,
    /// For each output, its constant, and its weight on each center.
    pub constants: Vec<f64>,
    pub weights: Vec<Vec<f64>>,
}

#[derive(Clone, Debug)]
pub(crate) struct KernelSum {
    pub terms: KernelTerms,
    centers: Centers,
    /// For each output, with zeros for the padding.
    weights: Vec<Vec<f64>>,
}

impl KernelTerms {
    pub fn fits(&self, inputs: usize, outputs: usize) -> bool {
        let count = self.centers.len();
        (self.kernel.rates.len(), self.constants.len(), self.weights.len()) == (inputs, outputs, outputs)
            && count > 0
            && self.kernel.softness > 1e-100
            && self.centers.iter().all(|center| center.len() == inputs)
            && self.weights.iter().all(|weights| weights.len() == count)
    }
}

impl KernelSum {
    pub fn new(terms: KernelTerms) -> Self {
        let centers = Centers::new(terms.kernel.clone(), terms.centers.len(), |row, input| terms.centers[row][input]);
        let mut weights = terms.weights.clone();
        weights.iter_mut().for_each(|own| own.resize(centers.padded_len(), 0.0));
        Self { terms, centers, weights }
    }

    pub fn select(&self, outputs: &[usize]) -> Self {
        let constants = outputs.iter().map(|&output| self.terms.constants[output]).collect();
        let weights = outputs.iter().map(|&output| self.terms.weights[output].clone()).collect();
        Self::new(KernelTerms { constants, weights, ..self.terms.clone() })
    }

    /// The numbers that only repeat its rows: the centers and their weights.
    pub fn row_params(&self) -> usize {
        self.terms.centers.len() * (self.terms.kernel.rates.len() + self.weights.len())
    }

    pub fn n_params(&self) -> usize {
        self.row_params() + self.terms.kernel.rates.len() + 3 + self.weights.len()
    }

    pub fn is_finite(&self) -> bool {
        self.weights.iter().flatten().chain(&self.terms.constants).all(|weight| weight.is_finite())
    }

    pub fn evaluate(&self, quantity: Quantity, Strided(rows): Strided, u: &[f64], out: &mut [f64]) {
        if quantity == Quantity::Partition {
            return out.fill(1.0);
        }
        let mut sums = smallvec::SmallVec::<[[f64; LANES]; 16]>::from_elem([0.0; LANES], out.len() / rows);
        for row in 0..rows {
            let point: Numbers = u[row..].iter().step_by(rows).copied().collect();
            sums.fill([0.0; LANES]);
            vectorised!(simd => self.add::<AcrossCells<_>>(simd, quantity, &point, &mut sums));
            for (index, (out, sum)) in out[row..].iter_mut().step_by(rows).zip(&sums).enumerate() {
                let constant = if quantity == Quantity::Value { self.terms.constants[index] } else { 0.0 };
                *out = sum.iter().sum::<f64>() + constant;
            }
        }
    }

    /// Adds each center's part of each result to that result's lanes.
    #[inline(always)]
    fn add<L: Lanes>(&self, simd: L::Simd, quantity: Quantity, point: &[f64], sums: &mut [[f64; LANES]]) {
        let (centers, kernel, inputs) = (&self.centers, &self.centers.kernel, point.len());
        let each = sums.len() / self.weights.len();
        for first in (0..centers.padded_len()).step_by(LANES) {
            let radial: Radial<L> = centers.radial(simd, first, point);
            if quantity == Quantity::Value {
                self.add_weighted(simd, first, kernel.value(simd, radial), sums, 1);
                continue;
            }
            let slope = kernel.slope(simd, radial);
            let bend = if quantity == Quantity::Hessian { kernel.bend(simd, radial) } else { slope };
            for i in 0..inputs {
                // The derivative of ρ².
                let rise = centers.step::<L>(simd, first, point, i) * L::splat(simd, 2.0 * kernel.rates[i]);
                if quantity == Quantity::Gradient {
                    self.add_weighted(simd, first, slope * rise, &mut sums[i..], each);
                    continue;
                }
                for j in 0..inputs {
                    let other = centers.step::<L>(simd, first, point, j) * L::splat(simd, 2.0 * kernel.rates[j]);
                    let own = L::splat(simd, if i == j { 2.0 * kernel.rates[i] * kernel.rates[i] } else { 0.0 });
                    self.add_weighted(
                        simd,
                        first,
                        bend * (rise * other) + slope * own,
                        &mut sums[i * inputs + j..],
                        each,
                    );
                }
            }
        }
    }

    #[inline(always)]
    fn add_weighted<L: Lanes>(&self, simd: L::Simd, first: usize, term: L, sums: &mut [[f64; LANES]], stride: usize) {
        for (output, weights) in self.weights.iter().enumerate() {
            let sum = &mut sums[output * stride];
            term.mul_add(L::load(simd, &weights[first..]), L::load(simd, sum)).store(sum);
        }
    }
}
