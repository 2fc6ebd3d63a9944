//! Keeps patches near the size of their data where their boxes hold no rows, as in a hole.

use super::grower::Grower;
use super::grown::{Grown, Leaf};
use super::overshoot::overshoots;
use crate::fit::assess::Errors;
use crate::fit::prepare::spread;
use crate::net::PatchNet;
use crate::partition::{Cut, Support};
use crate::polynomial::{Polynomial, Terms};

/// The side of a box is cut off if this share of it is empty.
const EMPTY: f64 = 0.15;
/// The ramp to an empty side reaches over this share of the rows' range.
const REACH: f64 = 0.04;
/// Fresh rows may lie beyond the outermost few, by so many times the room that those take.
const TAIL: (usize, f64) = (10, 3.0);
/// A box with fewer rows is not halved to find its empty parts, and none is halved more often.
const FEWEST_ROWS: usize = 60;
const HALVINGS: usize = 3;

impl Grower<'_> {
    /// Confines each net that overshoots to a few boxes around its rows, where its values stay as they were.
    pub fn tamed(&self, grown: &Grown, members: Vec<u32>, support: &Support) -> Grown {
        match grown {
            _ if !grown.leaves().any(|leaf| leaf.overshoots) => grown.clone(),
            Grown::Split(cut, halves) => self.in_halves(members, support, *cut, |side, members, support| {
                self.tamed(&halves[side], members, support)
            }),
            // No few boxes follow a sheet.
            Grown::Leaf(_) if self.first_look(&members, support).thin.contains(&true) => grown.clone(),
            Grown::Leaf(leaf) => self.confined(leaf, members, support, HALVINGS),
        }
    }

    fn confined(&self, leaf: &Leaf, members: Vec<u32>, support: &Support, halvings: usize) -> Grown {
        let (rows, whole) =
            (self.cutter.source.rows(&spread(&members, 256, self.plan.seed).0), || Grown::Leaf(leaf.clone()));
        if !support.may_deepen() || !overshoots(&leaf.net.clone().into_net(), &rows, support) {
            return whole();
        }
        // The errors are counted once, and the other parts have none.
        let part = |net: PatchNet| Leaf {
            net,
            errors: vec![Errors::default(); leaf.errors.len()],
            rows: 0,
            short: None,
            overshoots: false,
        };
        if let Some((cut, filler)) = self.empty_side(&members, support) {
            return self.in_halves(members, support, cut, |_, members, support| {
                if members.is_empty() {
                    Grown::Leaf(part(constant(&filler, support)))
                } else {
                    self.confined(leaf, members, support, halvings)
                }
            });
        }
        let (may_halve, copy) = (halvings > 0 && members.len() >= FEWEST_ROWS, part(leaf.net.clone()));
        let cut = may_halve.then(|| self.cutter.cut_in_turn(&members, support)).flatten();
        let halves = cut.map(|cut| {
            self.in_halves(members, support, cut, |side, members, support| {
                self.confined([leaf, &copy][side], members, support, halvings - 1)
            })
        });
        halves.filter(|halves| halves.leaves().count() > 2).unwrap_or_else(whole)
    }

    /// The cut that takes off the most of a box and none of its rows, and the outputs of the row nearest to it.
    fn empty_side(&self, members: &[u32], support: &Support) -> Option<(Cut, Vec<f64>)> {
        let sides = support.extent.iter().enumerate().flat_map(|(input, &(start, end))| {
            let mut values: Vec<f64> = members.iter().map(|&row| self.cutter.source.u(row, input)).collect();
            values.sort_unstable_by(f64::total_cmp);
            let (last, tail) = (values.len() - 1, TAIL.0.min(values.len() - 1));
            let (low, high) = (values[0], values[last]);
            let sides = [(low, values[tail], -1.0, low - start), (high, values[last - tail], 1.0, end - high)];
            sides.map(|(edge, inner, sign, room)| {
                let (reach, margin) = (REACH * (high - low), TAIL.1 * (edge - inner).abs());
                let cut = Cut { input, at: edge + sign * (margin + reach), reach };
                ((room - margin - 2.0 * reach) / (end - start), edge, cut)
            })
        });
        let may_cut = |&(share, _, cut): &(f64, f64, Cut)| share > EMPTY && cut.reach > 1e-12;
        let (_, edge, cut) = sides.filter(may_cut).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let nearest = self
            .cutter
            .source
            .rows(&[members.iter().copied().find(|&row| self.cutter.source.u(row, cut.input) == edge)?]);
        Some((cut, (0..nearest.outputs()).map(|output| nearest.y(0, output)).collect()))
    }
}

fn constant(values: &[f64], support: &Support) -> PatchNet {
    let coefficients = values.iter().map(|&value| vec![value]).collect();
    let polynomial = Polynomial { frame: support.frame(), terms: Terms::constant(support.extent.len()), coefficients };
    PatchNet { logits: Vec::new(), polynomials: vec![polynomial] }
}
