//! Fits a table that is too long for one machine's memory, by patches.
//!
//! Survey its parts, and merge the surveys. A [`Tiling`] of the result cuts the domain into tiles, and says which rows
//! each needs. Fit the tiles one at a time or on other machines, and join them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::finish::{Part, finish};
use super::methods::Budget;
use super::methods::patches::{self, Cutter, Grown, Patches};
use super::options::FitOptions;
use super::outliers;
use super::policy::{self, Effort, Method};
use super::prepare::{Plan, Prepared, Source, Summary, Table};
use super::run::Run;
use crate::data::Data;
use crate::error::{Error, Result, require};
use crate::model::Model;
use crate::partition::{PartitionKind, Tree};
use crate::threads;
use crate::train::{Control, Progress, Watch, watched};

/// A table's size, ranges and moments, and a sample of its rows that does not depend on their order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    names: [Vec<String>; 2],
    output_axis: bool,
    /// None while no row is usable.
    summary: Option<Summary>,
    dropped: usize,
    /// The rows of least hash, in that order, each with its inputs, outputs and weight.
    sample: Vec<(u64, Vec<f64>)>,
}

impl Survey {
    /// Checks and surveys some rows.
    pub fn of(data: &Data<'_>, options: &FitOptions) -> Result<Self> {
        options.check(data)?;
        let ((rows, dropped), most) = (Table::checked_rows(data, options)?, Method::Patches.first_sample());
        let mut ranked: Vec<_> = rows.iter().map(|&row| (Table::hash(data, row as usize), row as usize)).collect();
        if ranked.len() > most {
            ranked.select_nth_unstable(most);
            ranked.truncate(most);
        }
        ranked.sort_unstable();
        let sample = ranked
            .iter()
            .map(|&(hash, row)| (hash, [data.x(row), data.y(row), &[data.weight(row)]].concat()))
            .collect();
        let summarise = || (!rows.is_empty()).then(|| Summary::of(data, &rows, options.knowledge.rtol.is_some()));
        let (names, summary) =
            ([data.input_names.clone(), data.output_names.clone()], threads::install(options.threads, summarise)?);
        Ok(Self { names, output_axis: data.output_axis, summary, dropped, sample })
    }

    /// The survey of the rows of both.
    pub fn merge(mut self, other: Self) -> Result<Self> {
        require!(self.names == other.names, Data: "the parts of the table have different columns");
        self.sample.extend(other.sample);
        self.sample.sort_by_key(|&(hash, _)| hash);
        self.sample.truncate(Method::Patches.first_sample());
        let summary = self.summary.into_iter().chain(other.summary).reduce(|own, other| own.merge(&other));
        Ok(Self { summary, dropped: self.dropped + other.dropped, ..self })
    }

    /// How many usable rows there are.
    pub fn rows(&self) -> usize {
        self.summary.as_ref().map_or(0, |summary| summary.rows)
    }

    /// Calls `visit` with the sample as a table, and the whole table's summary.
    fn with_sample<R>(&self, visit: impl FnOnce(Data<'_>, Summary) -> Result<R>) -> Result<R> {
        let summary = self.summary.clone().filter(|summary| summary.rows > 1);
        let summary = summary.ok_or_else(|| Error::Data("the table has fewer than two usable rows".into()))?;
        let [inputs, outputs] = self.names.each_ref().map(Vec::len);
        let [x, y, weights] = [0..inputs, inputs..inputs + outputs, inputs + outputs..inputs + outputs + 1]
            .map(|columns| self.sample.iter().flat_map(|(_, row)| &row[columns.clone()]).copied().collect::<Vec<_>>());
        let data = Data::new(&x, inputs, &y, outputs)?.with_weights(&weights)?;
        let data = data.with_input_names(&self.names[0])?.with_output_names(&self.names[1])?;
        visit(Data { output_axis: self.output_axis, ..data }, Summary { dropped: self.dropped, ..summary })
    }
}

/// How a table is cut into tiles, each of which is fitted apart.
pub struct Tiling {
    survey: Survey,
    options: FitOptions,
    validation: Option<(Vec<f64>, Vec<f64>)>,
    coordinates: super::prepare::Coordinates,
    plan: Plan,
    tree: Tree,
}

/// The patches of one tile.
#[derive(Serialize, Deserialize)]
pub struct Tile {
    grown: Grown,
    /// Of its outliers, by which they are found in the survey's sample.
    hashes: Vec<u64>,
    /// The rows that a robust fit left out. Renumber them from the tile's rows to the table's before joining.
    pub outliers: Vec<usize>,
}

/// What passes between processes of the same release.
pub trait Message: Serialize + DeserializeOwned {
    /// Its bytes.
    fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec(self).expect("plain structs always serialise")
    }

    /// The inverse of [`Self::to_bytes`].
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(bytes).map_err(|cause| Error::Invalid(format!("a part of a fit is damaged: {cause}")))
    }
}

impl Message for Survey {}
impl Message for Tile {}

impl Tiling {
    /// Refuses what patches cannot do.
    pub fn allows(data: &Data<'_>, options: &FitOptions) -> Result<()> {
        let is_open = options.partition.is_none_or(|partition| partition == PartitionKind::Patches);
        require!(is_open, Conflict("partition"): "only patches can be fitted tile by tile");
        require!(data.groups.is_none(), Conflict("groups"): "tiles are fitted apart, and cannot hold out whole groups");
        policy::check(data, options, PartitionKind::Patches)
    }

    /// Cuts a surveyed table into tiles of at most about so many rows. Its errors will be measured on any
    /// `validation` rows too.
    pub fn new(
        mut survey: Survey,
        options: &FitOptions,
        validation: Option<(&[f64], &[f64])>,
        rows_per_tile: usize,
    ) -> Result<Self> {
        let (mut options, validation) = (options.clone(), validation.map(|(x, y)| (x.to_vec(), y.to_vec())));
        threads::install(options.threads, || {
            if options.knowledge.robust {
                survey.summary =
                    Some(survey.with_sample(|sample, summary| outliers::summary_without(&sample, &options, summary))?);
            }
            options.knowledge.log = Some(with_prepared(&survey, &options, &validation, log_inputs)?);
            let (coordinates, plan, tree) = with_prepared(&survey, &options, &validation, |prepared| {
                let extent = Patches(Arc::clone(prepared)).extent();
                let tree = Cutter::new(&prepared.source, false).tiles(extent, survey.rows(), rows_per_tile);
                Ok((prepared.source.coordinates.clone(), prepared.plan.clone(), tree))
            })?;
            Ok(Self { survey, options, validation, coordinates, plan, tree })
        })?
    }

    /// The options, with the log scales that were chosen. They give the same tiling again, and sooner.
    pub fn options(&self) -> &FitOptions {
        &self.options
    }

    /// How many tiles there are.
    pub fn tiles(&self) -> usize {
        self.tree.supports.len()
    }

    /// For each tile, the rows of `x` that it needs. A row near a cut goes to both sides.
    pub fn assign(&self, x: &[f64]) -> Vec<Vec<usize>> {
        let (axes, mut members) = (&self.coordinates.axes, vec![Vec::new(); self.tiles()]);
        let mut u = vec![0.0; axes.len()];
        for (row, point) in x.chunks_exact(self.coordinates.inputs.len()).enumerate() {
            u.iter_mut().zip(axes).for_each(|(u, axis)| *u = axis.at(point));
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
        let Self { options, coordinates, survey, .. } = self;
        require!(tile < self.tiles(), "there is no tile {tile}");
        require!([data.inputs(), data.outputs()] == survey.names.each_ref().map(Vec::len), Data: "the tile's columns are not the table's");
        require!(!Table::checked_rows(data, options)?.0.is_empty(), Data: "tile {tile} has no usable rows");
        // Each tile gets the same share of the parameters, less those of its cut.
        let max_params = options.max_params.map_or(usize::MAX, |most| (most / self.tiles()).saturating_sub(2));
        let plan = Plan { max_params, ..self.plan.clone() };
        let work = |watch: &Watch<'_>| {
            let mut outliers = Vec::new();
            if options.knowledge.robust {
                let fit = |data: &Data<'_>, _| {
                    let table = Arc::new(Table::new(data, options, Method::Patches.first_sample())?);
                    let run = Run::start(&table, Method::Patches, (0..data.outputs()).collect(), watch)?;
                    finish(vec![Part::whole(run.best)], None, Instant::now())
                };
                outliers = outliers::without(data, options, watch, fit)?.report.outliers;
            }
            let weights = (!outliers.is_empty()).then(|| outliers::weights_without(data, &outliers));
            let data = &Data { weights: weights.as_deref().or(data.weights), ..data.clone() };
            let weight_unit = survey.summary.as_ref().map_or(1.0, |summary| summary.mean_weight);
            let source = Source { data, coordinates: coordinates.clone(), weight_unit };
            let (grown, _) = patches::grow(&source, &plan, &self.tree.supports[tile], true, &Budget::unlimited(watch));
            Ok(Tile { grown, hashes: outliers.iter().map(|&row| Table::hash(data, row)).collect(), outliers })
        };
        threads::install(options.threads, || watched(Instant::now(), options.time_limit, callback, work))?
    }

    /// The model of all tiles, given in order.
    pub fn join(&self, tiles: Vec<Tile>, started: Instant) -> Result<Model> {
        require!(tiles.len() == self.tiles(), "there are {} tiles, not {}", tiles.len(), self.tiles());
        let outliers = BTreeSet::from_iter(tiles.iter().flat_map(|tile| &tile.outliers).copied());
        let hashes = BTreeSet::from_iter(tiles.iter().flat_map(|tile| &tile.hashes));
        let mut survey = self.survey.clone();
        survey.sample.retain(|(hash, _)| !hashes.contains(hash));
        let grown = Grown::grafted(&mut self.tree.cuts().into_iter(), &mut tiles.into_iter().map(|tile| tile.grown));
        let grown = grown.ok_or_else(|| Error::Invalid("the tiles do not make a tree".into()))?;
        let join = |prepared: &Arc<Prepared<'_>>| {
            finish(vec![Part::whole(Patches(Arc::clone(prepared)).candidate(&grown))], None, started)
        };
        let mut model =
            threads::install(self.options.threads, || with_prepared(&survey, &self.options, &self.validation, join))??;
        (model.report.rows, model.report.outliers) = (model.report.rows - outliers.len(), Vec::from_iter(outliers));
        Ok(model)
    }
}

/// The inputs to put on a log scale. Where the options leave that open, fits of the sample decide.
fn log_inputs(prepared: &Arc<Prepared<'_>>) -> Result<Vec<usize>> {
    if Method::Patches.skewed_inputs(&prepared.table).is_empty() {
        return Ok(prepared.view.log.clone());
    }
    let work = |watch: &Watch<'_>| {
        let run = Run::start(&prepared.table, Method::Patches, prepared.view.outputs.clone(), watch)?;
        Ok(run.complete(Effort::Quick)?.best.prepared().view.log.clone())
    };
    watched(Instant::now(), None, |_| Control::Continue, work)
}

/// Calls `visit` with the sample, in the whole table's units.
fn with_prepared<R>(
    survey: &Survey,
    options: &FitOptions,
    validation: &Option<(Vec<f64>, Vec<f64>)>,
    visit: impl FnOnce(&Arc<Prepared<'_>>) -> Result<R>,
) -> Result<R> {
    survey.with_sample(|sample, summary| {
        let sample = validation.iter().try_fold(sample, |sample, (x, y)| sample.with_validation(x, y))?;
        Tiling::allows(&sample, options)?;
        let table = Arc::new(Table::with_summary(&sample, options, summary, usize::MAX)?);
        visit(&Prepared::new(&table, Method::Patches.view(&table, (0..sample.outputs()).collect()))?)
    })
}
