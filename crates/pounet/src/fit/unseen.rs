//! Errors where `inside` is true and no row can show them: in the empty part of a given domain, and just off a sheet.

use super::prepare::{Offset, Table};
use super::tame::probes;
use crate::error::Result;
use crate::model::{Model, Outside};
use crate::report::{Norm, OutputReport, StopReason};

/// Points by which a domain is looked over.
const PROBES: usize = 4096;
/// The least slope that a function is taken to have across a sheet, in its spreads and in a box whose sides are 2 long.
const SLOPE: f64 = 1.0;

/// Raises a model's reported errors to cover those.
pub(super) fn cover(model: &mut Model, table: &Table<'_>) -> Result<()> {
    let plain = model.clone().with_outside(Outside::Linear);
    if let Some(sheet) = &table.layout().sheet {
        let off = plain.eval(&sheet.offsets.iter().flat_map(|offset| &offset.x).copied().collect::<Vec<_>>())?;
        let on = plain.eval(&sheet.offsets.iter().flat_map(|own| table.data.x(own.row as usize)).copied().collect::<Vec<_>>())?;
        let outputs = model.n_outputs();
        let error = |index: usize| {
            let (Offset { distance, across, .. }, output) = (&sheet.offsets[index / outputs], index % outputs);
            let (scale, own) = (model.outputs[output].scale, model.report.outputs[output].abs_error);
            let slope = ((off[index] - on[index]) / distance.max(1e-12)).hypot(SLOPE * scale);
            // A sheet with some thickness shows the slope across it, as well as the error on it allows.
            (slope * across).min(own * across / sheet.thickness + slope * across * across)
        };
        raise(model, &(0..off.len()).map(error).collect::<Vec<_>>(), sheet.offsets.len(), StopReason::ThinRows);
    }
    if table.options.domain.is_some() {
        let probes = probes(model, table, 2 * PROBES);
        let point = |probe: usize| model.inputs.iter().enumerate().map(|(index, input)| input.unscaled(probes.u(probe, index))).collect();
        let empty: Vec<Vec<f64>> = (0..probes.len()).step_by(2).map(point).filter(|x: &Vec<f64>| table.layout().distance(x) > 0.0).collect();
        if !empty.is_empty() && raise(model, &plain.std(&empty.concat(), None)?, PROBES, StopReason::EmptyDomain) {
            model.report.empty_part = Some(describe(model, table, &empty));
        }
    }
    Ok(())
}

/// Adds errors at some of so many points, in the outputs' units. Says whether they are now the reason that it falls short.
fn raise(model: &mut Model, errors: &[f64], points: usize, reason: StopReason) -> bool {
    let (report, mut is_cause) = (&mut model.report, false);
    for (index, (own, output)) in report.outputs.iter_mut().zip(&model.outputs).enumerate() {
        let each = || errors[index..].iter().step_by(model.outputs.len());
        let added = (each().map(|error| error * error).sum::<f64>() / points as f64).sqrt();
        let (rms, max) = (own.abs_error.hypot(added), each().copied().fold(own.abs_max_error, f64::max));
        let limits = report.tol.map(|tol| tol * output.scale).into_iter().chain(report.atol.iter().map(|atol| atol[index]));
        let is_short = if report.norm == Norm::Max { max } else { rms } > limits.fold(f64::MAX, f64::min);
        is_cause |= is_short && (report.converged || added > own.abs_error);
        *own = OutputReport { noise: own.noise, ..output.report(rms / output.scale, max / output.scale, report.tol.is_some()) };
    }
    (report.error, report.max_error) = OutputReport::worst(&report.outputs);
    if is_cause {
        (report.converged, report.stop_reason) = (false, reason);
    }
    is_cause
}

/// The inputs whose domain goes well beyond their rows or, if none does, the empty point that is furthest from any.
fn describe(model: &Model, table: &Table<'_>, empty: &[Vec<f64>]) -> String {
    let beyond = |(index, input): (usize, &crate::model::Input)| {
        let ((low, high), name) = (table.summary.range(index), input.name.escape_debug().to_string());
        let count = |is_beyond: &dyn Fn(f64) -> bool| empty.iter().filter(|x| is_beyond(x[index])).count();
        let sides = [(count(&|x| x < low), format!("{name} below {low:.3e}")), (count(&|x| x > high), format!("{name} above {high:.3e}"))];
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
