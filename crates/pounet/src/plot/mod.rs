//! Chooses and computes the pictures of a model. The command and the Python package draw them.

mod panel;
mod scene;

use crate::data::Data;
use crate::error::{Error, Result, require};
use crate::model::Model;
pub use panel::{Map, Panel, Scale, Series, Style};
use scene::{CURVE, MOST_LINES, Scene};

const MOST_MAPPED_CELLS: usize = 20_000;
/// Unless they are named.
const MOST_OUTPUTS: usize = 4;
const MOST_SLICES: usize = 12;

/// Which part of a model to show.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// The inputs that vary. Two give maps, and any other number a curve each. By default, all.
    pub inputs: Vec<String>,
    /// By default, the first four.
    pub outputs: Vec<String>,
    /// Where the other inputs are held. By default, in the middle of their ranges.
    pub at: Vec<(String, f64)>,
}

impl Model {
    /// The panels that show the model, beside some rows if they are given.
    pub fn panels(&self, view: &View, data: Option<&Data<'_>>) -> Result<Vec<Panel>> {
        let inputs = chosen("input", &view.inputs, &self.input_names(), MOST_SLICES)?;
        let mut held: Vec<f64> = self.domain().iter().map(|(low, high)| 0.5 * (low + high)).collect();
        for (name, value) in &view.at {
            require!(value.is_finite(), "{name:?} cannot be held at {value}");
            held[position("input", name, &self.input_names())?] = *value;
        }
        let (mut x, mut y) = (Vec::new(), Vec::new());
        if let Some(data) = data {
            let (own, found) = ((self.n_inputs(), self.n_outputs()), (data.inputs(), data.outputs()));
            require!(own == found, "the model's inputs and outputs number {own:?}, and the data's {found:?}");
            for row in (0..data.rows()).filter(|&row| data.is_usable(row)) {
                x.extend(data.x(row));
                y.extend(data.y(row));
            }
        }
        let model = &self.clone().with_outside(crate::Outside::Linear);
        let scene = Scene { model, held, fitted: model.eval(&x)?, x, y };
        let (mut panels, is_whole) = (Vec::new(), inputs.len() == self.n_inputs() && inputs.len() <= 2);
        for output in chosen("output", &view.outputs, &self.output_names(), MOST_OUTPUTS)? {
            match inputs[..] {
                [first, second] => panels.push(scene.surface([first, second], output)?),
                _ => inputs.iter().try_for_each(|&input| scene.curve(input, output).map(|panel| panels.push(panel)))?,
            }
            panels.extend(match (scene.y.is_empty(), is_whole, inputs.len()) {
                (false, true, 1) => Some(scene.residuals(output)),
                (false, true, _) => Some(scene.error_map(output)),
                (false, false, _) => Some(scene.agreement(output)),
                (true, true, 2) => Some(scene.doubt_or_slope(output)?),
                (true, ..) => None,
            });
        }
        match inputs[..] {
            [input] if self.cells() <= MOST_LINES => panels.push(scene.weights(input)?),
            [first, second] if self.cells() <= MOST_MAPPED_CELLS => {
                panels.push(scene.map("heaviest cell", [first, second], &|x| model.heaviest_cells(x))?.nominal());
            }
            _ => {}
        }
        if let Some(history) = &self.report().history {
            let mut panel = Panel::new("training", "epoch", "mean squared error over variance", Scale::LogY);
            for (name, losses) in [("training", &history.training), ("validation", &history.validation)] {
                let points = (1..).zip(losses).map(|(epoch, &loss)| (f64::from(epoch), loss));
                panel.add(Style::Curve, name, points.step_by(losses.len().div_ceil(CURVE.1).max(1)));
            }
            panels.push(panel);
        }
        Ok(panels)
    }

    /// For each row of `x`, a number from 0 to 1 that stands for its heaviest cell, and differs much from its neighbours'.
    pub fn heaviest_cells(&self, x: &[f64]) -> Result<Vec<f64>> {
        let heaviest =
            |weights: &[f64]| (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or_default();
        let cells = |x: &[f64]| {
            Ok(self
                .partition(x)?
                .chunks(self.cells())
                .map(|weights| (heaviest(weights) as f64 * 0.618_034).fract())
                .collect::<Vec<_>>())
        };
        Ok(x.chunks(256 * self.n_inputs()).map(cells).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// How many of some panels stand side by side.
pub fn columns(panels: &[Panel]) -> usize {
    if panels.len() == 4 { 2 } else { panels.len().clamp(1, 3) }
}

fn position(kind: &str, name: &str, known: &[&str]) -> Result<usize> {
    let found = known.iter().position(|known| *known == name);
    found.ok_or_else(|| Error::Invalid(format!("the model has no {kind} {name:?}; its {kind}s are {known:?}")))
}

fn chosen(kind: &str, names: &[String], known: &[&str], most: usize) -> Result<Vec<usize>> {
    if let Some(index) = (0..names.len()).find(|&index| names[..index].contains(&names[index])) {
        return Err(Error::Invalid(format!("the {kind} {:?} is named twice", names[index])));
    }
    if names.is_empty() {
        Ok((0..known.len().min(most)).collect())
    } else {
        names.iter().map(|name| position(kind, name, known)).collect()
    }
}
