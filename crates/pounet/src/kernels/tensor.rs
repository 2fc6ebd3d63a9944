//! Small tensors: their indices, and a matrix applied along each axis.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// The tensor's last axis is its fastest.
pub(crate) fn transform(matrices: &[MatRef<'_, f64>], tensor: &[f64]) -> Vec<f64> {
    // Each product consumes the first axis and appends its result as the last.
    matrices.iter().fold(tensor.to_vec(), |tensor, matrix| {
        let rest = tensor.len() / matrix.ncols();
        let mut product = vec![0.0; rest * matrix.nrows()];
        let out = MatMut::from_column_major_slice_mut(&mut product, matrix.nrows(), rest);
        matmul(out, Accum::Replace, matrix, MatRef::from_row_major_slice(&tensor, matrix.ncols(), rest), 1.0, Par::Seq);
        product
    })
}

/// Every index into a grid with these sides, the last fastest.
pub(crate) fn places(sides: Vec<usize>) -> impl Iterator<Item = Vec<usize>> {
    (0..sides.iter().product()).map(move |mut index: usize| {
        let mut place = vec![0; sides.len()];
        for (digit, side) in place.iter_mut().zip(&sides).rev() {
            (*digit, index) = (index % side, index / side);
        }
        place
    })
}

/// A tensor with other sides: cut short, or filled out with zeros.
pub(crate) fn resized(tensor: &[f64], from: &[usize], to: &[usize]) -> Vec<f64> {
    let mut resized = vec![0.0; to.iter().product()];
    copy_corner(tensor, from, &mut resized, to);
    resized
}

fn copy_corner(source: &[f64], from: &[usize], target: &mut [f64], to: &[usize]) {
    if from.len() == 1 {
        return target.iter_mut().zip(source).for_each(|(slot, value)| *slot = *value);
    }
    for (source, target) in source.chunks(from[1..].iter().product()).zip(target.chunks_mut(to[1..].iter().product())) {
        copy_corner(source, &from[1..], target, &to[1..]);
    }
}
