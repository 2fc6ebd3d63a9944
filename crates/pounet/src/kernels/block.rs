//! A fixed number of rows, stored by column: the unit of all batched work.

use std::ops::{Deref, DerefMut};

use faer::{MatMut, MatRef};

use super::vectorised;

/// Rows in a block. A multiple of every vector width, and no power of two, so that columns do
/// not compete for the same cache sets.
pub(crate) const BLOCK: usize = 192;

/// One quantity at the rows of a block.
pub(crate) type Column = [f64; BLOCK];

/// The sum of the products of two columns.
pub(crate) fn dot(a: &Column, b: &Column) -> f64 {
    vectorised!(_ => {
        let mut sums = [0.0; 16];
        for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
            for lane in 0..16 {
                sums[lane] += a[lane] * b[lane];
            }
        }
        sums.iter().sum()
    })
}

/// Two columns multiplied row by row.
#[inline]
pub(crate) fn product(a: &Column, b: &Column) -> Column {
    std::array::from_fn(|row| a[row] * b[row])
}

/// Numbers that start on a cache line, so that no vector straddles two.
pub(crate) type Aligned = aligned_vec::AVec<f64, aligned_vec::ConstAlign<64>>;

/// Columns of [`BLOCK`] rows.
pub(crate) struct Block(Aligned);

impl Block {
    pub fn zeros(columns: usize) -> Self {
        Self(aligned_vec::avec![[64] | 0.0; columns * BLOCK])
    }

    pub fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(self.as_flattened(), BLOCK, self.len())
    }

    pub fn matrix_mut(&mut self) -> MatMut<'_, f64> {
        let columns = self.len();
        MatMut::from_column_major_slice_mut(self.as_flattened_mut(), BLOCK, columns)
    }
}

impl Deref for Block {
    type Target = [Column];

    #[inline]
    fn deref(&self) -> &[Column] {
        self.0.as_chunks().0
    }
}

impl DerefMut for Block {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Column] {
        self.0.as_chunks_mut().0
    }
}
