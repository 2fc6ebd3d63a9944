//! Approximates a datum by polynomial pieces, with knots at its jumps and around its narrow features.

use super::datum::Datum;
use super::geometry::{add_knot, measure};
use super::jumps::jumps;
use crate::error::Result;
use crate::kernels::gathered::WIDTH;
use crate::kernels::tensor::{resized, transform};
use crate::piecewise::{Axis, Located, Piecewise, places};
use crate::polynomial::series;
use crate::variational::problem::Bounds;

/// By the number of inputs in which a box is not flat: the nodes along each, the points that witness what lies
/// between the nodes, and the most pieces.
const ORDERS: [usize; 4] = [1, 24, 20, 14];
const WITNESSES: [usize; 4] = [1, 1024, 2048, 4096];
const MOST_PIECES: [usize; 4] = [1, 400, 400, 100];
const MOST_ROUNDS: usize = 40;
/// Steps of a sequence that fills a box evenly: the fractional parts of the roots of 2, 3 and 5.
const STEPS: [f64; 3] = [0.414_213_562_373_095, 0.732_050_807_568_877, 0.236_067_977_499_79];

/// A datum on one box.
pub(in crate::variational) struct Tabulated {
    /// For each input, with both ends.
    pub knots: Vec<Vec<f64>>,
    /// For each input and each interval, the degree that the datum needs there.
    pub degrees: Vec<Vec<usize>>,
    /// Whether the datum jumps across something that no knot can follow.
    pub curved: bool,
    orders: Vec<usize>,
    table: Piecewise,
}

impl Tabulated {
    pub fn at(&self, x: &[f64]) -> Vec<f64> {
        let (inputs, count) = (self.knots.len(), x.len() / self.knots.len());
        let column = |input: usize| {
            (0..count.next_multiple_of(WIDTH)).map(|point| x[point.min(count - 1) * inputs + input]).collect()
        };
        let (columns, mut located): (Vec<Vec<f64>>, _) =
            ((0..inputs).map(column).collect(), vec![Located::default(); count.div_ceil(WIDTH)]);
        let axis = |knots: &Vec<f64>| {
            Axis::new(if knots[0] < knots[1] { knots.clone() } else { vec![knots[0], 2.0 * knots[0].abs() + 1.0] })
        };
        Located::find(&mut located, &self.knots.iter().map(axis).collect::<Vec<_>>(), |input| &columns[input]);
        let mut values = vec![0.0; columns[0].len()];
        self.table.values(&located, &mut values);
        values.truncate(count);
        values
    }
}

/// Appends the points of a grid with these nodes of [−1, 1] along each input, the last fastest.
pub(in crate::variational) fn grid_points(bounds: &[(f64, f64)], nodes: &[&[f64]], x: &mut Vec<f64>) {
    let (start, count) = (x.len(), nodes.iter().map(|nodes| nodes.len()).product::<usize>());
    x.resize(start + count * bounds.len(), 0.0);
    let mut run = count;
    for (input, (&(low, high), nodes)) in bounds.iter().zip(nodes).enumerate() {
        run /= nodes.len();
        for (points, t) in x[start..].chunks_mut(run * bounds.len()).zip(nodes.iter().cycle()) {
            // From the nearer end, so that the ends are exact.
            let at =
                if *t < 0.0 { low + 0.5 * (t + 1.0) * (high - low) } else { high + 0.5 * (t - 1.0) * (high - low) };
            points[input..].iter_mut().step_by(bounds.len()).for_each(|x| *x = at);
        }
    }
}

/// Halves pieces until their RMS error is within `resolved` of the datum's size. Degrees are those that
/// `accuracy` calls for.
pub(in crate::variational) fn tabulate(
    datum: &Datum<'_>,
    boxes: &[Bounds],
    resolved: f64,
    accuracy: f64,
) -> Result<Vec<Tabulated>> {
    let (whole, spans) = (
        boxes.iter().map(|bounds| measure(bounds)).sum::<f64>(),
        boxes[0].iter().filter(|(low, high)| low < high).count(),
    );
    let witness = |bounds: &Bounds| {
        let count = (WITNESSES[spans] as f64 * measure(bounds) / whole) as usize + WITNESSES[spans].min(32);
        let point = |index: usize| {
            bounds
                .iter()
                .zip(STEPS)
                .map(move |(&(low, high), step)| low + (high - low) * (0.37 + step * index as f64).fract())
        };
        let x: Vec<f64> = (0..count).flat_map(point).collect();
        Ok((datum.at(&x)?, x))
    };
    let witnesses = boxes.iter().map(witness).collect::<Result<Vec<_>>>()?;
    let values = || witnesses.iter().flat_map(|(values, _)| values);
    let size = (values().map(|value| value * value).sum::<f64>() / values().count() as f64).sqrt();
    let one = |(bounds, (values, x)): (&Bounds, &(Vec<f64>, Vec<f64>))| {
        let mut knots: Vec<Vec<f64>> = bounds.iter().map(|&(low, high)| vec![low, high]).collect();
        let mut curved = false;
        for input in (0..bounds.len()).filter(|&input| bounds[input].0 < bounds[input].1 && datum.may_jump()) {
            let (planes, others) = jumps(datum, bounds, x, input)?;
            planes.into_iter().for_each(|at| _ = add_knot(&mut knots[input], at));
            curved |= others;
        }
        for round in 0.. {
            let (tabulated, spectra) =
                interpolate(datum, knots, ORDERS[spans], [accuracy * size, 0.1 * resolved * size])?;
            let mut cuts = unresolved(&tabulated, &spectra, (x, values), resolved * size);
            cuts.sort_unstable();
            cuts.dedup();
            knots = tabulated.knots.clone();
            for (input, at) in cuts.iter().map(|&(input, piece)| {
                (input, 0.5 * (tabulated.knots[input][piece] + tabulated.knots[input][piece + 1]))
            }) {
                add_knot(&mut knots[input], at);
            }
            if knots == tabulated.knots
                || round == MOST_ROUNDS
                || knots.iter().map(|knots| knots.len() - 1).product::<usize>() > MOST_PIECES[spans]
            {
                return Ok(Tabulated { curved, ..tabulated });
            }
        }
        unreachable!("the rounds are limited")
    };
    boxes.iter().zip(&witnesses).map(one).collect()
}

/// For each input and interval, each degree's share of the mean square over the box.
type Spectra = Vec<Vec<Vec<f64>>>;

/// Coefficients below the first of `negligible` do not count toward the degrees, and the table drops those below the second.
fn interpolate(
    datum: &Datum<'_>,
    knots: Vec<Vec<f64>>,
    order: usize,
    negligible: [f64; 2],
) -> Result<(Tabulated, Spectra)> {
    let orders: Vec<usize> = knots.iter().map(|knots| if knots[0] < knots[1] { order } else { 1 }).collect();
    let (nodes, matrix) = (series::nodes(order), series::from_nodes(order));
    let pieces: Vec<Vec<usize>> = places(knots.iter().map(|knots| knots.len() - 1).collect()).collect();
    let bounds = |place: &[usize]| -> Bounds {
        knots.iter().zip(place).map(|(knots, &piece)| (knots[piece], knots[piece + 1])).collect()
    };
    let mut x = Vec::new();
    pieces.iter().for_each(|place| {
        grid_points(&bounds(place), &orders.iter().map(|&order| &nodes[..order]).collect::<Vec<_>>(), &mut x)
    });
    let matrices: Vec<_> = orders.iter().filter(|&&order| order > 1).map(|_| matrix.as_ref()).collect();
    let series: Vec<Vec<f64>> =
        datum.at(&x)?.chunks(orders.iter().product()).map(|values| transform(&matrices, values)).collect();
    let mut spectra: Spectra =
        knots.iter().zip(&orders).map(|(knots, &order)| vec![vec![0.0; order]; knots.len() - 1]).collect();
    let whole: f64 = pieces.iter().map(|place| measure(&bounds(place))).sum();
    for (place, series) in pieces.iter().zip(&series) {
        let (share, mut run) = (measure(&bounds(place)) / whole, series.len());
        for (input, &order) in orders.iter().enumerate() {
            run /= order;
            for (index, run) in series.chunks(run).enumerate() {
                spectra[input][place[input]][index % order] += 0.5 * share * run.iter().map(|c| c * c).sum::<f64>();
            }
        }
    }
    let [degrees, kept]: [Vec<Vec<usize>>; 2] = negligible.map(|negligible| {
        let degree = |spectrum: &Vec<f64>| spectrum.iter().rposition(|square| square.sqrt() > negligible).unwrap_or(0);
        spectra.iter().map(|spectra| spectra.iter().map(degree).collect()).collect()
    });
    let kept: Vec<usize> = kept.iter().map(|degrees| degrees.iter().max().map_or(1, |degree| degree + 1)).collect();
    let table = Piecewise::new(kept.clone(), series.iter().map(|series| resized(series, &orders, &kept)));
    Ok((Tabulated { knots, degrees, curved: false, table, orders }, spectra))
}

/// The intervals, each as an input and a number, whose series do not die out, or that hide something from their nodes.
fn unresolved(
    tabulated: &Tabulated,
    spectra: &Spectra,
    (x, values): (&[f64], &[f64]),
    allowed: f64,
) -> Vec<(usize, usize)> {
    let spanned = || (0..spectra.len()).filter(|&input| tabulated.orders[input] > 1);
    let tail = |input: usize, piece: usize| spectra[input][piece].iter().rev().take(2).sum::<f64>().sqrt();
    let mut cuts: Vec<_> =
        spanned().flat_map(|input| (0..spectra[input].len()).map(move |piece| (input, piece))).collect();
    cuts.retain(|&(input, piece)| tail(input, piece) > allowed);
    if cuts.is_empty() {
        let misses = tabulated.at(x).into_iter().zip(values).zip(x.chunks(spectra.len()));
        for (_, point) in misses
            .filter(|((fitted, value), _)| (fitted - *value).abs() > allowed * (values.len() as f64).sqrt().max(10.0))
        {
            cuts.extend(
                spanned()
                    .map(|input| (input, tabulated.knots[input][1..].partition_point(|&knot| knot < point[input]))),
            );
        }
    }
    cuts
}
