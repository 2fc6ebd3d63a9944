//! The breaks along one input, and which piece a point is in.

use fearless_simd::{f64x8, prelude::*};

use crate::kernels::gathered::WIDTH;

/// Up to so many pieces, comparing a vector with every break beats looking up each point.
const FEW_PIECES: usize = 16;
/// Buckets for each piece: enough that few hold two breaks.
const BUCKETS_PER_PIECE: usize = 4;

/// A piece holds its left break. The first and last pieces go on beyond the ends.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    /// Increasing, with both ends.
    pub breaks: Vec<f64>,
    pieces: Vec<Piece>,
    /// For each of some equal buckets, the first piece that reaches into it.
    firsts: Vec<u32>,
    buckets_per_unit: f64,
}

#[derive(Clone, Copy, Debug)]
struct Piece {
    end: f64,
    center: f64,
    scale: f64,
}

impl Axis {
    pub fn new(breaks: Vec<f64>) -> Self {
        let piece =
            |ends: &[f64]| Piece { end: ends[1], center: 0.5 * (ends[0] + ends[1]), scale: 2.0 / (ends[1] - ends[0]) };
        let mut pieces: Vec<Piece> = breaks.windows(2).map(piece).collect();
        let (count, buckets) = (pieces.len(), (BUCKETS_PER_PIECE * pieces.len()).max(256));
        pieces[count - 1].end = f64::INFINITY;
        let mut axis = Self {
            buckets_per_unit: buckets as f64 / (breaks[count] - breaks[0]),
            breaks,
            pieces,
            firsts: vec![0; buckets],
        };
        axis.firsts = (0..buckets)
            .map(|bucket| axis.breaks[1..count].partition_point(|&at| axis.bucket(at) < bucket) as u32)
            .collect();
        axis
    }

    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    /// The middle of a piece, and half its width.
    pub fn frame(&self, piece: usize) -> (f64, f64) {
        (self.pieces[piece].center, 0.5 * (self.breaks[piece + 1] - self.breaks[piece]))
    }

    #[inline(always)]
    fn bucket(&self, u: f64) -> usize {
        (((u - self.breaks[0]) * self.buckets_per_unit) as u32 as usize).min(self.firsts.len() - 1)
    }

    /// As [`Self::locate`], for a vector of points.
    #[inline(always)]
    pub fn locate_all<S: Simd>(&self, simd: S, u: &[f64]) -> ([usize; WIDTH], [f64; WIDTH]) {
        if self.len() > FEW_PIECES {
            let (mut indices, mut t) = ([0; WIDTH], [0.0; WIDTH]);
            for lane in 0..WIDTH {
                (indices[lane], t[lane]) = self.locate(u[lane]);
            }
            return (indices, t);
        }
        let (u, first) = (f64x8::from_slice(simd, u), self.pieces[0]);
        let (mut center, mut scale) = (f64x8::splat(simd, first.center), f64x8::splat(simd, first.scale));
        // Indices ride in the bits of floats, which are only ever selected.
        let mut index = f64x8::splat(simd, 0.0);
        for (next, pair) in (1..).zip(self.pieces.windows(2)) {
            let beyond = u.simd_ge(f64x8::splat(simd, pair[0].end));
            center = beyond.select(f64x8::splat(simd, pair[1].center), center);
            scale = beyond.select(f64x8::splat(simd, pair[1].scale), scale);
            index = beyond.select(f64x8::splat(simd, f64::from_bits(next)), index);
        }
        (index.to_array().map(|index| index.to_bits() as usize), ((u - center) * scale).to_array())
    }

    /// The piece of a finite point, and its coordinate there.
    #[inline(always)]
    pub fn locate(&self, u: f64) -> (usize, f64) {
        let first = self.firsts[self.bucket(u)] as usize;
        let mut index = first + usize::from(u >= self.pieces[first].end);
        if u >= self.pieces[index].end {
            index += self.pieces[index..].partition_point(|piece| u >= piece.end);
        }
        (index, (u - self.pieces[index].center) * self.pieces[index].scale)
    }
}
