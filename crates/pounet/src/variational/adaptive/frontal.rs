//! A sparse Cholesky factorisation by nested dissection of the grid, with a dense front for each block of boxes.
//!
//! The grid gives the ordering and the elements give dense blocks, so there is nothing for a symbolic phase to find.

use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Accum, Col, Mat, Par};

use super::matrix::element_matrix;
use super::space::{Each, Space};
use super::terms::Terms;
use crate::train::{GoOn, add_lower_gram};
use crate::variational::halt::Halt;

/// Functions in a block below which a second thread costs more than it saves.
const WORTH_A_THREAD: usize = 400;

/// The columns of the factor for the functions that one block eliminates, which come first among its rows.
struct Front {
    functions: Vec<usize>,
    columns: Mat<f64>,
}

/// What a block leaves for those around it.
#[derive(Default)]
struct Remainder {
    /// In order, each with the number of its elements that are in the block.
    functions: Vec<(usize, u8)>,
    /// Their matrix is the lower triangle at the far corner of this.
    matrix: Option<Mat<f64>>,
    fronts: Vec<Front>,
}

pub(super) struct Factorisation(Vec<Front>);

struct Dissection<'a> {
    space: &'a Space,
    terms: &'a [Terms],
    /// A function to leave out beside those that are held.
    pinned: Option<usize>,
    go_on: GoOn<'a>,
}

impl Factorisation {
    pub fn new(space: &Space, terms: &[Terms], pinned: Option<usize>, go_on: GoOn<'_>) -> Result<Self, Halt> {
        let whole = space.mesh.axes.iter().map(|axis| 0..axis.len()).collect();
        Ok(Self(Dissection { space, terms, pinned, go_on }.block(whole)?.fronts))
    }

    /// The solution, which is zero in the functions that were left out.
    pub fn solve(&self, mut right: Vec<f64>) -> Vec<f64> {
        let mut solution = vec![0.0; right.len()];
        for Front { functions, columns } in &self.0 {
            let mut local: Col<f64> = functions.iter().map(|&function| right[function]).collect();
            let ((lower, below), (mut own, rest)) =
                (columns.split_at_row(columns.ncols()), local.split_at_row_mut(columns.ncols()));
            solve_lower_triangular_in_place(lower, own.as_mut().as_mat_mut(), Par::Seq);
            matmul(rest, Accum::Add, below, own, -1.0, Par::Seq);
            functions.iter().zip(local.iter()).for_each(|(&function, &value)| right[function] = value);
        }
        for Front { functions, columns } in self.0.iter().rev() {
            let known = |(row, &function): (usize, &usize)| {
                if row < columns.ncols() { right[function] } else { solution[function] }
            };
            let mut local: Col<f64> = functions.iter().enumerate().map(known).collect();
            let ((lower, below), (mut own, rest)) =
                (columns.split_at_row(columns.ncols()), local.split_at_row_mut(columns.ncols()));
            matmul(own.as_mut(), Accum::Add, below.transpose(), rest, -1.0, Par::Seq);
            solve_upper_triangular_in_place(lower.transpose(), own.as_mut().as_mat_mut(), Par::Seq);
            functions.iter().zip(own.iter()).for_each(|(&function, &value)| solution[function] = value);
        }
        solution
    }
}

impl Dissection<'_> {
    fn block(&self, ranges: Each<Range<usize>>) -> Result<Remainder, Halt> {
        let length = |input: usize, range: Range<usize>| {
            self.space.mesh.axes[input][range].iter().map(|interval| interval.degree).sum::<usize>()
        };
        let divisible = (0..ranges.len()).filter(|&input| ranges[input].len() > 1);
        let Some(input) = divisible.max_by_key(|&input| length(input, ranges[input].clone())) else {
            let element = self.space.element_at(&ranges.iter().map(|range| range.start).collect::<Each<_>>());
            return element.map_or(Ok(Remainder::default()), |index| self.element(index));
        };
        let (Range { start, end }, mut halves) = (ranges[input].clone(), [ranges.clone(), ranges.clone()]);
        let (half, mut before) = (length(input, start..end) / 2, 0);
        let past_half = |&middle: &usize| {
            before += length(input, middle - 1..middle);
            before >= half
        };
        let middle = (start + 1..end).find(past_half).unwrap_or(end - 1);
        (halves[0][input].end, halves[1][input].start) = (middle, middle);
        let ([first, second], size) =
            (halves, (0..ranges.len()).map(|input| length(input, ranges[input].clone())).product::<usize>());
        let (first, second) = if size > WORTH_A_THREAD {
            rayon::join(|| self.block(first), || self.block(second))
        } else {
            (self.block(first), self.block(second))
        };
        self.merge(first?, second?)
    }

    fn element(&self, index: usize) -> Result<Remainder, Halt> {
        let element = &self.space.elements[index];
        let is_free = |function: usize| self.space.holders[function].is_none() && Some(function) != self.pinned;
        let mut order: Vec<usize> =
            (0..element.functions.len()).filter(|&local| is_free(element.functions[local])).collect();
        order
            .sort_unstable_by_key(|&local| (self.space.shares[element.functions[local]] > 1, element.functions[local]));
        let mut places = vec![order.len(); element.functions.len()];
        order.iter().enumerate().for_each(|(place, &local)| places[local] = place);
        let matrix = element_matrix(element, &self.terms[index].products, &places, order.len());
        self.eliminate(order.iter().map(|&local| (element.functions[local], 1)).collect(), matrix, Vec::new())
    }

    fn merge(&self, mut first: Remainder, mut second: Remainder) -> Result<Remainder, Halt> {
        let mut functions = [&first.functions[..], &second.functions].concat();
        functions.sort();
        functions.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
        functions.sort_by_key(|&(function, seen)| seen < self.space.shares[function]);
        let (done, mut matrix) = (self.complete(&functions), Mat::zeros(functions.len(), functions.len()));
        for (own, source) in
            [&mut first, &mut second].into_iter().filter_map(|half| Some((&half.functions, half.matrix.take()?)))
        {
            let find = |among: &[(usize, u8)], function: usize| {
                among.binary_search_by_key(&function, |&(function, _)| function).ok()
            };
            let place = |&(function, _): &(usize, u8)| {
                find(&functions[..done], function).or_else(|| Some(done + find(&functions[done..], function)?))
            };
            let (places, skipped): (Vec<usize>, _) =
                (own.iter().filter_map(place).collect(), source.nrows() - own.len());
            for (column, &to) in places.iter().enumerate() {
                for (&row, value) in
                    places[column..].iter().zip(&source.col_as_slice(skipped + column)[skipped + column..])
                {
                    matrix[(row.max(to), row.min(to))] += value;
                }
            }
        }
        first.fronts.append(&mut second.fronts);
        self.eliminate(functions, matrix, first.fronts)
    }

    /// How many of the first functions have all their elements in the block.
    fn complete(&self, functions: &[(usize, u8)]) -> usize {
        functions.partition_point(|&(function, seen)| seen == self.space.shares[function])
    }

    fn eliminate(
        &self,
        mut functions: Vec<(usize, u8)>,
        mut matrix: Mat<f64>,
        mut fronts: Vec<Front>,
    ) -> Result<Remainder, Halt> {
        (self.go_on)()?;
        let (count, all) = (self.complete(&functions), functions.iter().map(|&(function, _)| function).collect());
        if count > 0 {
            let (mut own, _, mut below, rest) = matrix.split_at_mut(count, count);
            let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(count, Par::Seq, Default::default()));
            cholesky_in_place(
                own.as_mut(),
                Default::default(),
                Par::Seq,
                MemStack::new(&mut scratch),
                Default::default(),
            )
            .map_err(|_| Halt::Indefinite)?;
            solve_lower_triangular_in_place(own.as_ref(), below.as_mut().transpose_mut(), Par::Seq);
            add_lower_gram(rest, below.as_ref().transpose(), -1.0);
            if count == functions.len() {
                fronts.push(Front { functions: all, columns: matrix });
                return Ok(Remainder { fronts, ..Remainder::default() });
            }
            fronts.push(Front { functions: all, columns: matrix.subcols(0, count).to_owned() });
        }
        Ok(Remainder { functions: functions.split_off(count), matrix: Some(matrix), fronts })
    }
}
