//! A spline model as the polynomial pieces that it equals, for its breaks and its exact calculus.

use std::borrow::Cow;

use super::{Model, Output};
use crate::error::{Error, Result};
use crate::net::{Body, SplineEvaluator, SplineForm};
use crate::partition::PartitionKind;
use crate::piecewise::Chain;
use crate::report::Break;

/// Splines, each after the outputs that it gives.
pub(crate) type Splines<'a> = Vec<(Vec<usize>, Cow<'a, SplineEvaluator>)>;

impl Model {
    /// For each input of a spline model, its distinct inner knots.
    pub fn knots(&self) -> Option<Vec<Vec<f64>>> {
        let splines = self.unclamped()?;
        let along = |(index, input): (usize, &super::Input)| {
            let axes = splines.iter().map(|(_, spline)| &spline.axes[index]);
            let mut knots: Vec<f64> = axes.flat_map(|axis| &axis.breaks[1..axis.len()]).copied().collect();
            knots.sort_by(f64::total_cmp);
            knots.dedup();
            knots.into_iter().map(|u| input.unscaled(u)).collect()
        };
        Some(self.inputs.iter().enumerate().map(along).collect())
    }

    fn unclamped(&self) -> Option<Splines<'_>> {
        let parts = self.body.parts(self.n_outputs()).into_iter();
        parts
            .map(|(own, part)| if let Body::Spline(spline) = part { Some((own, Cow::Borrowed(spline))) } else { None })
            .collect()
    }

    /// Splines that equal the model, or why it has none for some purpose. In one input, bounds cut the pieces.
    pub(crate) fn splines(&self, purpose: &str) -> Result<Splines<'_>> {
        let splines = self.unclamped().filter(|_| !self.bounded || self.n_inputs() == 1).ok_or_else(|| {
            Error::Unsupported(match self.kind() {
                PartitionKind::Spline => {
                    format!("{purpose} is not exact under log scales, rtol, or bounds in several inputs")
                }
                kind => format!(
                    "{purpose} needs a spline model, and this one's partition is {kind}; fit with partition \"spline\""
                ),
            })
        })?;
        if !self.bounded {
            return Ok(splines);
        }
        let mut clamped = Vec::new();
        for (outputs, spline) in splines {
            let chain = spline.chain();
            clamped.extend(outputs.iter().enumerate().map(|(index, &output)| {
                let Output { offset, scale, .. } = self.outputs[output];
                let (low, high) = self.outputs[output].range();
                let held = chain.select(&[index]).clamped(((low - offset) / scale, (high - offset) / scale));
                (vec![output], Cow::Owned(SplineEvaluator::new(SplineForm::Chain(held))))
            }));
        }
        Ok(clamped)
    }

    /// In a fitted spline model of one input, where the pieces of any output meet.
    pub(super) fn breaks(&self) -> Vec<Break> {
        let splines = if self.n_inputs() == 1 { self.splines("").unwrap_or_default() } else { Vec::new() };
        let fitted = splines.iter().filter(|(_, spline)| !matches!(spline.form, SplineForm::Grid(_)));
        let joints = Chain::all_joints(&fitted.map(|(_, spline)| spline.chain()).collect::<Vec<_>>());
        joints.into_iter().map(|(u, continuity)| Break { x: self.inputs[0].unscaled(u), continuity }).collect()
    }
}
