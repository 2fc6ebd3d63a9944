//! The design matrix of a net, one block of rows at a time.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use faer::linalg::matmul::{matmul, triangular};
use faer::{Accum, ColMut, ColRef, Mat, MatMut, MatRef, Par};
use triangular::BlockStructure;

use super::rows::{RowBlock, Rows};
use super::watch::{GoOn, Watched};
use crate::kernels::{BLOCK, Block, Column, dot, product};
use crate::net::Net;
use crate::partition::Partition;
use crate::threads;

/// Multiplications below which a second thread costs more than it saves.
const WORTH_A_THREAD: usize = 400_000;

/// With more runs of columns, the products of each pair are too small to be quick.
const MOST_RUNS: usize = 8;

/// A least-squares problem, apart from the net that is to solve it.
#[derive(Clone)]
pub(crate) struct LeastSquares<'a> {
    pub rows: &'a Rows,
    /// For each output, the strength of the penalty on coefficients.
    pub ridge: Vec<f64>,
    /// The largest penalty on any one coefficient, in rows.
    pub ceiling: f64,
    /// For each output, a loss that is small enough.
    pub enough: Vec<f64>,
    /// Whether to sharpen every solve that is refined, and not only those that need it.
    pub precise: bool,
    /// Counts multiplications.
    pub work: &'a AtomicU64,
    pub go_on: GoOn<'a>,
}

impl<'a> LeastSquares<'a> {
    /// With one strength of penalty for all outputs, and no loss that is small enough.
    pub fn new(rows: &'a Rows, ridge: f64, ceiling: f64, work: &'a AtomicU64, go_on: GoOn<'a>) -> Self {
        let (ridge, enough) = (vec![ridge; rows.outputs()], vec![1e-100; rows.outputs()]);
        Self { rows, ridge, ceiling, enough, precise: false, work, go_on }
    }

    /// Visits every block with its design loaded, and merges the results in a fixed order.
    /// `extra` columns follow the basis, and `work` counts multiplications a row.
    pub(super) fn pass<P: Partition, T: Send>(
        &self,
        net: &Net<P>,
        (extra, work): (usize, usize),
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, &mut Design<'_, P>) + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> Watched<T> {
        let blocks = self.rows.blocks();
        self.work.fetch_add((self.rows.len() * work) as u64, Ordering::Relaxed);
        // Each part pays for a matrix of its own, so it gets several blocks.
        let parts = if self.rows.len() * work < WORTH_A_THREAD { 1 } else { (blocks / 8).clamp(2, 32) };
        let map = |blocks: Range<usize>| {
            // A part's matrix may take long to make.
            (self.go_on)()?;
            let (mut design, mut result) = (Design::new(net, extra, self.rows), start());
            for block in blocks {
                (self.go_on)()?;
                design.load(self.rows, block);
                visit(&mut result, &mut design);
            }
            Ok(result)
        };
        threads::reduce(0..blocks, parts, &map, &|left, right| Ok(merge(left?, right?)))
    }
}

/// The weighted basis functions at one block of rows. Cells with no weight there are skipped.
pub(super) struct Design<'a, P> {
    net: &'a Net<P>,
    spans: Vec<Range<usize>>,
    pub rows: RowBlock<'a>,
    weights: Block,
    pulls: Block,
    local: Block,
    active: Vec<bool>,
    /// The basis, then whatever a pass adds.
    pub columns: Block,
    /// The columns that are up to date, in order. The others stand for zero.
    pub runs: Vec<Range<usize>>,
    /// If some rows are slopes, the two designs whose difference this is.
    halves: Vec<Design<'a, P>>,
}

impl<'a, P: Partition> Design<'a, P> {
    fn new(net: &'a Net<P>, extra: usize, rows: &'a Rows) -> Self {
        let (weights, pulls, local) =
            (Block::zeros(net.cells()), Block::zeros(net.cells()), Block::zeros(net.inputs()));
        let columns = Block::zeros(net.n_terms() + extra);
        Self {
            net,
            spans: net.spans(),
            rows: rows.block(0),
            halves: rows.halves.iter().flat_map(|halves| &halves[..]).map(|half| Self::new(net, extra, half)).collect(),
            weights,
            pulls,
            local,
            active: vec![false; net.cells()],
            columns,
            runs: Vec::new(),
        }
    }

    fn load(&mut self, all: &'a Rows, block: usize) {
        let rows = all.block(block);
        self.rows = rows;
        self.runs.clear();
        if let Some(halves) = &all.halves {
            self.halves.iter_mut().zip(&halves[..]).for_each(|(design, half)| design.load(half, block));
            self.active.fill(true);
            return self.subtract_halves(0..self.net.n_terms());
        }
        self.net.partition.weights(rows.u, &mut self.weights);
        for (cell, polynomial) in self.net.polynomials.iter().enumerate() {
            let (weight, span) = (&self.weights[cell], self.spans[cell].clone());
            self.active[cell] = weight.iter().any(|&weight| weight > 0.0);
            if self.active[cell] {
                polynomial.frame.localise(rows.u, &mut self.local);
                self.columns[span.start] = product(weight, rows.root_weight);
                polynomial.terms.fill(&self.local, &mut self.columns[span.clone()]);
                self.mark(span);
            }
        }
    }

    fn subtract_halves(&mut self, columns: Range<usize>) {
        self.columns[columns.clone()].fill([0.0; BLOCK]);
        for (half, sign) in self.halves.iter().zip([1.0, -1.0]) {
            for column in half.runs.iter().cloned().flatten().filter(|column| columns.contains(column)) {
                self.columns[column]
                    .iter_mut()
                    .zip(&half.columns[column])
                    .for_each(|(sum, value)| *sum += sign * value);
            }
        }
        self.mark(columns);
    }

    /// Adds columns to those that are up to date.
    pub fn mark(&mut self, columns: Range<usize>) {
        match self.runs.last_mut() {
            Some(last) if last.end == columns.start => last.end = columns.end,
            _ => self.runs.push(columns),
        }
    }

    /// The weighted data of one output.
    pub fn target(&self, output: usize) -> Column {
        product(&self.rows.y[output], self.rows.root_weight)
    }

    /// The weighted residual of one output. Leaves each cell's share of the fit in `pulls`.
    pub fn residual(&mut self, output: usize, coefficients: &[f64]) -> Column {
        let mut residual = self.target(output);
        for (cell, span) in self.spans.iter().enumerate().filter(|&(cell, _)| self.active[cell]) {
            let (basis, coefficients) = (
                self.columns.matrix().subcols(span.start, span.len()),
                ColRef::from_slice(&coefficients[span.clone()]),
            );
            matmul(ColMut::from_slice_mut(&mut self.pulls[cell]), Accum::Replace, basis, coefficients, 1.0, Par::Seq);
            residual.iter_mut().zip(&self.pulls[cell]).for_each(|(residual, share)| *residual -= share);
        }
        residual
    }

    /// Puts the derivatives of one output in the partition's parameters after the basis, and
    /// returns its residual. The pull of a cell is `φ_a (p_a − y)`.
    pub fn append_jacobian(&mut self, output: usize, coefficients: &[f64]) -> Column {
        let (target, residual) = (self.target(output), self.residual(output, coefficients));
        if !self.halves.is_empty() {
            self.halves.iter_mut().for_each(|half| _ = half.append_jacobian(output, coefficients));
            self.subtract_halves(coefficients.len()..coefficients.len() + self.net.partition.n_params());
            return residual;
        }
        for cell in (0..self.net.cells()).filter(|&cell| self.active[cell]) {
            let (pull, weight) = (&mut self.pulls[cell], &self.weights[cell]);
            for row in 0..BLOCK {
                pull[row] -= weight[row] * (target[row] - residual[row]);
            }
        }
        let (start, len) = (coefficients.len(), self.net.partition.n_params());
        if len > 0 {
            for written in self.net.partition.jacobian(
                self.rows.u,
                &self.weights,
                &self.pulls,
                &self.active,
                &mut self.columns[start..start + len],
            ) {
                self.mark(start + written.start..start + written.end);
            }
        }
        residual
    }

    /// Subtracts combinations of the basis from the Jacobian, which leaves none of its columns zero.
    pub fn subtract_from_jacobian(&mut self, combinations: MatRef<'_, f64>) {
        let (terms, params) = combinations.shape();
        for column in (terms..terms + params).filter(|column| !self.runs.iter().any(|run| run.contains(column))) {
            self.columns[column].fill(0.0);
        }
        self.runs.retain_mut(|run| {
            run.end = run.end.min(terms);
            run.start < terms
        });
        let (basis, mut rest) = self.columns.matrix_mut().split_at_col_mut(terms);
        for run in &self.runs {
            let (basis, combinations) = (basis.as_ref().get(.., run.clone()), combinations.get(run.clone(), ..));
            matmul(rest.as_mut().subcols_mut(0, params), Accum::Add, basis, combinations, -1.0, Par::Seq);
        }
        self.mark(terms..terms + params);
    }

    /// Adds the product of each column with `column` to `sums`.
    pub fn add_products(&self, column: &Column, sums: &mut [f64]) {
        for run in &self.runs {
            let (sums, columns) =
                (ColMut::from_slice_mut(&mut sums[run.clone()]), self.columns.matrix().subcols(run.start, run.len()));
            matmul(sums, Accum::Add, columns.transpose(), ColRef::from_slice(column), 1.0, Par::Seq);
        }
    }

    /// Adds the lower triangle of the columns' Gram matrix, from row `first` down, to `gram`.
    pub fn add_gram(&self, first: usize, mut gram: MatMut<'_, f64>) {
        if self.runs.len() > MOST_RUNS {
            return self.add_gram_gathered(first, gram);
        }
        let columns = |run: &Range<usize>| self.columns.matrix().subcols(run.start, run.len());
        for (index, run) in self.runs.iter().enumerate().filter(|(_, run)| run.end > first) {
            let own = run.start.max(first)..run.end;
            let mut rows = gram.as_mut().subrows_mut(own.start - first, own.len());
            for earlier in
                self.runs[..index].iter().chain([&(run.start..own.start)]).filter(|earlier| !earlier.is_empty())
            {
                matmul(
                    rows.as_mut().subcols_mut(earlier.start, earlier.len()),
                    Accum::Add,
                    columns(&own).transpose(),
                    columns(earlier),
                    1.0,
                    Par::Seq,
                );
            }
            add_lower_gram(rows.subcols_mut(own.start, own.len()), columns(&own), 1.0);
        }
    }

    /// As [`Self::add_gram`], by one product of the columns side by side.
    fn add_gram_gathered(&self, first: usize, mut gram: MatMut<'_, f64>) {
        let indices: Vec<usize> = self.runs.iter().cloned().flatten().collect();
        let (mut gathered, skipped) = (Block::zeros(indices.len()), indices.partition_point(|&index| index < first));
        gathered.iter_mut().zip(&indices).for_each(|(column, &index)| *column = self.columns[index]);
        let ((earlier, own), mut products) =
            (gathered.matrix().split_at_col(skipped), Mat::zeros(indices.len() - skipped, indices.len()));
        let (cross, lower) = products.as_mut().split_at_col_mut(skipped);
        matmul(cross, Accum::Replace, own.transpose(), earlier, 1.0, Par::Seq);
        add_lower_gram(lower, own, 1.0);
        for (column, &index) in indices.iter().enumerate() {
            let (from, mut sums) = (column.max(skipped), gram.as_mut().col_mut(index));
            let below = indices[from..].iter().zip(&products.col_as_slice(column)[from - skipped..]);
            below.for_each(|(&row, product)| sums[row - first] += product);
        }
    }

    /// Sets `out` to the columns times the transpose of a lower triangular matrix.
    pub fn transform(&self, lower: MatRef<'_, f64>, out: &mut Block) {
        out.fill([0.0; BLOCK]);
        for run in &self.runs {
            let columns = self.columns.matrix().subcols(run.start, run.len());
            let (diagonal, below) =
                lower.submatrix(run.start, run.start, lower.nrows() - run.start, run.len()).split_at_row(run.len());
            let (own, later) = out.matrix_mut().get_mut(.., run.start..).split_at_col_mut(run.len());
            let (full, upper) = (BlockStructure::Rectangular, BlockStructure::TriangularUpper);
            triangular::matmul(own, full, Accum::Add, columns, full, diagonal.transpose(), upper, 1.0, Par::Seq);
            matmul(later, Accum::Add, columns, below.transpose(), 1.0, Par::Seq);
        }
    }
}

/// Adds `factor · columnsᵀ · columns` to the lower triangle of `gram`.
pub(crate) fn add_lower_gram(gram: MatMut<'_, f64>, columns: MatRef<'_, f64>, factor: f64) {
    let full = BlockStructure::Rectangular;
    triangular::matmul(
        gram,
        BlockStructure::TriangularLower,
        Accum::Add,
        columns.transpose(),
        full,
        columns,
        full,
        factor,
        Par::Seq,
    );
}

pub(super) fn sum_of(mut left: Mat<f64>, right: Mat<f64>) -> Mat<f64> {
    left += right;
    left
}

/// For each term, the loss that moving its coefficient alone would remove, with each output's
/// residuals divided by its entry of `scales`.
pub(crate) fn correlations<P: Partition>(
    problem: &LeastSquares<'_>,
    net: &Net<P>,
    scales: &[f64],
) -> Watched<Vec<f64>> {
    let (terms, outputs) = (net.n_terms(), net.outputs());
    let coefficients: Vec<_> = (0..outputs).map(|output| net.coefficients(output)).collect();
    let visit = |sums: &mut Mat<f64>, design: &mut Design<'_, P>| {
        for (output, coefficients) in coefficients.iter().enumerate() {
            let residual = design.residual(output, coefficients);
            design.add_products(&residual, sums.col_as_slice_mut(output));
        }
        for term in design.runs.iter().cloned().flatten() {
            sums[(term, outputs)] += dot(&design.columns[term], &design.columns[term]);
        }
    };
    let sums = problem.pass(net, (0, 8 * terms), || Mat::zeros(terms, outputs + 1), visit, sum_of)?;
    let gain = |term: usize| {
        (0..outputs).map(|output| (sums[(term, output)] / scales[output].max(1e-17)).powi(2)).sum::<f64>()
    };
    Ok((0..terms).map(|term| gain(term) / (sums[(term, outputs)] + f64::MIN_POSITIVE)).collect())
}
