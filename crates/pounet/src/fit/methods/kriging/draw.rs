//! Draws a curve as polynomial pieces: the mean of a process with noise, or a blend of guesses through exact rows.

use super::hermite::{Guess, joined};
use super::scale::Scale;
use super::stencils::{Stencils, shares};
use super::{Process, Tuned};
use crate::fit::assess::{Errors, pooled};
use crate::fit::prepare::Prepared;
use crate::net::{Body, Quantity};
use crate::piecewise::{Continuity, Piece};
use crate::polynomial::series;
use crate::train::{GoOn, Rows, Watched};

/// The best of many guesses flatters itself by about this factor.
const CAUTION: f64 = 1.5;
/// A curve through exact rows may leave their range by this share of it.
const LEEWAY: f64 = 0.6;
/// Terms of a piece, before it is trimmed.
const ORDER: usize = 12;
/// On a log scale, a piece spans no more than these, in the log of the input and in that of the output.
const LONGEST: (f64, f64) = (0.7, 2.5);
/// The error of the pieces that copy a smooth curve, over its noise.
const FIDELITY: f64 = 0.01;

/// Pieces in order, and the errors of each output.
#[derive(Default)]
pub(super) struct Drawn {
    /// Where each piece ends, and how it meets the next.
    pub ends: Vec<(f64, Continuity)>,
    pub pieces: Vec<Piece>,
    pub errors: Vec<Errors>,
}

/// Some rows with no jump among them, and the range that they speak for.
pub(super) struct Stretch {
    pub rows: Rows,
    pub range: (f64, f64),
}

pub(super) struct Curve<'c, 'a> {
    pub prepared: &'c Prepared<'a>,
    pub stretches: Vec<Stretch>,
    pub go_on: GoOn<'c>,
}

pub(super) fn column(rows: &Rows, output: usize) -> (Vec<f64>, Vec<f64>) {
    (0..rows.len()).map(|row| (rows.u(row, 0), rows.y(row, output))).unzip()
}

/// The series through a function of the input, at the nodes between two ends.
fn series_of((from, to): (f64, f64), function: impl Fn(f64) -> f64) -> Vec<f64> {
    let values: Vec<f64> =
        series::nodes(ORDER).iter().map(|t| function(from + 0.5 * (t + 1.0) * (to - from))).collect();
    series::combination(&values, &series::cardinals(ORDER))
}

fn values_at(mean: &Body, place: f64, outputs: usize) -> Vec<f64> {
    let mut values = vec![0.0; outputs];
    mean.point(Quantity::Value, [place].into_iter(), &mut values);
    values
}

impl Curve<'_, '_> {
    pub fn draw(&self, draw: impl Fn(&Stretch) -> Watched<Drawn>) -> Watched<Drawn> {
        let mut all = Drawn::default();
        for stretch in &self.stretches {
            let Drawn { mut ends, pieces, errors } = draw(stretch)?;
            ends.last_mut().into_iter().for_each(|end| *end = (stretch.range.1, Continuity::Jump));
            all.errors = if all.errors.is_empty() { errors } else { pooled(all.errors, errors) };
            all.ends.extend(ends);
            all.pieces.extend(pieces);
        }
        Ok(all)
    }

    /// The mean of a process with noise. Its errors are those of rows that are left out singly.
    pub fn smoothed(&self, Stretch { rows, range }: &Stretch, scale: &Scale, tuned: &Tuned) -> Watched<Drawn> {
        let (scaled, outputs) = (scale.rows(rows), rows.outputs());
        let process = Process::new(&scaled, &tuned.prior, self.go_on)?;
        let (mean, unseen) = (Body::Kernels(Box::new(process.mean())), process.left_out(self.go_on)?);
        let errors = |(output, misses): (usize, &Vec<f64>)| {
            let miss = |row: usize| {
                // Leaving out an end row extrapolates, which the model does not have to.
                let inner = if row == 0 || row + 1 == rows.len() {
                    (2.0 * process.nugget / unseen.variances[row]).min(1.0)
                } else {
                    1.0
                };
                rows.y(row, output) - scale.unscaled(scaled.y(row, output) - inner.sqrt() * misses[row]).0
            };
            Errors::new(&(0..rows.len()).map(miss).collect::<Vec<_>>(), rows.weights())
                .scaled(1.0 + 2.0 / rows.len() as f64)
        };
        let mut drawn = Drawn { errors: unseen.misses.iter().enumerate().map(errors).collect(), ..Drawn::default() };
        let (x, mut open) = (column(rows, 0).0, vec![*range]);
        while let Some((from, to)) = open.pop() {
            let at = |u: f64| values_at(&mean, scale.place(u), outputs);
            let nodes: Vec<Vec<f64>> =
                series::nodes(ORDER).iter().map(|t| at(from + 0.5 * (t + 1.0) * (to - from))).collect();
            let of_output = |output: usize| {
                let values: Vec<f64> = nodes.iter().map(|values| scale.unscaled(values[output]).0).collect();
                series::combination(&values, &series::cardinals(ORDER))
            };
            let mut piece: Piece = (0..outputs).map(of_output).collect();
            let allowed = |output: usize, u: f64| {
                FIDELITY * (tuned.noise(output) * scale.unscaled(at(u)[output]).1).max(0.1 * drawn.errors[output].rms())
            };
            let allowed: Vec<f64> = (0..outputs).map(|output| allowed(output, from).min(allowed(output, to))).collect();
            let suffices =
                |order: usize| piece.iter().zip(&allowed).all(|(own, &allowed)| series::size(&own[order..]) < allowed);
            let inner = x.partition_point(|&u| u <= from)..x.partition_point(|&u| u < to);
            // A feature may fall between the nodes, but not between the rows too.
            let misses_row = |row: usize| {
                let (t, values) = (2.0 * (x[row] - from) / (to - from) - 1.0, at(x[row]));
                let miss = |output: usize| (series::value(&piece[output], t) - scale.unscaled(values[output]).0).abs();
                (0..outputs).any(|output| miss(output) > 2.0 * allowed[output])
            };
            if !inner.is_empty() && (!suffices(ORDER - 3) || inner.clone().any(misses_row)) {
                let middle = x[(inner.start + inner.end) / 2];
                open.extend([(middle, to), (from, middle)]);
                continue;
            }
            let order = (4..ORDER).find(|&order| suffices(order)).unwrap_or(ORDER);
            piece.iter_mut().for_each(|own| own.truncate(order));
            drawn.ends.push((to, Continuity::Smooth));
            drawn.pieces.push(piece);
        }
        Ok(drawn)
    }

    /// Through exact rows. In each gap, the process and the polynomials through the rows nearby are weighted by their errors.
    pub fn through(&self, Stretch { rows, range }: &Stretch, scale: &Scale, tuned: &Tuned) -> Watched<Drawn> {
        let (scaled, outputs, last) = (scale.rows(rows), rows.outputs(), rows.len() - 1);
        let process = Process::new(&scaled, &tuned.prior, self.go_on)?;
        let (mean, unseen) = (Body::Kernels(Box::new(process.mean())), process.left_out(self.go_on)?);
        // Each gap has its ends, and the rows there. A margin has one.
        let inner = (0..last).map(|row| ((rows.u(row, 0), rows.u(row + 1, 0)), row..=row + 1));
        let gaps = [((range.0, rows.u(0, 0)), 0..=0)]
            .into_iter()
            .chain(inner)
            .chain([((rows.u(last, 0), range.1), last..=last)]);
        let gaps: Vec<_> = gaps
            .filter(|((from, to), own)| own.start() < own.end() || to - from > 1e-14 * to.abs().max(1e-6))
            .collect();
        let middle = |gap: usize| 0.5 * (scale.place(gaps[gap].0.0) + scale.place(gaps[gap].0.1));
        let variances = process.variances_at(gaps.len(), |gap, _| middle(gap));
        let knots: Vec<Vec<f64>> = gaps
            .iter()
            .map(|(ends, own)| knots(*ends, scale, scaled.y(*own.end(), 0) - scaled.y(*own.start(), 0)))
            .collect();

        let mut drawn = Drawn::default();
        for output in 0..outputs {
            (self.go_on)()?;
            let ((x, y), mut guesses, mut errors) = (column(&scaled, output), Vec::new(), Vec::new());
            let (low, high) = rows.range(output);
            let range = (low - LEEWAY * (high - low) - 1e-12, high + LEEWAY * (high - low) + 1e-12);
            let kriged = |place: f64| values_at(&mean, place, outputs)[output];
            for (gap, (_, own)) in gaps.iter().enumerate() {
                let (stencils, around) = (
                    Stencils::new(&x, &y, own.clone(), middle(gap)),
                    own.start().saturating_sub(1)..=last.min(own.end() + 1),
                );
                // How surprising the rows nearby are says how far the process's variance can be trusted there.
                let surprises = around.clone().map(|row| unseen.misses[output][row].powi(2) / unseen.variances[row]);
                let doubt = (variances[gap] * surprises.sum::<f64>() / around.clone().count() as f64).sqrt();
                let doubt = if rows.len() > 2 { doubt } else { 1e3 * stencils.error + 1.0 };
                let (shares, error) =
                    shares(&[(stencils.value(middle(gap)), stencils.error), (kriged(middle(gap)), doubt)]);
                let at = |place: f64| scale.unscaled(shares[0] * stencils.value(place) + shares[1] * kriged(place));
                errors.push(CAUTION * error * at(middle(gap)).1);

                let rises = || (*around.start()..*around.end()).map(|row| y[row + 1] - y[row]);
                let is_flat = y[*own.start()] == y[*own.end()] && rises().filter(|&rise| rise == 0.0).count() > 1;
                let is_monotone = is_flat || rises().all(|rise| rise >= 0.0) || rises().all(|rise| rise <= 0.0);
                let mut values: Vec<f64> =
                    knots[gap].iter().map(|&u| at(scale.place(u)).0.clamp(range.0, range.1)).collect();
                let known = [*own.start(), *own.end()].map(|row| rows.y(row, output));
                pin(&mut values, known, (own.start() == own.end()).then_some(*own.start() == 0 && gap == 0));
                for knot in (1..values.len() - 1).filter(|_| is_monotone && own.start() < own.end()) {
                    values[knot] = values[knot].clamp(values[knot - 1].min(known[1]), values[knot - 1].max(known[1]));
                }
                guesses.extend(knots[gap].windows(2).zip(values.windows(2)).map(|(ends, values)| Guess {
                    radius: 0.5 * (ends[1] - ends[0]),
                    series: series_of((ends[0], ends[1]), |u| at(scale.place(u)).0),
                    range,
                    ends: [values[0], values[1]],
                    error: error * at(scale.place(ends[0])).1.min(at(scale.place(ends[1])).1),
                    is_monotone: is_monotone && (own.start() < own.end() || rises().all(|rise| rise == 0.0)),
                }));
            }
            drawn.add(joined(&guesses), knots.iter().flat_map(|own| &own[1..]));
            drawn.errors.push(Errors::new(&errors, gaps.iter().map(|(ends, _)| self.room(*ends))));
        }
        Ok(drawn)
    }

    /// What a gap counts for in the report: its width, unless it is a hole.
    fn room(&self, (from, to): (f64, f64)) -> f64 {
        let (layout, input) = (self.prepared.table.layout(), &self.prepared.source.coordinates.axes[0].scaled);
        let [from, to, middle] = [from, to, 0.5 * (from + to)].map(|u| input.unscaled(u));
        let is_inside = layout.distance(&[middle]) == 0.0 || self.prepared.table.options.domain.is_some();
        let width = layout.place(&[to]).first().zip(layout.place(&[from]).first()).map(|(to, from)| to - from);
        width.filter(|width| width.is_finite()).unwrap_or(1.0) * if is_inside { 1.0 } else { 1e-30 }
    }
}

impl Drawn {
    /// Takes one more output's series and joints, on the same ends.
    fn add<'e>(&mut self, (series, joints): (Vec<Vec<f64>>, Vec<Continuity>), ends: impl Iterator<Item = &'e f64>) {
        if self.ends.is_empty() {
            self.ends.extend(ends.map(|&end| (end, Continuity::Smooth)));
            self.pieces.resize(series.len(), Vec::new());
        }
        self.ends.iter_mut().zip(joints).for_each(|(end, joint)| end.1 = end.1.min(joint));
        for (piece, own) in self.pieces.iter_mut().zip(series) {
            let order = piece.first().map_or(0, Vec::len).max(own.len());
            piece.push(own);
            piece.iter_mut().for_each(|own| own.resize(order, 0.0));
        }
    }
}

/// The ends of a gap's pieces. On a log scale, one polynomial may not follow the curve across it.
fn knots((from, to): (f64, f64), scale: &Scale, rise: f64) -> Vec<f64> {
    let span = if scale.is_log && from > 0.0 { (to / from).ln() } else { 0.0 };
    let count = (span / LONGEST.0).max(scale.output.map_or(0.0, |_| rise.abs() / LONGEST.1)).ceil().clamp(1.0, 64.0);
    let knot = |index: usize| {
        let share = index as f64 / count;
        if span > 0.0 { from * (share * span).exp() } else { from + share * (to - from) }
    };
    (0..count as usize).map(knot).chain([to]).collect()
}

/// Puts the rows' values at a gap's ends. A margin has a row at one end only, and says whether that is its last.
fn pin(values: &mut [f64], [first, last]: [f64; 2], margin: Option<bool>) {
    if margin != Some(true) {
        values[0] = first;
    }
    if margin != Some(false) {
        values[values.len() - 1] = last;
    }
}
