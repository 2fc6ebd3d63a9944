//! Lets a net that is made of others treat one point and a block of rows alike.

use super::body::Body;
use super::evaluator::{Exchange, Quantity};
use crate::kernels::{BLOCK, Column};

/// On the stack for a point.
pub(super) type Numbers = smallvec::SmallVec<[f64; 64]>;

/// How many rows there are: one or a block. Each quantity's rows stand together.
#[derive(Clone, Copy)]
pub(crate) struct Strided(pub usize);

impl Strided {
    pub fn evaluate(self, body: &Body, quantity: Quantity, u: &[f64], out: &mut [f64]) {
        if self.0 == 1 {
            body.any_point(quantity, u, out)
        } else {
            body.block(quantity, u.as_chunks().0, out.as_chunks_mut().0)
        }
    }
}

pub(super) fn each_block(
    u: &mut [Column],
    out: &mut [Column],
    exchange: Exchange<'_>,
    evaluate: impl Fn(Strided, &[f64], &mut [f64]),
) {
    while exchange(u, out) {
        evaluate(Strided(BLOCK), u.as_flattened(), out.as_flattened_mut());
    }
}
