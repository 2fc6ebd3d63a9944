//! Polynomials in several inputs, in the Chebyshev basis of a local frame.

mod bank;
pub(crate) mod terms;

use serde::{Deserialize, Serialize};

use crate::kernels::{BLOCK, Column, vectorised};

pub(crate) use bank::Bank;
pub(crate) use terms::{Term, Terms};

/// Local coordinates `t = (u − center) / radius`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub center: Vec<f64>,
    pub radius: Vec<f64>,
}

impl Frame {
    /// The frame whose coordinates are the inputs themselves.
    pub fn unit(inputs: usize) -> Self {
        Self { center: vec![0.0; inputs], radius: vec![1.0; inputs] }
    }

    /// The scale and the shift that take one input to its local coordinate.
    pub fn affine(&self, input: usize) -> (f64, f64) {
        (1.0 / self.radius[input], -self.center[input] / self.radius[input])
    }

    pub fn localise(&self, u: &[Column], t: &mut [Column]) {
        vectorised!(_ => {
            for (input, (u, t)) in u.iter().zip(t).enumerate() {
                let (scale, shift) = self.affine(input);
                for row in 0..BLOCK {
                    t[row] = u[row] * scale + shift;
                }
            }
        });
    }
}

/// One polynomial for each output, all with the same frame and terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Polynomial {
    pub frame: Frame,
    pub terms: Terms,
    /// For each output, one coefficient for each term.
    pub coefficients: Vec<Vec<f64>>,
}

/// A linear map on series in one input: entry `[k][j]` is the part of degree `j` in the image of `T_k`.
type SeriesMap = Vec<Vec<f64>>;

impl Polynomial {
    pub fn zero(frame: Frame, terms: Terms, outputs: usize) -> Self {
        let coefficients = vec![vec![0.0; terms.len()]; outputs];
        Self { frame, terms, coefficients }
    }

    /// Names the first way in which a polynomial from a file does not have the stated shape.
    pub fn check(&self, inputs: usize, outputs: usize) -> Result<(), String> {
        let Frame { center, radius } = &self.frame;
        let lengths = [
            ("center", center.len(), inputs),
            ("radius", radius.len(), inputs),
            ("a term", self.terms.inputs(), inputs),
            ("coefficients", self.coefficients.len(), outputs),
        ];
        let rows = self.coefficients.iter().map(|row| ("a row of coefficients", row.len(), self.terms.len()));
        if let Some((name, found, expected)) =
            lengths.into_iter().chain(rows).find(|(_, found, expected)| found != expected)
        {
            return Err(format!("{name} has length {found}, not {expected}"));
        }
        if radius.iter().any(|&radius| radius <= 0.0 || !radius.is_normal()) {
            return Err("a radius is not positive".into());
        }
        Ok(())
    }

    /// The polynomial of one output alone.
    pub fn output(&self, output: usize) -> Self {
        Self {
            frame: self.frame.clone(),
            terms: self.terms.clone(),
            coefficients: vec![self.coefficients[output].clone()],
        }
    }

    /// The same polynomial on other terms: new ones are zero, and those left out are lost.
    pub fn with_terms(&self, terms: Terms) -> Self {
        let sources: Vec<_> = terms.list().iter().map(|term| self.terms.position(term)).collect();
        let coefficients = self
            .coefficients
            .iter()
            .map(|old| sources.iter().map(|source| source.map_or(0.0, |index| old[index])).collect())
            .collect();
        Self { frame: self.frame.clone(), terms, coefficients }
    }

    /// The same function, written in another frame.
    pub fn reframed(&self, frame: &Frame) -> Self {
        let mut moved = self.clone();
        for input in 0..self.terms.inputs() {
            let scale = frame.radius[input] / self.frame.radius[input];
            let shift = (frame.center[input] - self.frame.center[input]) / self.frame.radius[input];
            let times_t = |series: &[f64], product: &mut [f64]| {
                for (degree, &value) in series.iter().enumerate() {
                    product[degree] += shift * value;
                    product[degree + 1] += 0.5 * scale * value;
                    product[degree.abs_diff(1)] += 0.5 * scale * value;
                }
            };
            moved.map_input(input, &chebyshev_of(self.terms.degree_in(input), times_t));
        }
        moved.frame = frame.clone();
        moved
    }

    /// The derivative in one input.
    pub fn derivative(&self, input: usize) -> Self {
        let scale = 1.0 / self.frame.radius[input];
        let entry = |k: usize, j: usize| match ((k - j) % 2, j) {
            (0, _) => 0.0,
            (_, 0) => k as f64 * scale,
            _ => 2.0 * k as f64 * scale,
        };
        let map = (0..=self.terms.degree_in(input)).map(|k| (0..k).map(|j| entry(k, j)).collect()).collect();
        let mut derivative = self.clone();
        derivative.map_input(input, &map);
        let lowered = self
            .terms
            .list()
            .iter()
            .filter_map(|term| Some(terms::with_exponent(term, input, term[input].checked_sub(1)?)));
        let lowered: Vec<Term> = lowered.collect();
        derivative.with_terms(if lowered.is_empty() {
            Terms::constant(self.terms.inputs())
        } else {
            Terms::from_closed(lowered)
        })
    }

    /// The coefficients of the monomials in the local coordinates, in the place of Chebyshev's.
    fn in_monomials(&self) -> Self {
        let map = chebyshev_of(self.terms.degree(), |series, product| product[1..].copy_from_slice(series));
        let mut converted = self.clone();
        for input in (0..self.terms.inputs()).filter(|&input| self.terms.degree_in(input) > 1) {
            converted.map_input(input, &map);
        }
        converted
    }

    fn map_input(&mut self, input: usize, map: &SeriesMap) {
        let list = self.terms.list();
        let below: Vec<usize> = (list.iter())
            .map(|term| {
                term[input]
                    .checked_sub(1)
                    .and_then(|lower| self.terms.position(&terms::with_exponent(term, input, lower)))
                    .unwrap_or(0)
            })
            .collect();
        for coefficients in &mut self.coefficients {
            let mut mapped = vec![0.0; list.len()];
            for (index, term) in list.iter().enumerate() {
                let (degree, mut target) = (usize::from(term[input]), index);
                for lower in (0..=degree).rev() {
                    mapped[target] += map[degree].get(lower).unwrap_or(&0.0) * coefficients[index];
                    target = below[target];
                }
            }
            *coefficients = mapped;
        }
    }
}

/// `T_0(t) … T_degree(t)` in another basis, given how to multiply a series in that basis by `t`.
fn chebyshev_of(degree: usize, times_t: impl Fn(&[f64], &mut [f64])) -> SeriesMap {
    let mut images = vec![vec![1.0]];
    for k in 1..=degree {
        let mut image = vec![0.0; k + 1];
        times_t(&images[k - 1], &mut image);
        if k > 1 {
            for (j, value) in image.iter_mut().enumerate() {
                *value = 2.0 * *value - images[k - 2].get(j).unwrap_or(&0.0);
            }
        }
        images.push(image);
    }
    images
}
