//! What lies between two neighbouring rows that different cells rule, in one input. In several, a
//! boundary passes many rows, and those that are held out show its errors.
//!
//! No row can place a boundary within that gap. If the two polynomials cross there, it is a kink, and they
//! say what the function is on each side of it. If they do not, it is a jump that could be anywhere.

use std::collections::BTreeSet;

use crate::fit::assess::{Errors, errors_on};
use crate::kernels::{BLOCK, Block};
use crate::net::{Blockwise, Experts};
use crate::partition::Partition;
use crate::polynomial::Polynomial;
use crate::train::{Row, Rows};

/// A cell speaks for a row if it misses by less than this share of the two cells' difference over a gap.
const TRUSTED: f64 = 0.1;
/// Rows on each side of a change of ruler among which a crossing is looked for.
const REACH: usize = 12;
/// A cell that rules less than this share of an average cell's rows only patches a boundary between others.
const MINOR: f64 = 0.15;
/// Points on each side of a kink at one level, and how much closer they stand at the next.
const POINTS: usize = 8;
const CLOSER: f64 = 8.0;

#[derive(Default)]
pub(super) struct Seams {
    /// Points beside the kinks: inputs, outputs and the weight of the stretch that each stands for.
    points: Vec<(Vec<f64>, Vec<f64>, f64)>,
    /// For each jump, its size in each output.
    jumps: Vec<Vec<f64>>,
}

impl Seams {
    pub fn find(partition: &impl Partition, experts: &Experts, rows: &Rows, levels: usize) -> Self {
        let mut seams = Self::default();
        if !partition.sharpens() || rows.inputs() > 1 {
            return seams;
        }
        let mut counts = vec![0.0; partition.cells()];
        rulers(partition, rows, |_| true).into_iter().for_each(|cell| counts[cell] += 1.0);
        let major = |cell: usize| counts[cell] * counts.len() as f64 >= MINOR * rows.len() as f64;
        let (cells, mut taken) = (experts.polynomials(), BTreeSet::new());
        for (row, pair) in rulers(partition, rows, major).windows(2).enumerate().filter(|(_, pair)| pair[0] != pair[1])
        {
            let gap = |row: usize| Gap { rows, row, cells: [&cells[pair[0]], &cells[pair[1]]] };
            let mut near = row.saturating_sub(REACH)..(row + REACH + 1).min(rows.len() - 1);
            match near.find_map(|row| Some((gap(row), gap(row).crossing()?))) {
                Some((gap, crossing)) if taken.insert(gap.row) => seams.add_kink(&gap, crossing, levels),
                None if gap(row).trusted().is_some() => seams.jumps.push(gap(row).difference(0.5)),
                _ => {}
            }
        }
        seams
    }

    fn add_kink(&mut self, gap: &Gap<'_>, crossing: f64, levels: usize) {
        for (level, point) in (0..levels).flat_map(|level| (0..POINTS).map(move |point| (level, point))) {
            // The innermost stretch of a level is covered by the next.
            let (width, covered) = (CLOSER.powi(-(level as i32)) / POINTS as f64, point == 0 && level + 1 < levels);
            for (cell, sign) in gap.cells.iter().zip([-1.0, 1.0]).filter(|_| !covered) {
                let u = gap.at(crossing + sign * (point as f64 + 0.5) * width);
                self.points.push((u.clone(), cell.at(&u), width * gap.rows.weight(gap.row)));
            }
        }
    }

    pub fn has_kinks(&self) -> bool {
        !self.points.is_empty()
    }

    /// The rows, and then the points beside the kinks.
    pub fn after(&self, rows: &Rows) -> Rows {
        let count = rows.len();
        Rows::build(rows.inputs(), rows.outputs(), count + self.points.len(), |index, Row { u, y, weight }| {
            if let Some(point) = index.checked_sub(count).map(|point| &self.points[point]) {
                u.copy_from_slice(&point.0);
                y.copy_from_slice(&point.1);
                *weight = point.2;
            } else {
                u.iter_mut().enumerate().for_each(|(input, u)| *u = rows.u(index, input));
                y.iter_mut().enumerate().for_each(|(output, y)| *y = rows.y(index, output));
                *weight = rows.weight(index);
            }
        })
    }

    /// For each output, the errors at the rows and in the gaps. A jump is put half a gap wrong, half of the time.
    pub fn errors(&self, rows: &Rows, net: &impl Blockwise) -> Vec<Errors> {
        let of_output = |(output, errors): (usize, Errors)| {
            errors.pooled(Errors::new(
                &self.jumps.iter().map(|jump| jump[output]).collect::<Vec<_>>(),
                std::iter::repeat(0.25),
            ))
        };
        errors_on(&self.after(rows), net).into_iter().enumerate().map(of_output).collect()
    }
}

/// For each row, the heaviest of the cells that count.
fn rulers(partition: &impl Partition, rows: &Rows, counts: impl Fn(usize) -> bool) -> Vec<usize> {
    let (mut weights, mut rulers) = (Block::zeros(partition.cells()), Vec::new());
    for block in 0..rows.blocks() {
        partition.weights(rows.block(block).u, &mut weights);
        let ruler = |row: usize| {
            (0..weights.len()).filter(|&cell| counts(cell)).max_by(|&a, &b| weights[a][row].total_cmp(&weights[b][row]))
        };
        rulers.extend((0..BLOCK.min(rows.len() - block * BLOCK)).filter_map(ruler));
    }
    rulers
}

/// The line from a row, at 0, to the next, at 1, with a polynomial for each.
struct Gap<'a> {
    rows: &'a Rows,
    row: usize,
    cells: [&'a Polynomial; 2],
}

impl Gap<'_> {
    fn at(&self, t: f64) -> Vec<f64> {
        (0..self.rows.inputs())
            .map(|input| (1.0 - t) * self.rows.u(self.row, input) + t * self.rows.u(self.row + 1, input))
            .collect()
    }

    fn difference(&self, t: f64) -> Vec<f64> {
        let [near, far] = self.cells.map(|cell| cell.at(&self.at(t)));
        far.iter().zip(near).map(|(far, near)| far - near).collect()
    }

    /// If each polynomial speaks for its row: the output in which they differ most, and by how much at each row.
    fn trusted(&self) -> Option<(usize, f64, f64)> {
        let ends = self.difference(0.0).into_iter().zip(self.difference(1.0));
        let size = |&(_, (start, end)): &(usize, (f64, f64))| start.abs().max(end.abs());
        let widest = ends.enumerate().max_by(|a, b| size(a).total_cmp(&size(b)))?;
        let fits = |end: usize| {
            let values = self.cells[end].at(&self.at(end as f64));
            values
                .iter()
                .enumerate()
                .all(|(output, value)| (value - self.rows.y(self.row + end, output)).abs() < TRUSTED * size(&widest))
        };
        (fits(0) && fits(1)).then_some((widest.0, widest.1.0, widest.1.1))
    }

    fn crossing(&self) -> Option<f64> {
        let (output, start, end) = self.trusted()?;
        let secant = |t: f64| t - self.difference(t)[output] / (end - start);
        Some(secant(secant(secant(0.0)))).filter(|t| (-TRUSTED..1.0 + TRUSTED).contains(t))
    }
}
