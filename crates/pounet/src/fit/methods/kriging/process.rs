//! A Gaussian process with a given prior, through some rows.

use faer::Mat;

use crate::net::{Centers, Kernel, KernelSum, KernelTerms};
use crate::train::{Factor, GoOn, Rows, Watched, add_lower_gram};

/// The variance of the process's unknown constant, over its own.
const CONSTANT: f64 = 1.0;

#[derive(Clone, Debug)]
pub(crate) struct Prior {
    pub kernel: Kernel,
    /// The variance of the noise in a row of weight one, over that of the process.
    pub nugget: f64,
}

pub(crate) struct Process<'a> {
    pub rows: &'a Rows,
    pub centers: Centers,
    pub nugget: f64,
    factor: Factor,
    /// For each output, its mean, and in a column its weight on each row's kernel.
    means: Vec<f64>,
    pub weights: Mat<f64>,
    /// For each output, `yᵀ K⁻¹ y`.
    pub energies: Vec<f64>,
}

/// What a process says of rows that it has not seen.
#[derive(Clone)]
pub(crate) struct Unseen {
    /// For each output, its error at each.
    pub misses: Vec<Vec<f64>>,
    /// The variance that it expects of each, over its own.
    pub variances: Vec<f64>,
}

impl<'a> Process<'a> {
    pub fn new(rows: &'a Rows, Prior { kernel, nugget }: &Prior, go_on: GoOn<'_>) -> Watched<Self> {
        let (count, outputs) = (rows.len(), rows.outputs());
        let centers = Centers::new(kernel.clone(), count, |row, input| rows.u(row, input));
        let mut covariance = covariances(&centers, count, |row, input| rows.u(row, input));
        (0..count).for_each(|row| covariance[(row, row)] += nugget / rows.weight(row));
        let factor = Factor::watched(covariance.subrows(0, count), |_| 0.0, go_on)?;
        let total: f64 = rows.weights().sum();
        let mean = |output| rows.weights().enumerate().map(|(row, weight)| weight * rows.y(row, output)).sum::<f64>();
        let means: Vec<f64> = (0..outputs).map(|output| mean(output) / total).collect();
        let mut weights = Mat::from_fn(count, outputs, |row, output| rows.y(row, output) - means[output]);
        factor.whiten(weights.as_mut());
        let energies = weights.col_iter().map(|column| column.squared_norm_l2()).collect();
        factor.unwhiten(weights.as_mut());
        Ok(Self { rows, centers, nugget: *nugget, factor, means, weights, energies })
    }

    /// The log of the determinant of the rows' covariance.
    pub fn log_volume(&self) -> f64 {
        2.0 * self.factor.lower.diagonal().column_vector().iter().map(|pivot| pivot.ln()).sum::<f64>()
    }

    /// The lower triangle of the inverse of the rows' covariance.
    pub fn precision(&self, go_on: GoOn<'_>) -> Watched<Mat<f64>> {
        let mut precision = Mat::zeros(self.rows.len(), self.rows.len());
        add_lower_gram(precision.as_mut(), self.factor.watched_inverse(go_on)?, 1.0);
        Ok(precision)
    }

    pub fn mean(&self) -> KernelSum {
        let (rows, columns) = (self.rows, || self.weights.col_iter());
        KernelSum::new(KernelTerms {
            kernel: self.centers.kernel.clone(),
            centers: (0..rows.len()).map(|row| (0..rows.inputs()).map(|input| rows.u(row, input)).collect()).collect(),
            constants: columns().zip(&self.means).map(|(weights, mean)| mean + CONSTANT * weights.sum()).collect(),
            weights: columns().map(|weights| weights.iter().copied().collect()).collect(),
        })
    }

    /// The part of a row that it takes for noise.
    pub fn noise_at(&self, row: usize, output: usize) -> f64 {
        self.weights[(row, output)] * self.nugget / self.rows.weight(row)
    }

    /// Of rows that are left out singly.
    pub fn left_out(&self, go_on: GoOn<'_>) -> Watched<Unseen> {
        let inverse = self.factor.watched_inverse(go_on)?;
        let variances: Vec<f64> = inverse.col_iter().map(|column| column.squared_norm_l2().recip()).collect();
        let misses = self.weights.col_iter().map(|own| own.iter().zip(&variances).map(|(a, b)| a * b).collect());
        Ok(Unseen { misses: misses.collect(), variances })
    }

    /// Of some rows that are left out together (Dubrule 1983).
    pub fn without(&self, rows: &[usize], go_on: GoOn<'_>) -> Watched<Unseen> {
        let inverse = self.factor.watched_inverse(go_on)?;
        let (root, mut block) = (
            Mat::from_fn(inverse.nrows(), rows.len(), |i, j| inverse[(i, rows[j])]),
            Mat::zeros(rows.len(), rows.len()),
        );
        add_lower_gram(block.as_mut(), root.as_ref(), 1.0);
        let factor = Factor::watched(block.as_ref(), |_| 0.0, go_on)?;
        let mut misses = Mat::from_fn(rows.len(), self.weights.ncols(), |i, output| self.weights[(rows[i], output)]);
        factor.whiten(misses.as_mut());
        factor.unwhiten(misses.as_mut());
        Ok(Unseen {
            misses: misses.col_iter().map(|own| own.iter().copied().collect()).collect(),
            variances: factor.watched_inverse(go_on)?.col_iter().map(|column| column.squared_norm_l2()).collect(),
        })
    }

    /// The variance of a new row of weight one at each of so many points, over the process's own.
    pub fn variances_at(&self, count: usize, u: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let mut known = covariances(&self.centers, count, u);
        let mut known = known.subrows_mut(0, self.rows.len());
        self.factor.whiten(known.as_mut());
        let left = |column: faer::ColRef<'_, f64>| (1.0 + CONSTANT - column.squared_norm_l2()).max(0.0) + self.nugget;
        known.as_ref().col_iter().map(left).collect()
    }
}

/// A column for each of so many points, with its covariance with each center and with their padding.
fn covariances(centers: &Centers, count: usize, u: impl Fn(usize, usize) -> f64) -> Mat<f64> {
    let (mut covariances, mut point) = (Mat::zeros(centers.padded_len(), count), centers.kernel.rates.clone());
    for index in 0..count {
        point.iter_mut().enumerate().for_each(|(input, own)| *own = u(index, input));
        centers.covariances(&point, covariances.col_as_slice_mut(index));
        covariances.col_as_slice_mut(index).iter_mut().for_each(|covariance| *covariance += CONSTANT);
    }
    covariances
}
