//! Figures: panels of curves, points and maps, drawn by kuva.

mod figure;

pub use figure::{Panel, Scale, render};

/// For each point, a number that stands for its heaviest cell, and differs much from its neighbours'.
pub fn heaviest_cells(model: &pounet::Model, x: &[f64]) -> pounet::Result<Vec<f64>> {
    let heaviest =
        |weights: &[f64]| (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or_default();
    let cells = |x: &[f64]| {
        Ok(model
            .partition(x)?
            .chunks(model.cells())
            .map(|weights| (heaviest(weights) as f64 * 0.618_034).fract())
            .collect::<Vec<_>>())
    };
    Ok(x.chunks(256 * model.n_inputs()).map(cells).collect::<pounet::Result<Vec<_>>>()?.concat())
}
