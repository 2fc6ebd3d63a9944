//! Lets a net that is made of others treat one point and many rows alike.

use super::body::Body;
use super::evaluator::{Blockwise, Exchange, Quantity};
use crate::kernels::{BLOCK, Block, Column};

/// On the stack for a point.
pub(super) type Numbers = smallvec::SmallVec<[f64; 64]>;

/// How many rows there are: one, or some whole blocks. Each quantity's rows stand together.
#[derive(Clone, Copy)]
pub(crate) struct Strided(pub usize);

impl Strided {
    pub fn evaluate(self, body: &Body, quantity: Quantity, u: &[f64], out: &mut [f64]) {
        let rows = self.0;
        match body {
            Body::Mean(mean) => mean.evaluate(quantity, self, u, out),
            Body::Warped(warped) => warped.evaluate(quantity, self, u, out),
            Body::Stack(stack) => stack.evaluate(quantity, self, u, out),
            Body::Kernels(sum) => sum.evaluate(quantity, self, u, out),
            Body::Tamed(tamed) => tamed.evaluate(quantity, self, u, out),
            Body::Patched(patched) if rows == 1 => patched.rows(quantity, u, out),
            Body::Patched(patched) => {
                let (mut points, mut results) = (vec![0.0; u.len()], vec![0.0; out.len()]);
                transpose(u, rows, &mut points);
                patched.rows(quantity, &points, &mut results);
                transpose(&results, results.len() / rows, out);
            }
            _ if rows == 1 => body.point(quantity, u.iter().copied(), out),
            Body::Gated(evaluator) if rows == BLOCK => {
                evaluator.block(quantity, u.as_chunks().0, out.as_chunks_mut().0)
            }
            _ => self.block_by_block(body, quantity, u.as_chunks().0, out.as_chunks_mut().0),
        }
    }

    fn block_by_block(self, body: &Body, quantity: Quantity, u: &[Column], out: &mut [Column]) {
        let (blocks, mut next) = (self.0 / BLOCK, 0);
        let (mut inputs, mut results) = (Block::zeros(u.len() / blocks), Block::zeros(out.len() / blocks));
        body.blocks(quantity, &mut inputs, &mut results, &mut |inputs, results| {
            if next > 0 {
                out[next - 1..].iter_mut().step_by(blocks).zip(results).for_each(|(out, results)| *out = *results);
            }
            inputs.iter_mut().zip(u[next..].iter().step_by(blocks)).for_each(|(inputs, u)| *inputs = *u);
            next += 1;
            next <= blocks
        });
    }

    /// Evaluates points that stand row after row, all at once, so that patches can sort them.
    pub fn evaluate_rows(body: &Body, quantity: Quantity, inputs: usize, points: &[f64], out: &mut [f64]) {
        if let Body::Patched(patched) = body {
            return patched.rows(quantity, points, out);
        }
        let (count, rows) = (points.len() / inputs, (points.len() / inputs).next_multiple_of(BLOCK));
        let padded: Vec<f64> = points.iter().copied().cycle().take(rows * inputs).collect();
        let (mut u, mut results) = (vec![0.0; padded.len()], vec![0.0; rows * out.len() / count]);
        transpose(&padded, inputs, &mut u);
        Self(rows).evaluate(body, quantity, &u, &mut results);
        transpose(&results, rows, out);
    }
}

/// From lines of this length to lines across them, for as many as `to` has room for.
fn transpose(from: &[f64], length: usize, to: &mut [f64]) {
    for (index, line) in from.chunks_exact(length).enumerate() {
        to[index..].iter_mut().step_by(from.len() / length).zip(line).for_each(|(to, from)| *to = *from);
    }
}

pub(super) fn each_block(
    body: &Body,
    quantity: Quantity,
    u: &mut [Column],
    out: &mut [Column],
    exchange: Exchange<'_>,
) {
    while exchange(u, out) {
        Strided(BLOCK).evaluate(body, quantity, u.as_flattened(), out.as_flattened_mut());
    }
}
