//! A fitted model, in the user's units.

mod bounds;
mod check;
mod columns;
mod evaluate;
mod file;
mod outside;
mod solids;
mod splines;
mod stored;
mod uncertainty;

use crate::net::{Body, Feature, Logits, Map, Region};
use crate::partition::{Metric, PartitionKind};
use crate::report::Report;

pub use check::{Check, WorstRow};
pub(crate) use columns::{Input, Output};
pub use file::write_atomically;
pub use outside::Outside;
pub(crate) use uncertainty::{RowBox, Uncertainty};

/// A partition of unity network that was fitted to data. It never changes, and may be shared
/// between threads.
///
/// Batches are flat slices that hold their rows one after another.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<Output>,
    output_axis: bool,
    outside: Outside,
    pub(crate) body: Body,
    pub(crate) report: Report,
    solids: Vec<Vec<(f64, f64)>>,
    /// Where it has data, unless that is its whole box.
    pub(crate) region: Option<Region>,
    pub(crate) uncertainty: Option<Uncertainty>,
    pub(crate) bounded: bool,
}

impl Model {
    pub(crate) fn new(
        inputs: Vec<Input>,
        outputs: Vec<Output>,
        output_axis: bool,
        outside: Outside,
        body: Body,
        mut report: Report,
    ) -> Self {
        for (_, part) in body.untamed().parts(outputs.len()) {
            if let Body::Rbf(evaluator) = part {
                evaluator.prepare_point();
            }
        }
        (report.n_params, report.cells, report.degree) = body.size();
        let mut model = Self {
            region: None,
            uncertainty: None,
            bounded: outputs.iter().any(|output| output.bounds.is_some()),
            output_axis: output_axis || outputs.len() > 1,
            inputs,
            outputs,
            outside,
            body,
            report,
            solids: Vec::new(),
        };
        model.report.breaks = model.breaks();
        model.report.log_inputs = (0..model.n_inputs())
            .filter(|&input| model.has_log(input))
            .map(|input| model.inputs[input].name.clone())
            .collect();
        model
    }

    /// How many inputs there are.
    #[inline]
    pub fn n_inputs(&self) -> usize {
        self.inputs.len()
    }

    /// How many outputs there are.
    #[inline]
    pub fn n_outputs(&self) -> usize {
        self.outputs.len()
    }

    /// The names of the inputs, in the order that evaluation expects.
    pub fn input_names(&self) -> Vec<&str> {
        self.inputs.iter().map(|input| input.name.as_str()).collect()
    }

    /// The names of the outputs.
    pub fn output_names(&self) -> Vec<&str> {
        self.outputs.iter().map(|output| output.name.as_str()).collect()
    }

    /// Whether array interfaces give results an axis for the outputs. They do for several, and for
    /// one that came as a column of a matrix.
    #[inline]
    pub fn output_axis(&self) -> bool {
        self.output_axis
    }

    /// The range of each input: the one that was given, or that of the data.
    pub fn domain(&self) -> Vec<(f64, f64)> {
        self.inputs.iter().map(|input| input.domain).collect()
    }

    /// What the model does beyond its domain and the margin around it.
    pub fn outside(&self) -> Outside {
        self.outside
    }

    /// The same model with another rule for points outside.
    #[must_use]
    pub fn with_outside(self, outside: Outside) -> Self {
        Self { outside, ..self }
    }

    /// Whether any of its nets sees an input on a log scale.
    fn has_log(&self, input: usize) -> bool {
        let is_log = |feature: &Feature| feature.map == Map::Log && feature.input == input;
        let parts = self.body.untamed().parts(self.n_outputs());
        parts.iter().any(|(_, part)| matches!(part, Body::Warped(warped) if warped.features.iter().any(is_log)))
    }

    /// How many cells the partition has, or all of them together where outputs have partitions of their own.
    pub fn cells(&self) -> usize {
        self.report.cells
    }

    /// The kind of partition.
    pub fn kind(&self) -> PartitionKind {
        match self.body.core() {
            Body::Spline(_) => PartitionKind::Spline,
            Body::Patched(_) => PartitionKind::Patches,
            Body::Kernels(_) => PartitionKind::Kriging,
            Body::Gated(gated) if gated.blend.is_none() => PartitionKind::Baseline,
            _ if self.metric().is_some() => PartitionKind::Rbf,
            _ => PartitionKind::ResNet,
        }
    }

    /// How the cells of an RBF partition measure distance.
    pub fn metric(&self) -> Option<Metric> {
        match self.body.core() {
            Body::Rbf(evaluator) => Some(evaluator.net().partition.metric()),
            Body::Gated(gated) => {
                if let Logits::Rbf(rbf) = &gated.logits {
                    Some(rbf.metric())
                } else {
                    None
                }
            }
            _ => None,
        }
    }

    /// Every trained number, the partition's included.
    pub fn n_params(&self) -> usize {
        self.report.n_params
    }

    /// Arithmetic operations for the values at one row of a batch, a fused one counted once.
    pub fn operations(&self) -> usize {
        self.body.operations()
    }

    /// What the fit achieved.
    pub fn report(&self) -> &Report {
        &self.report
    }
}
