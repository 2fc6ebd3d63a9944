//! Chains that are made from others by cutting their pieces, so that their calculus stays exact.

use super::{Chain, Continuity, Piece};
use crate::polynomial::series;

/// Cuts closer than this, as a share of a piece, are one.
const SAME: f64 = 1e-7;

impl Chain {
    /// The mean of two chains.
    pub fn mean(&self, other: &Self) -> Self {
        let (chains, (low, high)) = ([self, other], (self.breaks[0], self.breaks[self.len()]));
        let inner = chains.iter().flat_map(|chain| chain.breaks[1..].iter().copied().zip(chain.joints.iter().copied()));
        let mut joints: Vec<(f64, Continuity)> = inner.filter(|&(at, _)| low < at && at < high).collect();
        joints.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        joints.dedup_by(|next, kept| next.0 == kept.0);
        let breaks: Vec<f64> = [low].into_iter().chain(joints.iter().map(|&(at, _)| at)).chain([high]).collect();
        let (pieces, order) = (chains.map(Self::pieces), self.degree().max(other.degree()) + 1);
        let between = |ends: &[f64]| {
            let mut sum = vec![vec![0.0; order]; pieces[0][0].len()];
            for (chain, pieces) in chains.iter().zip(&pieces) {
                let index = chain.breaks[1..chain.len()].partition_point(|&at| at <= ends[0]);
                let [from, to] = [ends[0], ends[1]].map(|end| (end - chain.breaks[index]) / chain.radius(index) - 1.0);
                for (sum, series) in sum.iter_mut().zip(&pieces[index]) {
                    sum.iter_mut().zip(restricted(series, from, to)).for_each(|(sum, c)| *sum += 0.5 * c);
                }
            }
            sum
        };
        Self::new(
            breaks.clone(),
            joints.iter().map(|&(_, joint)| joint).collect(),
            &breaks.windows(2).map(between).collect::<Vec<_>>(),
        )
    }

    /// The chain with each output held within its range.
    pub fn clipped(&self, ranges: &[(f64, f64)]) -> Self {
        let (mut breaks, mut joints, mut pieces) = (vec![self.breaks[0]], Vec::new(), Vec::<Piece>::new());
        for (index, piece) in self.pieces().iter().enumerate() {
            let crossings =
                |(series, level): (&Vec<f64>, f64)| series::crossings(&[&[series[0] - level], &series[1..]].concat());
            let levels = piece.iter().zip(ranges).flat_map(|(series, &(low, high))| [(series, low), (series, high)]);
            let mut cuts: Vec<f64> = levels
                .filter(|(_, level)| level.is_finite())
                .flat_map(crossings)
                .filter(|t| t.abs() < 1.0 - SAME)
                .chain([-1.0, 1.0])
                .collect();
            cuts.sort_by(f64::total_cmp);
            cuts.dedup_by(|next, kept| *next - *kept < SAME);
            for ends in cuts.windows(2) {
                let part = |(series, &(low, high)): (&Vec<f64>, &(f64, f64))| match series::value(
                    series,
                    0.5 * (ends[0] + ends[1]),
                ) {
                    value if (low..=high).contains(&value) => restricted(series, ends[0], ends[1]),
                    value => [vec![value.clamp(low, high)], vec![0.0; series.len() - 1]].concat(),
                };
                pieces.push(piece.iter().zip(ranges).map(part).collect());
                let is_last = ends[1] == 1.0;
                breaks.push(if is_last {
                    self.breaks[index + 1]
                } else {
                    self.breaks[index] + (ends[1] + 1.0) * self.radius(index)
                });
                joints.extend(if is_last { self.joints.get(index).copied() } else { Some(Continuity::Kink) });
            }
        }
        Self::new(breaks, joints, &pieces)
    }
}

/// The series of the same polynomial on a part of [−1, 1].
fn restricted(series: &[f64], from: f64, to: f64) -> Vec<f64> {
    series::combination(
        series,
        &series::basis_images(series.len() - 1, |image| {
            series::times_linear(image, 0.5 * (to - from), 0.5 * (from + to))
        }),
    )
}
