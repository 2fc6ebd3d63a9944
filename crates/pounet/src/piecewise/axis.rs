//! The breaks along one input, and which piece a point is in.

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
