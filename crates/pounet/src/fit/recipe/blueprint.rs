//! The shape of the net that a recipe asks for, checked against the limits, and drawn at random.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::StandardNormal;

use super::options::{Recipe, Trainer};
use super::start::Tiling;
use crate::error::{Result, require};
use crate::fit::options::FitOptions;
use crate::fit::plan::Plan;
use crate::fit::splines::SplinePlan;
use crate::fit::table::Table;
use crate::limits::{MAX_NETWORK_PARAMS, MAX_NORMALISED, MAX_UNKNOWNS};
use crate::net::{Experts, Net};
use crate::partition::{Architecture, Layers, Learned, PartitionKind};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::train::{Basis, Form, Rows};

/// The most that a basis function of a steady Adam run may reach within the box.
const STEADY_GROWTH: f64 = 3000.0;

pub(in crate::fit) struct Blueprint<'a> {
    pub recipe: Recipe,
    pub trainer: Trainer,
    pub cells: usize,
    pub n_params: usize,
    kind: PartitionKind,
    plan: &'a Plan,
    splines: Option<SplinePlan<'a>>,
}

impl<'a> Blueprint<'a> {
    /// Fills in the cells and the degree where the options leave them open.
    pub fn complete(plan: &mut Plan, table: &Table<'_>, options: &FitOptions, kind: PartitionKind) {
        if kind != PartitionKind::Spline || options.knots.is_none() {
            plan.cells.get_or_insert((table.n_groups() / 8).clamp(1, 8));
        }
        plan.degree.get_or_insert(2);
    }

    pub fn new(plan: &'a Plan, table: &Table<'_>, options: &FitOptions, kind: PartitionKind) -> Result<Self> {
        let (trainer, outputs) = (options.recipe.trainer(Some(kind)), plan.tolerance.len());
        let recipe = Recipe { trainer: Some(trainer), ..options.recipe };
        let splines = (kind == PartitionKind::Spline).then(|| SplinePlan::new(table, plan, options)).transpose()?;
        let cells = if kind == PartitionKind::Baseline { 1 } else { plan.cells.unwrap_or(1) };
        let mut this = Self { recipe, trainer, cells, n_params: 0, kind, plan, splines };
        let terms = Terms::count_total_degree(plan.degree.unwrap_or(0), &plan.caps).saturating_mul(cells);
        let (terms, partition) = match kind {
            PartitionKind::Rbf => (terms, plan.gate_params()),
            PartitionKind::ResNet => (terms, this.architecture().n_params()),
            PartitionKind::Baseline => (0, this.architecture().n_params()),
            PartitionKind::Spline | PartitionKind::Patches => {
                this.splines.as_ref().map_or((0, 0), SplinePlan::first_size)
            }
        };
        let solved = terms.saturating_add(if this.trainer == Trainer::Varpro { partition } else { 0 });
        require!(
            solved <= MAX_UNKNOWNS,
            "this net needs {solved} unknowns an output in its solves, and the limit is {MAX_UNKNOWNS}"
        );
        require!(
            partition <= MAX_NETWORK_PARAMS,
            "this network has {partition} parameters, and the limit is {MAX_NETWORK_PARAMS}"
        );
        this.n_params = terms * outputs + partition;
        require!(
            this.n_params <= plan.max_params,
            "this net has {} parameters, but max_params is {}",
            this.n_params,
            plan.max_params
        );
        let batch =
            if this.trainer == Trainer::Adam { this.batch_size().max(8192) } else { usize::MAX }.min(table.n_groups());
        require!(
            !recipe.batch_norm || batch * this.architecture().tape_len() <= MAX_NORMALISED,
            "batch_norm would hold {batch} rows of every unit, which is more than {MAX_NORMALISED} numbers"
        );
        Ok(this)
    }

    pub fn batch_size(&self) -> usize {
        self.recipe.batch_size.unwrap_or(128)
    }

    fn architecture(&self) -> Architecture {
        let residual = self.kind == PartitionKind::ResNet;
        Architecture {
            inputs: self.plan.caps.len(),
            width: self.recipe.width.unwrap_or(8),
            depth: self.recipe.depth.unwrap_or(10),
            outputs: if residual { self.cells } else { self.plan.tolerance.len() },
            activation: self.recipe.activation.unwrap_or_default(),
            residual,
        }
    }

    /// A net with zero coefficients. `jitter` makes its first cells uneven.
    pub fn net(&self, rows: &Rows, jitter: f64, random: &mut Xoshiro256PlusPlus) -> Net<Learned> {
        let (plan, gate) = (self.plan, self.recipe.gate.unwrap_or_default());
        let (terms, unit) = (Terms::total_degree(plan.degree.unwrap_or(0), &plan.caps), Frame::unit(rows.inputs()));
        let (partition, mut frames) = if let Some(splines) = &self.splines {
            let Net { partition, polynomials } = splines.first_net(rows);
            (Learned::Spline(partition), polynomials.into_iter().map(|cell| cell.frame).collect())
        } else if self.kind == PartitionKind::Rbf {
            let (tiling, varies) =
                (Tiling::new(rows, self.cells, jitter, random), plan.caps.iter().map(|&cap| cap > 0));
            (Learned::Rbf(tiling.rbf(plan.metric, &varies.collect::<Vec<_>>()), gate), tiling.frames)
        } else {
            let (mut layers, mut frames) = (Layers::boxed(self.architecture(), random), vec![unit.clone(); self.cells]);
            if self.recipe.steady || self.trainer == Trainer::Varpro {
                let tiling = Tiling::new(rows, self.cells, jitter, random);
                tiling.teach(&mut layers, rows);
                frames = tiling.frames;
            }
            (Learned::ResNet(layers, gate, 0), frames)
        };
        // Beyond a cell's own frame, coefficients that Adam draws or steps make its polynomial huge.
        let spills =
            self.trainer == Trainer::Adam && !matches!(&partition, Learned::Spline(spline) if spline.mixing.is_none());
        if self.recipe.basis == Some(Basis::Taylor) || spills && !self.recipe.steady {
            frames.fill(unit);
        } else if spills {
            let least = 2.0 / (STEADY_GROWTH.acosh() / terms.degree().max(1) as f64).cosh();
            frames
                .iter_mut()
                .flat_map(|frame| &mut frame.radius)
                .for_each(|radius| *radius = radius.max(least.min(1.0)));
        }
        Net {
            partition,
            polynomials: frames
                .into_iter()
                .map(|frame| Polynomial::zero(frame, terms.clone(), rows.outputs()))
                .collect(),
        }
    }

    /// What a gradient trainer starts from, with coefficients from a standard normal.
    pub fn form(&self, rows: &Rows, random: &mut Xoshiro256PlusPlus) -> Form {
        if self.kind == PartitionKind::Baseline {
            return Form::Baseline(Layers::boxed(self.architecture(), random));
        }
        let Net { partition, polynomials } = self.net(rows, 0.1, random);
        let mut experts = Experts::new(&polynomials);
        experts.coefficients.fill_with(|| random.sample(StandardNormal));
        Form::Blend(partition, experts)
    }
}
