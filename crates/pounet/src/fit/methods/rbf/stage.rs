//! A trained net, with what is known of its errors.

use crate::fit::assess::Errors;
use crate::net::Net;
use crate::partition::Rbf;
use crate::train::INITIAL_DAMPING;

#[derive(Clone)]
pub(crate) struct Stage {
    pub net: Net<Rbf>,
    /// For each output, the estimated errors at points that the net has not seen.
    pub errors: Vec<Errors>,
    /// In an uneven table, the same for points all over its region.
    pub remote: Vec<Errors>,
    /// For each output, the RMS error of rows left out singly, which on a grid may be far less.
    pub at_rows: Vec<f64>,
    /// For each output, the RMS residual of the sample that it was trained on.
    pub fitted: Vec<f64>,
    /// For each output and row, the size of the estimated error.
    pub misses: Vec<Vec<f32>>,
    /// For each row, its weighted share of each output's squared error, summed over the outputs.
    pub squares: Vec<f64>,
    /// How many standard errors the correlation between neighbours' errors is above zero.
    pub structure: f64,
    /// For each output, the strength of penalty that its residuals call for.
    pub ridge: Vec<f64>,
    /// Whether a cell comes up again in an empty corner, and takes the net far from the data there.
    pub resurfaces: bool,
    pub damping: f64,
    /// Whether the budget cost it terms that were worth keeping.
    pub capped: bool,
}

impl Stage {
    /// What stands before the first net: errors as large as the outputs' spread.
    pub fn untrained(net: Net<Rbf>) -> Self {
        let ones = vec![1.0; net.outputs()];
        Self {
            errors: vec![Errors::new(&[1.0], std::iter::once(1.0)); net.outputs()],
            remote: Vec::new(),
            ridge: vec![1e-3; net.outputs()],
            at_rows: ones.clone(),
            fitted: ones,
            net,
            misses: Vec::new(),
            squares: Vec::new(),
            structure: 0.0,
            damping: INITIAL_DAMPING,
            resurfaces: false,
            capped: false,
        }
    }

    /// The same, less what it knows of each row.
    pub fn without_rows(&self) -> Self {
        let Self { net, errors, at_rows, fitted, ridge, .. } = self;
        let (net, errors, at_rows, fitted, ridge) =
            (net.clone(), errors.clone(), at_rows.clone(), fitted.clone(), ridge.clone());
        Self {
            net,
            errors,
            remote: self.remote.clone(),
            at_rows,
            fitted,
            ridge,
            misses: Vec::new(),
            squares: Vec::new(),
            ..*self
        }
    }

    /// The share of the error that is not noise, as far as rows to spare and neighbours' errors show.
    pub fn removable(&self) -> f64 {
        let rows = self.squares.len().max(1) as f64;
        let effective = self.errors.iter().map(Errors::effective_rows).fold(rows, f64::min);
        (3.0 * self.structure / rows.sqrt()).max(5.0 * (self.net.unknowns() + 20) as f64 / effective).min(1.0)
    }

    /// The largest penalty on a coefficient. While the errors are not noise, none may be hidden by it:
    /// a wave lives in high degrees alone.
    pub fn ceiling(&self) -> f64 {
        if self.structure > Errors::STRUCTURED { 0.1 } else { f64::INFINITY }
    }
}
