//! Chains that are made from others by cutting their pieces, so that their calculus stays exact.

use super::{Chain, Continuity, Piece};
use crate::polynomial::series;

/// Cuts closer than this, as a share of a piece, are one.
const SAME: f64 = 1e-7;
/// A value beyond its range by less than this is on its end, but for rounding.
const SLACK: f64 = 1e-11;

impl Chain {
    /// The inner breaks of any of some chains, in order, each with its least continuity.
    pub fn all_joints<'a>(chains: impl IntoIterator<Item = &'a Self>) -> Vec<(f64, Continuity)> {
        let of_chain = |chain: &'a Self| chain.breaks[1..].iter().copied().zip(chain.joints.iter().copied());
        let mut joints: Vec<(f64, Continuity)> = chains.into_iter().flat_map(of_chain).collect();
        joints.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        joints.dedup_by(|next, kept| next.0 == kept.0);
        joints
    }

    /// Its ends, with the joints that lie between them.
    pub fn with_ends(&self, joints: &mut Vec<(f64, Continuity)>) -> Vec<f64> {
        let (low, high) = (self.breaks[0], self.breaks[self.len()]);
        joints.retain(|&(at, _)| low < at && at < high);
        [low].into_iter().chain(joints.iter().map(|&(at, _)| at)).chain([high]).collect()
    }

    /// Its pieces between finer breaks, padded to so many coefficients.
    pub fn recut(&self, breaks: &[f64], order: usize) -> Vec<Piece> {
        let pieces = self.pieces();
        let between = |ends: &[f64]| {
            let index = self.breaks[1..self.len()].partition_point(|&at| at <= ends[0]);
            let [from, to] = [ends[0], ends[1]].map(|end| (end - self.breaks[index]) / self.radius(index) - 1.0);
            let is_whole = self.breaks[index..index + 2] == *ends;
            let of_output = |series: &Vec<f64>| {
                let mut series = if is_whole { series.clone() } else { restricted(series, from, to) };
                series.resize(order, 0.0);
                series
            };
            pieces[index].iter().map(of_output).collect()
        };
        breaks.windows(2).map(between).collect()
    }

    /// A chain of one output, held within a range.
    pub fn clamped(&self, (low, high): (f64, f64)) -> Self {
        let (mut breaks, mut joints, mut pieces) = (vec![self.breaks[0]], Vec::new(), Vec::<Piece>::new());
        for (index, series) in self.pieces().iter().map(|piece| &piece[0]).enumerate() {
            let is_near = |level: &f64| (series[0] - level).abs() <= series::size(&series[1..]);
            let crossings = |level: f64| series::crossings(&[&[series[0] - level], &series[1..]].concat());
            let mut cuts: Vec<f64> = [low, high].into_iter().filter(is_near).flat_map(crossings).collect();
            cuts.retain(|t| t.abs() < 1.0 - SAME);
            cuts.extend([-1.0, 1.0]);
            cuts.sort_by(f64::total_cmp);
            cuts.dedup_by(|next, kept| *next - *kept < SAME);
            // Each stretch between cuts, with the end of the range that holds it, if one does.
            let stretch = |ends: &[f64]| {
                let value = series::value(series, 0.5 * (ends[0] + ends[1]));
                (ends[0], ends[1], Some(value.clamp(low, high)).filter(|held| (held - value).abs() > SLACK))
            };
            for run in cuts.windows(2).map(stretch).collect::<Vec<_>>().chunk_by(|a, b| a.2 == b.2) {
                let ((from, _, held), (_, to, _)) = (run[0], run[run.len() - 1]);
                let flat = |value: f64| [vec![value], vec![0.0; series.len() - 1]].concat();
                pieces.push(vec![held.map_or_else(|| restricted(series, from, to), flat)]);
                let inner = (self.breaks[index] + (to + 1.0) * self.radius(index), Some(Continuity::Kink));
                let (at, joint) =
                    if to == 1.0 { (self.breaks[index + 1], self.joints.get(index).copied()) } else { inner };
                breaks.push(at);
                joints.extend(joint);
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
