//! What lies between two exact rows: a mean of the polynomials through each few rows around them, weighted by how
//! little one more row would change each. One that crosses a kink or a jump then has no weight, as in the WENO schemes
//! of Liu, Osher and Chan (1994).

use std::ops::RangeInclusive;

const HIGHEST_DEGREE: usize = 7;
/// Weights fall with this power of the error.
const POWER: i32 = 3;
/// The share of a polynomial's last term that counts as error, in case the next vanishes by chance.
const LAST_TERM: f64 = 0.2;
/// Errors are never taken to be below rounding.
const LEAST_ERROR: f64 = 1e-15;

pub(super) struct Stencils<'a> {
    x: &'a [f64],
    y: &'a [f64],
    /// The first row of each polynomial, its degree, and its weight.
    weights: Vec<(usize, usize, f64)>,
    /// At the place that it was made for.
    pub error: f64,
}

/// Each of some values, which come with their errors, gets a share of the weight. Also gives the error of their mean.
pub(super) fn shares(values: &[(f64, f64)]) -> (Vec<f64>, f64) {
    let least = values.iter().map(|own| own.1 + LEAST_ERROR).fold(f64::MAX, f64::min);
    let weights: Vec<f64> = values.iter().map(|own| (least / (own.1 + LEAST_ERROR)).powi(POWER)).collect();
    let total: f64 = weights.iter().sum();
    let shares: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
    let mean: f64 = shares.iter().zip(values).map(|(share, own)| share * own.0).sum();
    let square = |(share, (value, error)): (&f64, &(f64, f64))| share * (error * error + (value - mean).powi(2));
    let error = shares.iter().zip(values).map(square).sum::<f64>().sqrt();
    (shares, error)
}

impl<'a> Stencils<'a> {
    /// The polynomials that pass through the rows `through`, weighted for their errors at a place.
    pub fn new(x: &'a [f64], y: &'a [f64], through: RangeInclusive<usize>, place: f64) -> Self {
        let (low, high) = through.into_inner();
        let window = high.saturating_sub(HIGHEST_DEGREE + 1)..x.len().min(low + HIGHEST_DEGREE + 2);
        let (low, high, x, y) = (low - window.start, high - window.start, &x[window.clone()], &y[window]);
        let table = neville(x, y, place);
        let value = |first: Option<usize>, degree: Option<usize>| {
            let (first, degree) =
                first.zip(degree).filter(|&(first, degree)| first <= low && first + degree >= high)?;
            table.get(degree)?.get(first).copied()
        };
        let (mut stencils, mut values) = (Vec::new(), Vec::new());
        for (first, degree) in (0..=low).flat_map(|first| (0..=HIGHEST_DEGREE).map(move |degree| (first, degree))) {
            let Some(own) = value(Some(first), Some(degree)) else { continue };
            let change = |others: [Option<f64>; 2]| {
                others.into_iter().flatten().map(|other| (other - own).abs()).reduce(f64::min)
            };
            let next = change([value(first.checked_sub(1), Some(degree + 1)), value(Some(first), Some(degree + 1))]);
            let last =
                change([value(Some(first + 1), degree.checked_sub(1)), value(Some(first), degree.checked_sub(1))]);
            // Two rows alone leave the line between them in doubt by a good part of its rise.
            let Some(next) = next.or((x.len() <= 2).then(|| 0.2 * (y[x.len() - 1] - y[0]).abs())) else { continue };
            stencils.push((first, degree));
            values.push((own, next + LAST_TERM * last.unwrap_or(0.0)));
        }
        let (shares, error) = shares(&values);
        let weights = stencils.into_iter().zip(shares).map(|((first, degree), share)| (first, degree, share)).collect();
        Self { x, y, weights, error }
    }

    pub fn value(&self, place: f64) -> f64 {
        let table = neville(self.x, self.y, place);
        self.weights.iter().map(|&(first, degree, share)| share * table[degree][first]).sum()
    }
}

/// For each degree and first row, the value of the polynomial through those rows.
fn neville(x: &[f64], y: &[f64], place: f64) -> Vec<Vec<f64>> {
    let mut table = vec![y.to_vec()];
    for degree in 1..x.len().min(HIGHEST_DEGREE + 2) {
        let raised = |(first, pair): (usize, &[f64])| {
            pair[0] + (pair[1] - pair[0]) * ((place - x[first]) / (x[first + degree] - x[first]))
        };
        table.push(table[degree - 1].windows(2).enumerate().map(raised).collect());
    }
    table
}
