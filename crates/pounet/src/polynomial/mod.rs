//! Polynomials in several inputs, in the Chebyshev basis of a local frame.

mod bank;
pub(crate) mod series;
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
        self.localise_rows(u, t, BLOCK);
    }

    #[inline(always)]
    pub fn localise_rows(&self, u: &[Column], t: &mut [Column], rows: usize) {
        vectorised!(_ => {
            for (input, (u, t)) in u.iter().zip(t).enumerate() {
                let (scale, shift) = self.affine(input);
                for row in 0..rows.min(BLOCK) {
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

    /// Each output at one point, term by term.
    pub fn at(&self, u: &[f64]) -> Vec<f64> {
        let along = |(input, u): (usize, &f64)| {
            series::basis((u - self.frame.center[input]) / self.frame.radius[input])
                .take(self.terms.degree_in(input) + 1)
                .collect()
        };
        let factors: Vec<Vec<f64>> = u.iter().enumerate().map(along).collect();
        let basis = self.terms.list().iter().map(|term| {
            term.iter().zip(&factors).map(|(&degree, factors)| factors[usize::from(degree)]).product::<f64>()
        });
        self.coefficients
            .iter()
            .map(|coefficients| basis.clone().zip(coefficients).map(|(term, c)| term * c).sum())
            .collect()
    }

    /// The polynomial of some of its outputs.
    pub fn select(&self, outputs: &[usize]) -> Self {
        Self {
            frame: self.frame.clone(),
            terms: self.terms.clone(),
            coefficients: outputs.iter().map(|&output| self.coefficients[output].clone()).collect(),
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
            let images =
                series::basis_images(self.terms.degree_in(input), |series| series::times_linear(series, scale, shift));
            moved.map_input(input, &images);
        }
        moved.frame = frame.clone();
        moved
    }

    /// The derivative in one input.
    pub fn derivative(&self, input: usize) -> Self {
        let scale = 1.0 / self.frame.radius[input];
        let of_degree = |k: usize| series::derivative(&[vec![0.0; k], vec![scale]].concat());
        let map = (0..=self.terms.degree_in(input)).map(of_degree).collect();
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

    /// The polynomial whose coefficients these would be, were they those of the powers of `scale · t + shift`.
    pub fn read_as_powers(mut self, scale: f64, shift: f64) -> Self {
        let powers = std::iter::successors(Some(vec![1.0]), |power| Some(series::times_linear(power, scale, shift)));
        let map = powers.take(self.terms.degree() + 1).collect();
        (0..self.terms.inputs()).for_each(|input| self.map_input(input, &map));
        self
    }

    /// The coefficients of the monomials in the local coordinates, in the place of Chebyshev's.
    fn in_monomials(&self) -> Self {
        let map = series::basis_images(self.terms.degree(), |series| [&[0.0], series].concat());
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
