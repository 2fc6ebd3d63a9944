//! One panel of each kind.

use super::panel::{Map, Panel, Scale, Style};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::net::Quantity;
use crate::piecewise::Continuity;
use crate::report::Break;

/// Points of a curve: the fewest and the most.
pub(super) const CURVE: (usize, usize) = (600, 6000);
const MOST_DOTS: usize = 2500;
/// Past so many cells or breaks, lines for them would hide the rest.
pub(super) const MOST_LINES: usize = 40;

pub(super) struct Scene<'a> {
    pub model: &'a Model,
    pub held: Vec<f64>,
    /// The rows, and the model's values there.
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub fitted: Vec<f64>,
}

impl Scene<'_> {
    /// One output's numbers among all.
    fn column<'v>(&self, values: &'v [f64], output: usize) -> impl Iterator<Item = f64> + Clone + 'v {
        values.iter().skip(output).step_by(self.model.n_outputs()).copied()
    }

    fn misses(&self, output: usize) -> impl Iterator<Item = f64> {
        self.column(&self.y, output).zip(self.column(&self.fitted, output)).map(|(actual, fitted)| actual - fitted)
    }

    fn dots(&self, panel: &mut Panel, name: &str, points: impl Iterator<Item = (f64, f64)>) {
        panel.add(
            Style::Dots,
            name,
            points.step_by((self.y.len() / self.model.n_outputs()).div_ceil(MOST_DOTS).max(1)),
        );
    }

    /// Whole rows, from the values of the inputs that vary.
    fn filled(&self, inputs: &[usize], values: &[f64]) -> Vec<f64> {
        let row = |values: &[f64]| {
            let mut row = self.held.clone();
            inputs.iter().zip(values).for_each(|(&input, &value)| row[input] = value);
            row
        };
        values.chunks(inputs.len()).flat_map(row).collect()
    }

    fn along(&self, input: usize) -> Vec<f64> {
        let (count, (low, high)) = ((8 * self.model.cells()).clamp(CURVE.0, CURVE.1), self.model.domain()[input]);
        (0..=count).map(|step| (low + (high - low) * step as f64 / count as f64).min(high)).collect()
    }

    /// A title that says where the other inputs are held.
    fn titled(&self, title: &str, inputs: &[usize]) -> String {
        let others = self
            .model
            .input_names()
            .into_iter()
            .zip(&self.held)
            .enumerate()
            .filter(|(input, _)| !inputs.contains(input));
        let others: Vec<String> = others.map(|(_, (name, value))| format!("{name} = {}", *value as f32)).collect();
        match others.len() {
            0 => title.into(),
            1 | 2 => format!("{title} at {}", others.join(", ")),
            _ => format!("{title}, with the other inputs held"),
        }
    }

    pub fn curve(&self, input: usize, output: usize) -> Result<Panel> {
        let (model, along) = (self.model, self.along(input));
        let (name, x) = (model.output_names()[output], self.filled(&[input], &along));
        let mut panel = Panel::new(&self.titled(name, &[input]), model.input_names()[input], name, Scale::Linear);
        let (values, inside) = (model.eval(&x)?, model.inside(&x)?);
        if model.report().outputs[output].noise > 1e-3 * model.outputs[output].scale
            && let Ok((low, high)) = model.interval(&x, 0.95, None)
        {
            let ends = along.iter().zip(self.column(&low, output).zip(self.column(&high, output)));
            panel.add(Style::Band, "95% of measurements", ends.flat_map(|(&x, (low, high))| [(x, low), (x, high)]));
        }
        if model.n_inputs() == 1 {
            let breaks = &model.report().breaks;
            let is_sharp = |at: &&Break| at.continuity != Continuity::Smooth;
            let most = if breaks.iter().filter(is_sharp).count() > MOST_LINES { 0 } else { MOST_LINES };
            let shown = breaks.iter().filter(|at| is_sharp(at) || breaks.len() <= MOST_LINES / 3).take(most);
            panel.add(Style::Rules, "", shown.map(|&Break { x, .. }| (x, 0.0)));
            self.dots(&mut panel, "data", self.x.iter().copied().zip(self.column(&self.y, output)));
        }
        let points = along.iter().copied().zip(self.column(&values, output)).zip(inside);
        let guesses: Vec<_> =
            points.clone().filter(|(_, inside)| !inside && model.region.is_some()).map(|own| own.0).collect();
        if !guesses.is_empty() {
            panel.add(Style::Dots, "no data here", guesses.into_iter().step_by(along.len() / 100));
        }
        let label = if panel.series.iter().any(|series| !series.name.is_empty()) { "model" } else { "" };
        panel.add(
            Style::Curve,
            label,
            points.filter(|(_, inside)| *inside || model.solids().is_empty()).map(|(point, _)| point),
        );
        Ok(panel)
    }

    pub fn weights(&self, input: usize) -> Result<Panel> {
        let (along, cells) = (self.along(input), self.model.cells());
        let weights = self.model.partition(&self.filled(&[input], &along))?;
        let mut panel = Panel::new("partition", self.model.input_names()[input], "weight", Scale::Linear);
        (0..cells).for_each(|cell| {
            panel.add(Style::Curve, "", along.iter().copied().zip(weights[cell..].iter().step_by(cells).copied()))
        });
        Ok(panel)
    }

    pub fn residuals(&self, output: usize) -> Panel {
        let mut panel = Panel::new("residuals", self.model.input_names()[0], "data less model", Scale::Linear);
        self.dots(&mut panel, "", self.x.iter().copied().zip(self.misses(output)));
        panel
    }

    pub fn agreement(&self, output: usize) -> Panel {
        let (mut panel, actual) = (
            Panel::new(self.model.output_names()[output], "actual", "predicted", Scale::Linear),
            self.column(&self.y, output),
        );
        self.dots(&mut panel, "", actual.clone().zip(self.column(&self.fitted, output)));
        panel.add(
            Style::Curve,
            "",
            [actual.clone().fold(f64::MAX, f64::min), actual.fold(f64::MIN, f64::max)].map(|end| (end, end)),
        );
        panel
    }

    /// It is blank where the domain is cut out, or the model has no data, unless that is all of it.
    pub fn map(&self, title: &str, inputs: [usize; 2], values: &dyn Fn(&[f64]) -> Result<Vec<f64>>) -> Result<Panel> {
        let (names, domain) = (self.model.input_names(), self.model.domain());
        if let Some(&input) = inputs.iter().find(|&&input| domain[input].0 == domain[input].1) {
            return Err(Error::Invalid(format!(
                "{:?} is constant, so there is no map; name the other input alone",
                names[input]
            )));
        }
        let blanked = |points: &[f64]| {
            let x = self.filled(&inputs, points);
            let inside = self.model.inside(&x)?;
            let has_holes = !self.model.solids().is_empty() || self.model.region.is_some() && inside.contains(&true);
            let each = values(&x)?.into_iter().zip(inside);
            Ok(each.map(|(value, inside)| if inside || !has_holes { value } else { f64::NAN }).collect())
        };
        Panel::map(
            &self.titled(title, &inputs),
            inputs.map(|input| names[input]),
            inputs.map(|input| domain[input]),
            &blanked,
        )
    }

    pub fn surface(&self, inputs: [usize; 2], output: usize) -> Result<Panel> {
        self.map(self.model.output_names()[output], inputs, &|x| {
            Ok(self.column(&self.model.eval(x)?, output).collect())
        })
    }

    /// With no rows to compare with, the model's own estimate of its error; or for a PDE, where the flux is.
    pub fn doubt_or_slope(&self, output: usize) -> Result<Panel> {
        let (model, name) = (self.model, self.model.output_names()[output]);
        if model.report().solution.is_none() && model.std(&self.held, None).is_ok() {
            return self.map(&format!("uncertainty of {name}"), [0, 1], &|x| {
                Ok(self.column(&model.std(x, None)?, output).collect())
            });
        }
        self.map(&format!("size of the gradient of {name}"), [0, 1], &|x| {
            let sizes: Vec<f64> = model
                .evaluate(Quantity::Gradient, x, None)?
                .chunks(2)
                .map(|slopes| slopes[0].hypot(slopes[1]))
                .collect();
            Ok(self.column(&sizes, output).collect())
        })
    }

    /// The largest error among the rows in each square.
    pub fn error_map(&self, output: usize) -> Panel {
        let (side, domain) = ((self.x.len() / 12).isqrt().clamp(8, 80), self.model.domain());
        let mut rows = vec![vec![f64::NAN; side]; side];
        for (point, miss) in self.x.chunks(2).zip(self.misses(output)) {
            let [column, row] = [0, 1].map(|input| {
                (((point[input] - domain[input].0) / (domain[input].1 - domain[input].0) * side as f64) as usize)
                    .min(side - 1)
            });
            rows[row][column] = rows[row][column].max(miss.abs());
        }
        let (names, title) =
            (self.model.input_names(), format!("largest error of {}", self.model.output_names()[output]));
        let map = Map { ranges: [domain[0], domain[1]], rows, is_nominal: false };
        Panel { map: Some(map), ..Panel::new(&title, names[0], names[1], Scale::Linear) }
    }
}
