//! The domain and its faces as boxes with tabulated data, and Gauss points on them between any knots.

use crate::calculus::{Rule, gauss};
use crate::error::{Result, require};
use crate::piecewise::places;
use crate::variational::problem::Bounds;
use crate::variational::setting::{Datum, Setting, Tabulated, tabulate};

enum Known {
    Constant(f64),
    Table(Box<Tabulated>),
}

/// A box on which the energy's density is `½ Σ kᵢ(∂ᵢu)² + ½ c (u − g)² − f u`.
pub(super) struct Patch {
    pub bounds: Bounds,
    pub entry: Option<usize>,
    /// `c`, `g` and `f`, then `k` for each input unless it is a face.
    data: Vec<Known>,
    /// For each input, where the data break, and the rule that integrates the density exactly between breaks.
    axes: Vec<(Vec<f64>, Rule)>,
}

/// Points of one patch, with their weights and data.
pub(super) struct Points {
    pub x: Vec<f64>,
    pub weights: Vec<f64>,
    pub data: Vec<Vec<f64>>,
}

impl Patch {
    /// `degree` is that of the net between its knots, in each input.
    pub fn all(setting: &Setting<'_>, penalty: f64, degree: usize, accuracy: f64) -> Result<Vec<Self>> {
        let known = |datum: &Datum<'_>, boxes: &[Bounds]| -> Result<Vec<Known>> {
            let Some(value) = datum.constant() else {
                return Ok(tabulate(datum, boxes, accuracy, accuracy)?
                    .into_iter()
                    .map(|table| Known::Table(table.into()))
                    .collect());
            };
            Ok(boxes.iter().map(|_| Known::Constant(value)).collect())
        };
        let (mut patches, same) =
            (Vec::new(), |value: f64, boxes: &[Bounds]| Ok(boxes.iter().map(|_| Known::Constant(value)).collect()));
        let mut add = |boxes: &[Bounds], entry, data: Vec<Result<Vec<Known>>>| {
            let mut data = data.into_iter().map(|datum| Ok(datum?.into_iter())).collect::<Result<Vec<_>>>()?;
            patches.extend(boxes.iter().map(|bounds| {
                Self::new(bounds.clone(), entry, data.iter_mut().filter_map(Iterator::next).collect(), degree)
            }));
            Result::Ok(())
        };
        let solids = &setting.solids;
        let diffusion = setting.diffusion.iter().cycle().take(setting.inputs()).map(|datum| known(datum, solids));
        add(
            solids,
            None,
            [known(&setting.reaction, solids), same(0.0, solids), known(&setting.source, solids)]
                .into_iter()
                .chain(diffusion)
                .collect(),
        )?;
        for (index, entry) in setting.entries.iter().enumerate() {
            let faces = || setting.faces.iter().filter(|face| face.entry == index);
            require!(
                entry.alpha.is_none() || faces().all(|face| !face.inner),
                Problem: "boundary {} is a crack, across which a net of hats cannot jump; leave out penalty, cells, degree, knots and the trainer's options",
                index + 1
            );
            let boxes: &Vec<Bounds> =
                &faces().filter(|face| !face.inner || face.side.1).map(|face| face.bounds.clone()).collect();
            let data = match &entry.alpha {
                _ if boxes.is_empty() => continue,
                None => vec![same(2.0 * penalty, boxes), known(&entry.value, boxes), same(0.0, boxes)],
                Some(alpha) => vec![known(alpha, boxes), same(0.0, boxes), known(&entry.value, boxes)],
            };
            add(boxes, Some(index), data)?;
        }
        Ok(patches)
    }

    fn new(bounds: Bounds, entry: Option<usize>, data: Vec<Known>, degree: usize) -> Self {
        let axis = |input: usize| {
            let tables = || {
                data.iter().enumerate().filter_map(|(which, datum)| {
                    if let Known::Table(table) = datum { Some((which, &**table)) } else { None }
                })
            };
            // g is squared, and the others multiply the square of the net.
            let of_density = |(which, table): (usize, &Tabulated)| {
                let own = table.degrees[input].iter().copied().max().unwrap_or(0);
                if which == 1 { 2 * own } else { own + 2 * degree }
            };
            let highest = tables().map(of_density).fold(2 * degree, usize::max);
            (tables().flat_map(|(_, table)| table.knots[input].clone()).collect(), gauss(highest / 2 + 1))
        };
        Self { axes: (0..bounds.len()).map(axis).collect(), bounds, entry, data }
    }

    /// The points of the part of the patch within `window`, which is a range of one input, for a net with these knots.
    pub fn points(&self, knots: &[Vec<f64>], window: Option<(usize, (f64, f64))>) -> Option<Points> {
        let along = |(input, (breaks, rule)): (usize, &(Vec<f64>, Rule))| {
            let (whole, (from, to)) = (
                self.bounds[input],
                window.filter(|window| window.0 == input).map_or((f64::MIN, f64::MAX), |window| window.1),
            );
            let (low, high) = (whole.0.max(from), whole.1.min(to));
            if whole.0 == whole.1 || low >= high {
                return (whole.0 == whole.1 && low == high).then(|| vec![(low, 1.0)]);
            }
            let mut cuts: Vec<f64> = breaks
                .iter()
                .chain(&knots[input])
                .copied()
                .filter(|&x| low < x && x < high)
                .chain([low, high])
                .collect();
            cuts.sort_by(f64::total_cmp);
            cuts.dedup();
            let radius = |ends: &[f64]| 0.5 * (ends[1] - ends[0]);
            Some(
                cuts.windows(2)
                    .flat_map(|ends| {
                        rule.iter().map(move |(t, weight)| (ends[0] + radius(ends) * (t + 1.0), radius(ends) * weight))
                    })
                    .collect(),
            )
        };
        let lines: Vec<Vec<(f64, f64)>> = self.axes.iter().enumerate().map(along).collect::<Option<_>>()?;
        let (mut x, mut weights) = (Vec::new(), Vec::new());
        for outer in places(lines[1..].iter().map(Vec::len).collect()) {
            for &(first, weight) in &lines[0] {
                let rest = lines[1..].iter().zip(&outer).map(|(line, &node)| line[node]);
                x.extend([first].into_iter().chain(rest.clone().map(|(x, _)| x)));
                weights.push(rest.fold(weight, |product, (_, weight)| product * weight));
            }
        }
        let values = |datum: &Known| match datum {
            Known::Constant(value) => vec![*value; weights.len()],
            Known::Table(table) => table.at(&x),
        };
        Some(Points { data: self.data.iter().map(values).collect(), x, weights })
    }
}
