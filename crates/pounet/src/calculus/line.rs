//! The calculus of spline models in one input.

use crate::error::{Error, Result, require};
use crate::limits::{MAX_DEGREE, MAX_TABLE};
use crate::model::{Model, Output, Outside};
use crate::net::{Body, SplineForm};
use crate::piecewise::{Chain, Continuity, Piece};
use crate::polynomial::series;
use crate::report::{Report, Validation};

/// A turning point, or an end of the domain.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Extremum {
    /// Where it is.
    pub x: f64,
    /// The value there. At a jump, it is the limit from one side.
    pub value: f64,
    /// Whether it is a maximum, and not a minimum.
    pub is_maximum: bool,
    /// Whether it is at an end of the domain.
    pub at_end: bool,
}

/// A model as powers of the distance from each piece's left end, as SciPy's `PPoly` holds them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PowerSeries {
    /// Increasing, with both ends.
    pub breaks: Vec<f64>,
    /// For each piece and output, the coefficients from the constant up.
    pub coefficients: Vec<Vec<Vec<f64>>>,
}

/// Chains, each after the outputs that it gives.
type Chains = Vec<(Vec<usize>, Chain)>;

impl Model {
    /// The derivative, as a model. A jump adds nothing to it.
    pub fn derivative(&self) -> Result<Self> {
        let (chains, input) = (self.chains("a derivative model")?, &self.inputs[0]);
        let differentiate = |_: &[usize], chain: &Chain| {
            let slopes = |(index, piece): (usize, &Piece)| {
                let of_output =
                    |series: &Vec<f64>| series::derivative(series).iter().map(|c| c / chain.radius(index)).collect();
                piece.iter().map(of_output).collect()
            };
            let pieces: Vec<Piece> = chain.pieces().iter().enumerate().map(slopes).collect();
            let joints =
                chain.joints.iter().map(|joint| Continuity::of_conditions(joint.conditions().saturating_sub(1)));
            Chain::new(chain.breaks.clone(), joints.collect(), &pieces)
        };
        let output = |output: &Output| {
            Output::new(format!("d{}/d{}", output.name, input.name), 0.0, output.scale / input.radius)
        };
        // The slope of a linear continuation is constant.
        let outside = if self.outside() == Outside::Linear { Outside::Clamp } else { self.outside() };
        self.derived(chains, differentiate, self.outputs.iter().map(output).collect(), outside)
    }

    /// The integral from the lower end of the domain, as a model.
    pub fn antiderivative(&self) -> Result<Self> {
        let (chains, input) = (self.chains("an antiderivative")?, &self.inputs[0]);
        require!(chains.iter().all(|(_, chain)| chain.degree() < MAX_DEGREE), Unsupported: "a model's degree may be at most {MAX_DEGREE}");
        let integrate = |outputs: &[usize], chain: &Chain| {
            let (mut pieces, mut totals) = (chain.pieces(), vec![0.0; outputs.len()]);
            for (index, piece) in pieces.iter_mut().enumerate() {
                for ((series, &output), total) in piece.iter_mut().zip(outputs).zip(&mut totals) {
                    series[0] += self.outputs[output].offset / self.outputs[output].scale;
                    *series = series::antiderivative(series).iter().map(|c| c * chain.radius(index)).collect();
                    series[0] += *total;
                    *total = series::value(series, 1.0);
                }
            }
            let joints = chain.joints.iter().map(|joint| Continuity::of_conditions(joint.conditions() + 1));
            Chain::new(chain.breaks.clone(), joints.collect(), &pieces)
        };
        let output =
            |output: &Output| Output::new(format!("integral of {}", output.name), 0.0, output.scale * input.radius);
        self.derived(chains, integrate, self.outputs.iter().map(output).collect(), self.outside())
    }

    /// Where one output equals `level` within the domain, in order. A jump across it is no root, and
    /// a stretch that lies on it counts once.
    pub fn roots(&self, output: usize, level: f64) -> Result<Vec<f64>> {
        require!(level.is_finite(), "the level must be a finite number, not {level}");
        let mut points = self.landmarks("finding roots", output, Some(level))?;
        let touching = |value: f64| (value - level).abs() <= self.resolution(output);
        points.iter_mut().filter(|(_, value)| !touching(*value)).for_each(|(_, value)| *value = f64::NAN);
        let runs = points.chunk_by(|a, b| a.1.is_nan() == b.1.is_nan()).filter(|run| !run[0].1.is_nan());
        Ok(runs.map(|run| run[run.len() / 2].0).collect())
    }

    /// The minima and maxima of one output, in order and by turns. The first and last are the ends of
    /// the domain, and kinks and jumps count.
    pub fn extrema(&self, output: usize) -> Result<Vec<Extremum>> {
        let points = self.landmarks("finding extrema", output, None)?;
        let extremum = |(x, value): (f64, f64), is_maximum: bool| Extremum { x, value, is_maximum, at_end: false };
        let (mut found, mut furthest, mut rising) = (Vec::new(), points[0], None);
        for &point in &points[1..] {
            let up = point.1 > furthest.1;
            if rising == Some(up) {
                furthest = point;
            } else if (point.1 - furthest.1).abs() > self.resolution(output) {
                found.push(extremum(furthest, !up));
                (furthest, rising) = (point, Some(up));
            }
        }
        found.extend(rising.is_none().then(|| extremum(points[0], false)));
        found.push(extremum(points[points.len() - 1], rising.unwrap_or(true)));
        let last = found.len() - 1;
        (found[0].at_end, found[last].at_end) = (true, true);
        Ok(found)
    }

    /// The model in powers. Pieces are halved where powers would lose digits.
    pub fn power_series(&self) -> Result<PowerSeries> {
        let (chains, input) = (self.chains("a power series")?, &self.inputs[0]);
        let breaks = chains[0].1.with_ends(&mut Chain::all_joints(chains.iter().map(|(_, chain)| chain)));
        let degree = chains.iter().map(|(_, chain)| chain.degree()).max().unwrap_or_default();
        require!(
            breaks.len() * (degree + 1) * self.n_outputs() <= 2 * MAX_TABLE,
            Unsupported: "on the breaks of all outputs together, the powers would have more than {MAX_TABLE} coefficients"
        );
        let mut pieces = vec![vec![Vec::new(); self.n_outputs()]; breaks.len() - 1];
        for (outputs, chain) in &chains {
            for (piece, own) in pieces.iter_mut().zip(chain.recut(&breaks, degree + 1)) {
                outputs.iter().zip(own).for_each(|(&output, series)| piece[output] = series);
            }
        }
        let times_offset = |series: &[f64]| {
            (0..=series.len())
                .map(|k| k.checked_sub(1).map_or(0.0, |k| series[k]) - series.get(k).unwrap_or(&0.0))
                .collect()
        };
        let powers = series::basis_images(degree, times_offset);
        let halves =
            [-0.5, 0.5].map(|shift| series::basis_images(degree, |series| series::times_linear(series, 0.5, shift)));
        let mut result = PowerSeries { breaks: vec![input.unscaled(breaks[0])], coefficients: Vec::new() };
        let mut pending: Vec<_> =
            pieces.into_iter().zip(breaks.windows(2)).map(|(piece, ends)| (piece, ends[0], ends[1])).rev().collect();
        while let Some((piece, low, high)) = pending.pop() {
            // In powers of `1 + t`, which reaches 2.
            let converted: Piece = piece.iter().map(|series| series::combination(series, &powers)).collect();
            let size = |series: &Vec<f64>| series.iter().rev().fold(0.0, |sum, c| 2.0 * sum + c.abs());
            let middle = 0.5 * (low + high);
            if low < middle
                && middle < high
                && converted.iter().zip(&piece).any(|(new, old)| size(new) > 64.0 * series::size(old).max(1.0))
            {
                let half =
                    |images: &Vec<Vec<f64>>| piece.iter().map(|series| series::combination(series, images)).collect();
                pending.extend([(half(&halves[1]), middle, high), (half(&halves[0]), low, middle)]);
                continue;
            }
            let radius = 0.5 * (high - low) * input.radius;
            let in_units = |(series, output): (&Vec<f64>, &Output)| {
                let term = |(c, k): (&f64, i32)| if *c == 0.0 { 0.0 } else { output.scale * c / radius.powi(k) } + if k == 0 { output.offset } else { 0.0 };
                series.iter().zip(0..).map(term).collect()
            };
            result.coefficients.push(converted.iter().zip(&self.outputs).map(in_units).collect());
            result.breaks.push(input.unscaled(high));
        }
        require!(
            result.coefficients.iter().flatten().flatten().all(|c| c.is_finite()),
            Unsupported: "a piece is too narrow for its powers to be finite numbers"
        );
        Ok(result)
    }

    fn chains(&self, purpose: &str) -> Result<Chains> {
        require!(self.n_inputs() == 1, Unsupported: "{purpose} needs a model of one input, and this one has {}", self.n_inputs());
        require!(self.solids().is_empty(), Unsupported: "{purpose} needs a domain with nothing cut out");
        Ok(self.splines(purpose)?.into_iter().map(|(outputs, spline)| (outputs, spline.chain())).collect())
    }

    fn derived(
        &self,
        chains: Chains,
        derive: impl Fn(&[usize], &Chain) -> Chain,
        outputs: Vec<Output>,
        outside: Outside,
    ) -> Result<Self> {
        let part = |(own, chain): (Vec<usize>, Chain)| {
            let body = Body::spline(SplineForm::Chain(derive(&own, &chain)));
            (own, body)
        };
        let body = Body::stack(chains.into_iter().map(part).collect());
        require!(
            body.is_finite() && outputs.iter().all(|output| output.scale.is_normal()),
            Unsupported: "the result is beyond the range of floating point"
        );
        let report =
            Report { validation: Validation::Source, solution: None, outliers: Vec::new(), ..self.report().clone() };
        let model = Self::new(self.inputs.clone(), outputs, self.output_axis(), outside, body, report);
        Ok(model.with_region(self.region.clone()))
    }

    /// Differences in one output that are too small to mean anything.
    fn resolution(&self, output: usize) -> f64 {
        let Output { scale, offset, .. } = self.outputs[output];
        (4.0 * self.report().outputs[output].abs_max_error).min(1e-8 * scale) + 1e-14 * (scale + offset.abs())
    }

    /// In order, with their values: the ends of the pieces, the turning points, and where `level` is crossed.
    fn landmarks(&self, purpose: &str, output: usize, level: Option<f64>) -> Result<Vec<(f64, f64)>> {
        let chains = self.chains(purpose)?;
        let found = chains.iter().find_map(|(own, chain)| Some(chain.select(&[own.binary_search(&output).ok()?])));
        let missing = || Error::Invalid(format!("there is no output {output}; the model has {}", self.n_outputs()));
        let chain = found.ok_or_else(missing)?;
        let (Output { scale, offset, .. }, mut points) = (&self.outputs[output], Vec::new());
        for (piece, ends) in chain.pieces().iter().zip(chain.breaks.windows(2)) {
            let series = &piece[0];
            let mut marks: Vec<_> = [vec![-1.0, 1.0], series::crossings(&series::derivative(series))]
                .concat()
                .into_iter()
                .map(|t| (t, offset + scale * series::value(series, t)))
                .collect();
            if let Some(level) = level {
                let lowered = [&[series[0] + (offset - level) / scale], &series[1..]].concat();
                marks.extend(series::crossings(&lowered).into_iter().map(|t| (t, level)));
            }
            marks.sort_by(|a, b| a.0.total_cmp(&b.0));
            points.extend(
                marks.into_iter().map(|(t, value)| {
                    (self.inputs[0].unscaled(0.5 * ((1.0 - t) * ends[0] + (1.0 + t) * ends[1])), value)
                }),
            );
        }
        Ok(points)
    }
}
