//! The top of the tree cuts a table into tiles, which can be fitted one at a time or on other machines.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::grower::Grower;
use super::grown::Grown;
use super::members::Scaled;
use super::survey::{self, Survey};
use crate::data::Data;
use crate::error::{Error, Result, require};
use crate::fit::anchors;
use crate::fit::goal::ROUNDING;
use crate::fit::options::FitOptions;
use crate::fit::plan::{Plan, aim, tolerances};
use crate::fit::table::{self, MARGIN_GAPS, Origin, Scaling, Table, WIDEST_MARGIN};
use crate::fit::verdict::{Fitted, Verdict};
use crate::limits::{MAX_PATCH_INPUTS, MAX_TILE_ROWS};
use crate::model::{Input, Model, Output};
use crate::net::{Body, Patched};
use crate::partition::{Cut, Extent, Support, Tree};
use crate::report::{StopReason, Validation};
use crate::threads;
use crate::train::{Control, Progress, Watch, watched};

/// Layers of rows that a ramp reaches over: as a rule, and where parameters are short.
const LAYERS: (f64, f64) = (1.5, 0.5);

/// How a table is cut into tiles, each of which is fitted apart.
pub struct Tiling {
    survey: Survey,
    options: FitOptions,
    inputs: Vec<Input>,
    outputs: Vec<Output>,
    extent: Extent,
    tree: Tree,
}

/// The patches of one tile.
pub struct Tile(Grown);

impl Tile {
    /// Bytes for another process of the same release.
    pub fn to_bytes(&self) -> Vec<u8> {
        survey::to_bytes(&self.0)
    }

    /// The inverse of [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        survey::from_bytes(bytes).map(Self)
    }
}

impl Tiling {
    /// Cuts a surveyed table into tiles of at most about so many rows.
    pub fn new(survey: Survey, options: &FitOptions, rows_per_tile: usize) -> Result<Self> {
        require!(survey.rows > 1, "the table has fewer than two usable rows");
        survey.with_sample(|sample| options.check(sample))?;
        Self::allows(options, survey.ranges.len())?;
        let input = |(index, (name, &(low, high))): (usize, (&String, &(f64, f64)))| {
            let domain = options.domain.as_ref().map_or((low, high), |domain| domain[index]);
            require!(
                domain.0 <= low && high <= domain.1,
                "{name:?} runs from {low:?} to {high:?}, beyond the given domain [{:?}, {:?}]",
                domain.0,
                domain.1
            );
            let margin = if options.domain.is_some() {
                0.0
            } else {
                (MARGIN_GAPS / survey.rows as f64).min(WIDEST_MARGIN) * (high - low)
            };
            let radius = if low < high { 0.5 * (high - low) } else { 1.0 };
            require!(radius > 1e-300, "the values of {name:?} differ by less than 1e-300; rescale them");
            Ok(Input {
                name: name.clone(),
                domain,
                reach: (domain.0 - margin, domain.1 + margin),
                center: 0.5 * (low + high),
                radius,
                periodic: false,
            })
        };
        let inputs: Vec<Input> =
            survey.input_names.iter().zip(&survey.ranges).enumerate().map(input).collect::<Result<_>>()?;
        let output = |(index, (name, &(mean, deviation))): (usize, (&String, &(f64, f64)))| {
            table::output(name.clone(), mean, deviation, index, &options.knowledge)
        };
        let outputs: Vec<Output> = survey.output_names.iter().zip(&survey.moments).enumerate().map(output).collect();
        let extent: Extent =
            inputs.iter().map(|input| (input.scaled(input.reach.0), input.scaled(input.reach.1))).collect();
        let cuts = survey.with_sample(|sample| {
            let (table, mut cuts) = (
                Scaled { data: sample, inputs: &inputs, outputs: &outputs, mean_weight: 1.0, layers: LAYERS.0 },
                Vec::new(),
            );
            let mut open = vec![((0..sample.rows() as u32).collect::<Vec<_>>(), Support::new(extent.clone()))];
            while let Some((members, support)) = open.pop() {
                let (rows, width) = (members.len() * survey.rows / sample.rows(), |input: &usize| {
                    support.extent[*input].1 - support.extent[*input].0
                });
                let mut order: Vec<usize> = (0..inputs.len())
                    .filter(|_| rows > rows_per_tile.max(1000) && members.len() > 8 && support.depth < 24)
                    .collect();
                order.sort_by(|a, b| width(b).total_cmp(&width(a)));
                cuts.push(order.into_iter().find_map(|input| table.cut(&members, rows, &support, input)));
                if let Some(&Some(cut)) = cuts.last() {
                    open.extend(table.split(members, cut).into_iter().zip(support.halves(cut)).rev());
                }
            }
            Ok(cuts)
        })?;
        Ok(Self {
            tree: Tree::new(&cuts, extent.clone()).map_err(Error::Invalid)?,
            survey,
            options: options.clone(),
            inputs,
            outputs,
            extent,
        })
    }

    /// Refuses what patches cannot do.
    pub fn allows(options: &FitOptions, inputs: usize) -> Result<()> {
        require!(inputs <= MAX_PATCH_INPUTS, "patches take at most {MAX_PATCH_INPUTS} inputs, not {inputs}");
        let FitOptions { partition, spline_degree, knots, cells, degree, metric, recipe, knowledge, .. } = options;
        let is_plain = partition.is_none_or(|kind| kind == crate::PartitionKind::Patches)
            && knots.is_none()
            && metric.is_none()
            && cells.or(*degree).or(*spline_degree).is_none();
        let knows_little = *knowledge
            == crate::Knowledge {
                bounds: knowledge.bounds.clone(),
                log: knowledge.log.clone().filter(Vec::is_empty),
                ..Default::default()
            };
        require!(
            is_plain && knows_little && *recipe == crate::Recipe::default(),
            "patches choose their own cells, degrees and trainer, and of what you know they take only bounds"
        );
        Ok(())
    }

    /// How many tiles there are.
    pub fn tiles(&self) -> usize {
        self.tree.supports.len()
    }

    /// For each tile, the rows of `x` that it needs. A row near a cut goes to both sides.
    pub fn assign(&self, x: &[f64]) -> Vec<Vec<usize>> {
        let (mut members, mut u) = (vec![Vec::new(); self.tiles()], vec![0.0; self.inputs.len()]);
        for (row, point) in x.chunks_exact(self.inputs.len()).enumerate() {
            u.iter_mut().zip(&self.inputs).zip(point).for_each(|((u, input), &x)| *u = input.scaled(x));
            self.tree.each_patch(&u, |tile| members[tile].push(row));
        }
        members
    }

    /// Fits one tile to the rows that were assigned to it.
    pub fn fit_tile(
        &self,
        tile: usize,
        data: &Data<'_>,
        callback: impl FnMut(&Progress) -> Control + Send,
    ) -> Result<Tile> {
        require!(tile < self.tiles(), "there is no tile {tile}");
        require!(
            (data.inputs(), data.outputs()) == (self.inputs.len(), self.outputs.len()),
            "the tile's columns are not the table's"
        );
        let grow = |watch: &Watch<'_>| self.with_table(|_, plan| self.grow(tile, data, Some(plan), watch).map(Tile));
        threads::install(self.options.threads, || watched(Instant::now(), self.options.time_limit, callback, grow))?
    }

    /// The model of all tiles, given in order.
    pub fn join(&self, tiles: Vec<Tile>, started: Instant) -> Result<Model> {
        require!(tiles.len() == self.tiles(), "there are {} tiles, not {}", tiles.len(), self.tiles());
        let (cuts, mut tiles) = (self.tree.cuts(), tiles.into_iter().map(|tile| tile.0));
        let grown = graft(&mut cuts.into_iter(), &mut tiles)
            .ok_or_else(|| Error::Invalid("the tiles do not make a tree".into()))?;
        threads::install(self.options.threads, || {
            self.with_table(|table, plan| self.finish(table, self.fitted(grown, plan)?, started))
        })?
    }

    pub(super) fn scaled<'a>(&'a self, data: &'a Data<'a>) -> Scaled<'a> {
        Scaled {
            data,
            inputs: &self.inputs,
            outputs: &self.outputs,
            mean_weight: self.survey.weight / self.survey.rows as f64,
            layers: if self.options.max_params.is_some() { LAYERS.1 } else { LAYERS.0 },
        }
    }

    /// With the whole table's `plan`, patches that fall short may be kriged or get gates, and wild ones are tamed.
    pub(crate) fn grow(&self, tile: usize, data: &Data<'_>, plan: Option<&Plan>, watch: &Watch<'_>) -> Result<Grown> {
        require!(data.rows() <= MAX_TILE_ROWS, "a tile may have at most {MAX_TILE_ROWS} rows");
        let members = || {
            let mut members = Vec::with_capacity(data.rows());
            members.extend((0..data.rows() as u32).filter(|&row| data.is_usable(row as usize)));
            members
        };
        let (options, support, all, rows_done) =
            (&self.options, &self.tree.supports[tile], members(), AtomicUsize::new(0));
        let count = all.len();
        require!(count > 0, "tile {tile} has no usable rows");
        let (tolerance, share) = (tolerances(&self.outputs, options), aim(options.validate, options.norm));
        let goals: Vec<f64> = tolerance.iter().map(|tolerance| (share * tolerance).max(ROUNDING)).collect();
        // There is no error to tell of until the end, so the share of the rows that is done stands for it.
        let done = |rows: usize| {
            let left =
                1.0 - ((rows_done.fetch_add(rows, Ordering::Relaxed) + rows) as f64 / (1.5 * count as f64)).min(1.0);
            watch.publish(Progress {
                error: f64::INFINITY,
                tolerance: tolerance[0],
                n_params: 0,
                cells: 0,
                start: 1.0,
                left: Some(left),
            });
        };
        let mut grower = Grower {
            table: self.scaled(data),
            goals: &goals,
            norm: options.norm,
            validate: options.validate,
            price: 0.0,
            noise: vec![0.0; goals.len()],
            suits_kriging: false,
            seed: options.seed,
            go_on: &|| watch.check(),
            done: &done,
        };
        if options.validate {
            grower.measure_noise(&all, support);
        }
        let may_krige = options.validate && options.max_params.is_none() && plan.is_some();
        grower.suits_kriging &= may_krige;
        let grown = match options.max_params {
            // Each tile gets the same share of the parameters.
            Some(most) => grower.grow_within((most / self.tiles()).saturating_sub(2) as f64, &all, support),
            None => grower.grow(all, support),
        };
        let grown = match plan {
            Some(plan) if grown.shortfall().is_some() => {
                let grown = if may_krige { grower.with_kriging(&grown, members(), support) } else { grown };
                grower.with_gates(&grown, members(), support, plan)
            }
            _ => grown,
        };
        let may_tame = plan.is_some() && options.max_params.is_none() && grown.leaves().any(|leaf| leaf.is_wild);
        Ok(if may_tame { grower.tamed(&grown, members(), support) } else { grown })
    }

    /// Calls `visit` with the sample, in the whole table's units.
    pub(super) fn with_table<R>(&self, visit: impl FnOnce(&Table<'_>, &Plan) -> Result<R>) -> Result<R> {
        self.survey.with_sample(|sample| {
            let mut table = Table::new(sample, &self.options, Scaling::Data)?;
            (table.inputs, table.outputs) = (self.inputs.clone(), self.outputs.clone());
            visit(&table, &Plan::new(&table, &self.options)?)
        })
    }

    pub(crate) fn body(&self, grown: &Grown) -> Result<Body> {
        let patched =
            Patched::of(&grown.cuts(), self.extent.clone(), grown.leaves().map(|leaf| leaf.net.clone()).collect())
                .map_err(Error::Invalid)?;
        Ok(Body::Patched(Box::new(patched)))
    }

    pub(super) fn fitted(&self, grown: Grown, plan: &Plan) -> Result<Fitted> {
        let body = self.body(&grown)?;
        let (verdict, validation) = (
            Verdict::of_own(plan, &grown.errors(), body.size().0),
            if plan.validate { Validation::CrossValidation } else { Validation::TrainingRows },
        );
        Ok(Fitted {
            body,
            verdict,
            reason: grown.shortfall().unwrap_or(StopReason::TooFewRows),
            validation,
            history: None,
        })
    }

    pub(crate) fn origin(&self) -> Origin {
        let Survey { rows, dropped, output_axis, .. } = self.survey;
        Origin {
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            output_axis,
            rows,
            dropped_rows: dropped,
            calls: None,
        }
    }

    pub(super) fn finish(&self, table: &Table<'_>, fitted: Fitted, started: Instant) -> Result<Model> {
        anchors::into_model(table, fitted, self.origin(), &self.options, started)
    }
}

/// Puts tiles in the places of a tree's patches.
fn graft(cuts: &mut impl Iterator<Item = Option<Cut>>, tiles: &mut impl Iterator<Item = Grown>) -> Option<Grown> {
    match cuts.next()? {
        Some(cut) => Some(Grown::Split(cut, Box::new([graft(cuts, tiles)?, graft(cuts, tiles)?]))),
        None => tiles.next(),
    }
}
