//! What an engineer knows of a table beside its rows.

use crate::data::Data;
use crate::error::{Result, require};
use crate::options::options;

options! {
    /// What is known of the function. Inputs are counted from zero.
    pub struct Knowledge {
        "What you know" {
            /// Some rows may be gross errors. They are left out, and listed in the report.
            robust: bool,
            /// The standard deviation of the noise, in the outputs' units: one for all, or one for each. With 0, the
            /// model passes through the rows.
            noise: Option<Vec<f64>>,
            /// The inputs in which no output ever falls. That is proved everywhere, in a model of up to three inputs.
            increasing: Vec<usize>,
            /// The inputs in which no output ever rises.
            decreasing: Vec<usize>,
            /// The range of the outputs: one for all, or one for each. A side may be open.
            bounds: Vec<(f64, f64)>,
            /// The inputs that wrap around, each with its period.
            periodic: Vec<(usize, f64)>,
            /// The inputs to put on a log scale. By default, those that it helps.
            log: Option<Vec<usize>>,
            /// The error to reach relative to each value, in the place of `tol`. An output must then keep one sign.
            rtol: Option<f64>,
        }
    }
}

impl Knowledge {
    pub(crate) fn is_monotone(&self) -> bool {
        !self.increasing.is_empty() || !self.decreasing.is_empty()
    }

    pub(crate) fn period(&self, input: usize) -> Option<f64> {
        self.periodic.iter().find(|&&(other, _)| other == input).map(|&(_, period)| period)
    }

    pub(crate) fn noise(&self, output: usize) -> Option<f64> {
        self.noise.as_ref().map(|noise| noise[output % noise.len()])
    }

    pub(super) fn check(&self, data: &Data<'_>) -> Result<()> {
        let (periodic, log): (Vec<usize>, _) =
            (self.periodic.iter().map(|&(input, _)| input).collect(), self.log.clone().unwrap_or_default());
        let lists = [
            ("increasing", &self.increasing),
            ("decreasing", &self.decreasing),
            ("periodic", &periodic),
            ("log", &log),
        ];
        for (index, (name, inputs)) in lists.iter().enumerate() {
            for &input in *inputs {
                require!(
                    input < data.inputs(),
                    Option(name): "{name} names input {input}, but they are numbered from 0 to {}",
                    data.inputs() - 1
                );
                let clashes = |(other, inputs): &&(&str, &Vec<usize>)| {
                    inputs.contains(&input) && (*name != "log" || *other == "periodic")
                };
                let clash = lists[..index].iter().find(clashes).map(|(other, _)| *other);
                require!(
                    clash.is_none(),
                    Conflict(name): "{:?} cannot be both {} and {name}",
                    data.input_names[input],
                    clash.unwrap_or_default()
                );
            }
        }
        if let Some(noise) = &self.noise {
            let outputs = data.outputs();
            require!([1, outputs].contains(&noise.len()), Option("noise"): "noise has {} values for {outputs} outputs", noise.len());
            for noise in noise {
                require!(*noise >= 0.0 && noise.is_finite(), Option("noise"): "noise must be zero or a positive number, not {noise}");
            }
        }
        for (_, period) in &self.periodic {
            require!(period.is_normal() && *period > 0.0, Option("periodic"): "a period must be a positive number, not {period}");
        }
        require!(
            [0, 1, data.outputs()].contains(&self.bounds.len()),
            Option("bounds"): "bounds has {} ranges for {} outputs",
            self.bounds.len(),
            data.outputs()
        );
        require!(
            self.bounds.iter().all(|(low, high)| low < high),
            Option("bounds"): "bounds must run from a lower number to a higher one"
        );
        require!(self.rtol.is_none_or(|rtol| rtol > 0.0 && rtol.is_finite()), Option("rtol"): "rtol must be a positive number");
        Ok(())
    }
}
