//! A number with its first and second derivatives, for the few places that have no kernels of their own.

use super::strided::Numbers;

/// Derivatives that are not asked for are empty.
#[derive(Clone)]
pub(super) struct Jet {
    pub value: f64,
    pub slopes: Numbers,
    pub bends: Numbers,
}

impl Jet {
    /// With derivatives up to an order, in so many inputs.
    pub fn constant(value: f64, order: usize, inputs: usize) -> Self {
        let zeros = |own: u32| Numbers::from_elem(0.0, if order >= own as usize { inputs.pow(own) } else { 0 });
        Self { value, slopes: zeros(1), bends: zeros(2) }
    }

    /// Adds a multiple of another.
    pub fn add(&mut self, factor: f64, other: &Self) {
        self.value += factor * other.value;
        let each = self.slopes.iter_mut().chain(&mut self.bends).zip(other.slopes.iter().chain(&other.bends));
        each.for_each(|(own, other)| *own += factor * other);
    }

    pub fn times(&self, other: &Self) -> Self {
        let (inputs, cross) = (self.slopes.len(), |i: usize, j: usize| self.slopes[i] * other.slopes[j]);
        let both = |(a, b): (&f64, &f64)| a * other.value + self.value * b;
        let bends = self.bends.iter().zip(&other.bends).map(both).enumerate();
        Self {
            value: self.value * other.value,
            slopes: self.slopes.iter().zip(&other.slopes).map(both).collect(),
            bends: bends
                .map(|(at, bend)| bend + (cross(at / inputs, at % inputs) + cross(at % inputs, at / inputs)))
                .collect(),
        }
    }

    /// A function of it, from that function's value, slope and curvature. Where it is flat, the derivatives are zero
    /// even if this one's are not finite.
    pub fn chained(&self, [value, slope, curvature]: [f64; 3]) -> Self {
        let (inputs, times) = (self.slopes.len(), |a: f64, b: f64| if a == 0.0 { 0.0 } else { a * b });
        let bend = |(at, &own): (usize, &f64)| {
            times(slope, own) + times(curvature, self.slopes[at / inputs] * self.slopes[at % inputs])
        };
        let slopes = self.slopes.iter().map(|&own| times(slope, own)).collect();
        Self { value, slopes, bends: self.bends.iter().enumerate().map(bend).collect() }
    }
}
