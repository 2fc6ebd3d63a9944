//! Fits a function on [0, 1] as the papers do, and draws what came of it.

use anyhow::Result;
use pounet::{Data, FitOptions, Formula, Model};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use pounet::plot::{Panel, Scale, Style};

const ROWS: usize = 2048;
/// Far more than the papers test on, since the error of a good fit lies between a few training points.
const TEST_ROWS: usize = 200_000;
const DRAWN: usize = 1200;

/// A function with its training, validation and test points.
pub struct Target {
    pub name: String,
    formula: Formula,
    sets: [(Vec<f64>, Vec<f64>); 3],
}

pub struct Fit {
    pub model: Model,
    /// The relative L2 error at the test points.
    pub error: f64,
}

pub fn grid(count: usize) -> Vec<f64> {
    (0..count).map(|index| index as f64 / (count - 1) as f64).collect()
}

impl Target {
    pub fn new(name: &str, formula: &str) -> Result<Self> {
        let (formula, mut random) = (Formula::new(formula, &["x"])?, Xoshiro256PlusPlus::seed_from_u64(0));
        let mut draw = |count| (0..count).map(|_| random.random()).collect();
        let set = |x: Vec<f64>| formula.eval(&x).map(|y| (x, y));
        Ok(Self { name: name.into(), sets: [set(grid(ROWS))?, set(draw(ROWS))?, set(draw(TEST_ROWS))?], formula })
    }

    pub fn fit(&self, options: &FitOptions) -> Result<Fit> {
        let [training, validation, (x, y)] = &self.sets;
        let model = pounet::fit(
            &Data::new(&training.0, 1, &training.1, 1)?.with_validation(&validation.0, &validation.1)?,
            options,
        )?;
        let misses: f64 = model.eval(x)?.iter().zip(y).map(|(value, y)| (value - y).powi(2)).sum();
        Ok(Fit { model, error: (misses / y.iter().map(|y| y * y).sum::<f64>()).sqrt() })
    }

    /// The function, and a model of it.
    pub fn fit_panel(&self, title: &str, model: &Model) -> Result<Panel> {
        let (mut panel, x) = (Panel::new(title, "x", "y", Scale::Linear), grid(DRAWN));
        panel.add(Style::Reference, "target", x.iter().copied().zip(self.formula.eval(&x)?));
        panel.add(Style::Curve, "model", x.iter().copied().zip(model.eval(&x)?));
        Ok(panel)
    }

    /// A run's least mean squared error so far, at epochs that are even on a log scale.
    pub fn losses(&self, model: &Model, validation: bool) -> Vec<(f64, f64)> {
        let y = &self.sets[0].1;
        let variance =
            y.iter().map(|y| y * y).sum::<f64>() / ROWS as f64 - (y.iter().sum::<f64>() / ROWS as f64).powi(2);
        let losses = model
            .report()
            .history
            .iter()
            .flat_map(|history| if validation { &history.validation } else { &history.training });
        let least = losses.scan(f64::INFINITY, |least, loss| {
            *least = loss.min(*least);
            Some(variance * *least)
        });
        let mut points: Vec<(f64, f64)> = (1..).map(f64::from).zip(least).collect();
        points.dedup_by(|later, kept| later.0 < 1.02 * kept.0);
        points
    }
}

/// The weight of each cell of a model on [0, 1].
pub fn partition_panel(title: &str, model: &Model) -> Result<Panel> {
    let (mut panel, x) = (Panel::new(title, "x", "weight", Scale::Linear), grid(DRAWN));
    let weights = model.partition(&x)?;
    (0..model.cells()).for_each(|cell| {
        panel.add(Style::Curve, "", x.iter().copied().zip(weights[cell..].iter().copied().step_by(model.cells())))
    });
    Ok(panel)
}

pub fn loss_panel(title: &str) -> Panel {
    Panel::new(title, "epoch", "least mean squared error so far", Scale::LogLog)
}
