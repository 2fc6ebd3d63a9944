//! The shape of the net that a recipe asks for, checked against the limits, and drawn at random.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::StandardNormal;

use super::start::EvenCells;
use crate::error::{Result, require};
use crate::fit::methods::spline::SplineSizes;
use crate::fit::options::{Recipe, Trainer};
use crate::fit::prepare::{Plan, Prepared};
use crate::limits::{MAX_NETWORK_PARAMS, MAX_NORMALISED};
use crate::net::{Experts, Net};
use crate::partition::{Architecture, Layers, Learned, PartitionKind};
use crate::polynomial::{Frame, Polynomial, Terms};
use crate::train::{Basis, Form, Rows};

/// The most that a basis function of a steady Adam run may reach within the box.
const STEADY_GROWTH: f64 = 3000.0;

pub(super) struct Blueprint {
    pub recipe: Recipe,
    pub trainer: Trainer,
    pub cells: usize,
    pub n_params: usize,
    /// With the cells and the degree filled in where the options leave them open.
    pub plan: Plan,
    kind: PartitionKind,
    splines: Option<SplineSizes>,
}

impl Blueprint {
    pub fn new(prepared: &Prepared<'_>, kind: PartitionKind) -> Result<Self> {
        let (options, mut plan) = (prepared.table.options, prepared.plan.clone());
        if kind != PartitionKind::Spline || options.knots.is_none() {
            plan.cells.get_or_insert((prepared.len() / 8).clamp(1, 8));
        }
        plan.degree.get_or_insert(2);
        let trainer = options.recipe.trainer(Some(kind));
        let recipe = Recipe { trainer: Some(trainer), ..options.recipe };
        let splines = (kind == PartitionKind::Spline).then(|| SplineSizes::new(prepared, &plan)).transpose()?;
        let cells = if kind == PartitionKind::Baseline { 1 } else { plan.cells.unwrap_or(1) };
        let mut this = Self { recipe, trainer, cells, n_params: 0, kind, plan: plan.clone(), splines };
        let terms = Terms::count_total_degree(plan.degree.unwrap_or(0), &plan.caps).saturating_mul(cells);
        let (terms, partition) = match kind {
            PartitionKind::Rbf => (terms, plan.gate_params()),
            PartitionKind::ResNet => (terms, this.architecture().n_params()),
            PartitionKind::Baseline => (0, this.architecture().n_params()),
            PartitionKind::Spline | PartitionKind::Patches | PartitionKind::Kriging => {
                this.splines.as_ref().map_or((0, 0), SplineSizes::first_size)
            }
        };
        require!(
            partition <= MAX_NETWORK_PARAMS,
            Option("width"): "this network has {partition} parameters, and the limit is {MAX_NETWORK_PARAMS}"
        );
        this.n_params = plan.check_size(terms, partition, if trainer == Trainer::Varpro { partition } else { 0 })?;
        let batch =
            if this.trainer == Trainer::Adam { this.batch_size().max(8192) } else { usize::MAX }.min(prepared.len());
        require!(
            !recipe.batch_norm || batch * this.architecture().tape_len() <= MAX_NORMALISED,
            Option("batch_norm"): "batch_norm would hold {batch} rows of every unit, which is more than {MAX_NORMALISED} numbers"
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
            outputs: if residual { self.cells } else { self.plan.outputs() },
            activation: self.recipe.activation.unwrap_or_default(),
            residual,
        }
    }

    /// A net with zero coefficients. `jitter` makes its first cells uneven.
    pub fn net(&self, rows: &Rows, jitter: f64, random: &mut Xoshiro256PlusPlus) -> Net<Learned> {
        let (plan, gate) = (&self.plan, self.recipe.gate.unwrap_or_default());
        let (terms, unit) = (Terms::total_degree(plan.degree.unwrap_or(0), &plan.caps), Frame::unit(rows.inputs()));
        let (partition, mut frames) = if let Some(splines) = &self.splines {
            let Net { partition, polynomials } = splines.first_net(rows);
            (Learned::Spline(partition), polynomials.into_iter().map(|cell| cell.frame).collect())
        } else if self.kind == PartitionKind::Rbf {
            let even = EvenCells::new(rows, self.cells, jitter, random);
            (Learned::Rbf(even.rbf(plan.metric, &plan.varies()), gate), even.frames)
        } else {
            let (mut layers, mut frames) = (Layers::boxed(self.architecture(), random), vec![unit.clone(); self.cells]);
            if self.recipe.steady || self.trainer == Trainer::Varpro {
                let even = EvenCells::new(rows, self.cells, jitter, random);
                even.teach(&mut layers, rows);
                frames = even.frames;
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
