//! Replaces a chain by plain bridges in the gaps between rows where it swings further than they give reason to.

use crate::piecewise::{Chain, Continuity, Piece};
use crate::polynomial::series;
use crate::train::Rows;

/// Points at which a gap is looked at.
const LOOKS: usize = 12;
/// A chain may leave the range of a gap's ends by so many times what their slopes lead to, and by so many times its error.
const LEEWAY: (f64, f64) = (1.5, 3.0);

/// A chain that is trusted is looked at only in gaps of so many times the mean width.
const WIDE: f64 = 3.0;

/// One end of a gap.
#[derive(Clone, Copy)]
struct End {
    value: f64,
    slope: f64,
    /// The same, unless the rows on its far side show less.
    borne_out: f64,
}

/// `rows` are in order, and `misfits` are each output's RMS residual on them. A chain that `is_trusted` only has to stay near the range of all of them. None if it stands.
pub(super) fn bridged(chain: &Chain, rows: &Rows, misfits: &[f64], is_trusted: bool) -> Option<Chain> {
    let (pieces, last, outputs) = (chain.pieces(), rows.len() - 1, rows.outputs());
    let piece_at = |u: f64| chain.breaks[1..chain.len()].partition_point(|&at| at <= u);
    let local = |piece: usize, u: f64| (u - chain.breaks[piece]) / chain.radius(piece) - 1.0;
    let end = |row: usize, away: isize, output: usize| {
        let (u, piece) = (rows.u(row, 0), piece_at(rows.u(row, 0)));
        let (own, t) = (&pieces[piece][output], local(piece, u));
        let slope = series::value(&series::derivative(own), t) / chain.radius(piece);
        let secant = |steps: isize| {
            let [near, far] =
                [steps - 1, steps].map(|steps| row.checked_add_signed(steps * away).filter(|&own| own <= last));
            Some(2.0 * (rows.y(far?, output) - rows.y(near?, output)) / (rows.u(far?, 0) - rows.u(near?, 0)))
        };
        // The second secant keeps a jump next door from counting as a slope.
        let held = slope.clamp(secant(1).unwrap_or(0.0).min(0.0), secant(1).unwrap_or(0.0).max(0.0));
        let most = secant(2).map_or(f64::MAX, |secant| 4.0 * secant.abs());
        End { value: series::value(own, t), slope, borne_out: held.clamp(-most, most) }
    };
    let (ranges, mut piece, mut bridges) =
        ((0..outputs).map(|output| rows.range(output)).collect::<Vec<_>>(), 0, Vec::new());
    let wide = WIDE * (rows.u(last, 0) - rows.u(0, 0)) / rows.len() as f64;
    for gap in 0..=last + 1 {
        let (left, right) = (gap.checked_sub(1), (gap <= last).then_some(gap));
        let from = left.map_or(chain.breaks[0], |row| rows.u(row, 0));
        let to = right.map_or(chain.breaks[chain.len()], |row| rows.u(row, 0));
        while piece + 1 < chain.len() && chain.breaks[piece + 1] <= from {
            piece += 1;
        }
        // A polynomial cannot swing within a small part of its piece.
        let is_narrow = (to - from) * (pieces[piece][0].len() as f64).powi(2) < 0.5 * chain.radius(piece);
        if to <= from || is_narrow && to <= chain.breaks[piece + 1] || is_trusted && to - from < wide {
            continue;
        }
        let ends = |output: usize| [left.map(|row| end(row, -1, output)), right.map(|row| end(row, 1, output))];
        let swings = |output: usize| {
            let reached = |(end, sign): (Option<End>, f64)| {
                end.map(|end| [end.value, end.value + sign * LEEWAY.0 * end.borne_out * (to - from)])
            };
            let reached = ends(output).into_iter().zip([1.0, -1.0]).filter_map(reached).flatten();
            let (low, high) = reached.fold((f64::MAX, f64::MIN), |(low, high), y| (y.min(low), y.max(high)));
            let leeway = LEEWAY.1 * misfits[output] + 1e-3;
            let (least, most) = ranges[output];
            let (floor, ceiling) = (least - 0.5 * (most - least), most + 0.5 * (most - least));
            let allowed =
                if is_trusted { floor..=ceiling } else { (low - leeway).max(floor)..=(high + leeway).min(ceiling) };
            let mut looks = (0..=LOOKS).map(|look| from + (to - from) * look as f64 / LOOKS as f64);
            looks.any(|u| !allowed.contains(&series::value(&pieces[piece_at(u)][output], local(piece_at(u), u))))
        };
        // In a margin, a chain that is trusted may well be right to leave that range.
        if !(is_trusted && left.zip(right).is_none()) && (0..outputs).any(swings) {
            bridges.push((from, to, (0..outputs).map(ends).collect::<Vec<_>>()));
        }
    }
    (!bridges.is_empty()).then(|| with_bridges(chain, &bridges))
}

type Bridge = (f64, f64, Vec<[Option<End>; 2]>);

fn with_bridges(chain: &Chain, bridges: &[Bridge]) -> Chain {
    let over = |u: f64| bridges[..bridges.partition_point(|own| own.0 <= u)].last().filter(|own| u < own.1);
    let mut joints = Chain::all_joints([chain]);
    joints.retain(|&(at, _)| over(at).is_none());
    joints.extend(bridges.iter().flat_map(|&(from, to, _)| [from, to]).map(|at| (at, Continuity::Kink)));
    joints.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
    joints.dedup_by(|next, kept| next.0 == kept.0);
    let breaks = chain.with_ends(&mut joints);
    let mut pieces: Vec<Piece> = chain.recut(&breaks, chain.degree() + 1);
    for (index, piece) in pieces.iter_mut().enumerate() {
        if let Some((from, to, ends)) = over(breaks[index]) {
            *piece = ends.iter().map(|&ends| bridge(ends, 0.5 * (to - from))).collect();
        }
        let conditions =
            |joint: Option<usize>| joint.and_then(|joint| joints.get(joint)).map_or(0, |own| own.1.conditions());
        let used = piece.iter().filter_map(|own| own.iter().rposition(|&term| term != 0.0)).max().unwrap_or(0) + 1;
        piece
            .iter_mut()
            .for_each(|own| own.resize(used.max(conditions(index.checked_sub(1)) + conditions(Some(index))), 0.0));
    }
    Chain::new(breaks, joints.into_iter().map(|(_, joint)| joint).collect(), &pieces)
}

/// A monotone cubic between two ends, with their slopes as far as that allows, or the level of a lone one.
fn bridge(ends: [Option<End>; 2], radius: f64) -> Vec<f64> {
    let [Some(left), Some(right)] = ends else { return vec![ends[0].or(ends[1]).map_or(0.0, |end| end.value)] };
    let steepest = 1.5 * (right.value - left.value);
    let slopes = [left, right].map(|end| (end.slope * radius).clamp(steepest.min(0.0), steepest.max(0.0)));
    series::hermite([left.value, right.value], slopes).into()
}
