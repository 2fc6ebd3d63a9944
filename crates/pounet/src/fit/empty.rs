//! The error in the empty part of a given domain, which is inside though no row can show it.

use super::prepare::Table;
use crate::error::Result;
use crate::model::Model;
use crate::report::{Norm, OutputReport, StopReason};

/// Points by which a domain is looked over.
const PROBES: usize = 4096;

/// Raises a model's reported errors by its own doubt there.
pub(super) fn cover(model: &mut Model, table: &Table<'_>) -> Result<()> {
    let points = table.layout().all_over(&model.inputs, PROBES, 0.0);
    let empty: Vec<Vec<f64>> = points.into_iter().filter(|x| table.layout().distance(x) > 0.0).collect();
    if !empty.is_empty() && raise(model, &model.std(&empty.concat(), None)?) {
        (model.report.converged, model.report.stop_reason) = (false, StopReason::EmptyDomain);
        model.report.empty_part = Some(describe(model, table, &empty));
    }
    Ok(())
}

/// Adds errors at some of the points, in the outputs' units. Says whether they are now the reason that it falls short.
fn raise(model: &mut Model, errors: &[f64]) -> bool {
    let (report, mut is_cause) = (&mut model.report, false);
    for (index, (own, output)) in report.outputs.iter_mut().zip(&model.outputs).enumerate() {
        let each = || errors[index..].iter().step_by(model.outputs.len());
        let added =
            output.scale * (each().map(|error| (error / output.scale).powi(2)).sum::<f64>() / PROBES as f64).sqrt();
        let (rms, max) = (own.abs_error.hypot(added), each().copied().fold(own.abs_max_error, f64::max));
        let limits =
            report.tol.map(|tol| tol * output.scale).into_iter().chain(report.atol.iter().map(|atol| atol[index]));
        let is_short = if report.norm == Norm::Max { max } else { rms } > limits.fold(f64::MAX, f64::min);
        is_cause |= is_short && (report.converged || added > own.abs_error);
        *own = OutputReport {
            noise: own.noise,
            error_near_rows: own.error_near_rows.or((added > own.abs_error).then_some(own.error)),
            ..output.report(rms / output.scale, max / output.scale, report.tol.is_some())
        };
    }
    (report.error, report.max_error) = OutputReport::worst(&report.outputs);
    is_cause
}

/// The inputs whose domain goes well beyond their rows or, if none does, the empty point that is furthest from any.
fn describe(model: &Model, table: &Table<'_>, empty: &[Vec<f64>]) -> String {
    let beyond = |(index, input): (usize, &crate::model::Input)| {
        let ((low, high), name) = (table.summary.range(index), input.name.escape_debug().to_string());
        let count = |is_beyond: &dyn Fn(f64) -> bool| empty.iter().filter(|x| is_beyond(x[index])).count();
        let sides = [
            (count(&|x| x < low), format!("{name} below {low:.3e}")),
            (count(&|x| x > high), format!("{name} above {high:.3e}")),
        ];
        sides.into_iter().filter(|(count, _)| 10 * count > empty.len()).map(|(_, text)| text)
    };
    let sides: Vec<String> = model.inputs.iter().enumerate().flat_map(beyond).collect();
    if !sides.is_empty() {
        return sides.join(", or ");
    }
    let furthest = empty.iter().max_by(|a, b| table.layout().distance(a).total_cmp(&table.layout().distance(b)));
    let each = furthest.into_iter().flatten().zip(&model.inputs);
    each.map(|(x, input)| format!("{} near {x:.3e}", input.name.escape_debug())).collect::<Vec<_>>().join(" and ")
}
