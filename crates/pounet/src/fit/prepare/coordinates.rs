//! The net's coordinates: scaled inputs, their logs or their places on a circle, and scaled outputs or their logs.

use std::f64::consts::TAU;

use super::table::Table;
use crate::error::{Result, require};
use crate::fit::options::FitOptions;
use crate::limits::MAX_VALUE;
use crate::model::{Input, Output};
use crate::net::{Body, Exponential, Feature, Map, Warped};

/// Sample gaps in the margin. A fresh point from the same source lies beyond it about e⁻¹⁰ times as
/// often as it lies beyond the data.
const MARGIN_GAPS: f64 = 10.0;
/// The largest margin, as a share of the range.
const WIDEST_MARGIN: f64 = 0.1;

/// What becomes [−1, 1].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scaling {
    /// The data's box.
    Data,
    /// The domain, so that tables on one domain share their coordinates.
    Domain,
    /// Nothing: inputs are scaled by a power of two alone, which keeps every digit of a break.
    Exact,
}

#[derive(Clone)]
pub(crate) struct Coordinates {
    /// As the model takes them.
    pub inputs: Vec<Input>,
    /// The net's inputs.
    pub axes: Vec<Axis>,
    pub outputs: Vec<Target>,
}

/// One input of the net: `map(rate · x)`, scaled.
#[derive(Clone)]
pub(crate) struct Axis {
    pub input: usize,
    pub map: Map,
    rate: f64,
    /// Of the mapped values.
    pub scaled: Input,
}

/// One output of the net.
#[derive(Clone)]
pub(crate) struct Target {
    /// In the table.
    pub column: usize,
    /// As the model gives it.
    pub output: Output,
    /// Under `rtol`: its sign, and the mean and spread of its log.
    log: Option<(f64, f64, f64)>,
}

/// Whether the log has finite derivatives over a range.
pub(crate) fn has_log((low, high): (f64, f64)) -> bool {
    low > 1e-100 * high.max(1.0)
}

impl Axis {
    #[inline]
    pub fn mapped(&self, x: f64) -> f64 {
        if self.map == Map::Plain { x } else { self.map.at(self.rate * x)[0] }
    }

    /// Its domain with the margin, in the net's coordinates.
    pub fn reach(&self) -> (f64, f64) {
        (self.scaled.scaled(self.scaled.reach.0), self.scaled.scaled(self.scaled.reach.1))
    }

    #[inline]
    pub fn at(&self, point: &[f64]) -> f64 {
        self.scaled.scaled(self.mapped(point[self.input]))
    }
}

impl Target {
    fn new(table: &Table<'_>, column: usize) -> Result<Self> {
        let (knowledge, moments) = (&table.options.knowledge, table.summary.moments[column]);
        let usable = |scales: &[f64]| scales.iter().copied().find(|scale| scale.is_normal()).unwrap_or(1.0);
        let name = table.data.output_names[column].clone();
        let (mut output, mut range) =
            (Output::new(name, moments.mean, usable(&[moments.deviation, moments.mean.abs()])), None);
        let log = table
            .summary
            .log_moments
            .get(column)
            .map(|log| (moments.mean.signum(), log.mean, usable(&[log.deviation])));
        if let Some((sign, ..)) = log {
            require!(moments.range.0 > 0.0 || moments.range.1 < 0.0, Data: "with rtol, {:?} must keep one sign", output.name);
            // The log of a negative output falls where it rises.
            require!(sign > 0.0 || !knowledge.is_monotone(), Conflict("rtol"): "increasing and decreasing go with rtol only for positive outputs");
            output = Output {
                relative: true,
                offset: 0.0,
                scale: usable(&[moments.deviation.hypot(moments.mean)]),
                ..output
            };
            // It keeps its sign outside the domain too.
            range = Some(if sign > 0.0 { (0.0, f64::INFINITY) } else { (f64::NEG_INFINITY, 0.0) });
        }
        let range = knowledge.bounds.get(column).or(knowledge.bounds.first()).copied().or(range);
        output.bounds = range.map(|(low, high)| [low, high].map(|end| end.is_finite().then_some(end)).into());
        Ok(Self { column, output, log })
    }

    fn scaled(&self, y: f64) -> f64 {
        match self.log {
            Some((sign, mean, spread)) => ((sign * y).max(0.0).ln() - mean) / spread,
            None => (y - self.output.offset) / self.output.scale,
        }
    }

    #[inline]
    pub fn at(&self, outputs: &[f64]) -> f64 {
        self.scaled(outputs[self.column])
    }

    /// The derivative of [`Self::at`].
    pub fn rate(&self, outputs: &[f64]) -> f64 {
        self.log.map_or(self.output.scale, |(_, _, spread)| spread * outputs[self.column]).recip()
    }

    /// The output's bounds, in the net's units.
    pub fn range(&self) -> (f64, f64) {
        let [first, second] = <[f64; 2]>::from(self.output.range()).map(|end| self.scaled(end));
        (first.min(second), first.max(second))
    }

    /// Turns an error in the net's units into one over the output's scale or, under `rtol`, over its value.
    pub fn unit(&self) -> f64 {
        self.log.map_or(1.0, |(_, _, spread)| spread)
    }
}

impl Coordinates {
    pub fn new(table: &Table<'_>, outputs: &[usize], log: &[usize], scaling: Scaling) -> Result<Self> {
        let (mut inputs, mut axes, knowledge) = (Vec::new(), Vec::new(), &table.options.knowledge);
        let is_warped = !log.is_empty() || !knowledge.periodic.is_empty() || knowledge.rtol.is_some();
        for index in 0..table.data.inputs() {
            let (name, (low, high)) = (&table.data.input_names[index], table.summary.range(index));
            require!(low == high || high - low > 1e-300, Data: "the values of {name:?} differ by less than 1e-300; rescale them");
            let mut input = describe(table, index, false, if is_warped { Scaling::Data } else { scaling });
            let axis = |map, rate, scaled| Axis { input: index, map, rate, scaled };
            if let Some(period) = knowledge.period(index) {
                let first = if low >= 0.0 && high <= period { 0.0 } else { low };
                let start = table.options.domain.as_ref().map_or(first, |domain| domain[index].0);
                let (center, radius, reach) = (start + 0.5 * period, 0.5 * period, (-MAX_VALUE, MAX_VALUE));
                input = Input { domain: (start, start + period), reach, center, radius, periodic: true, ..input };
                let unit = Input::exact(name.clone(), (-1.0, 1.0));
                axes.extend([Map::Cos, Map::Sin].map(|map| axis(map, TAU / period, unit.clone())));
            } else if log.contains(&index) {
                require!(has_log(input.domain), Option("log"): "{name:?} cannot be on a log scale, since it reaches {:?}", input.domain.0);
                let scaled = describe(table, index, true, scaling);
                let reach = (
                    scaled.reach.0.exp().min(input.domain.0),
                    scaled.reach.1.exp().min(input.reach.1).max(input.domain.1),
                );
                // A shift would round away the smallest values.
                input = Input { center: 0.0, reach, ..input };
                axes.push(axis(Map::Log, 1.0, scaled));
            } else {
                axes.push(axis(Map::Plain, 1.0, describe(table, index, false, scaling)));
            }
            inputs.push(input);
        }
        let outputs = outputs.iter().map(|&column| Target::new(table, column)).collect::<Result<_>>()?;
        Ok(Self { inputs, axes, outputs })
    }

    /// Those that a model with these columns gives its body.
    pub fn of_model(inputs: &[Input], outputs: &[Output]) -> Self {
        let axis =
            |(input, scaled): (usize, &Input)| Axis { input, map: Map::Plain, rate: 1.0, scaled: scaled.clone() };
        let target = |(column, output): (usize, &Output)| Target { column, output: output.clone(), log: None };
        let (axes, outputs) =
            (inputs.iter().enumerate().map(axis).collect(), outputs.iter().enumerate().map(target).collect());
        Self { inputs: inputs.to_vec(), axes, outputs }
    }

    /// For each output, in the net's units.
    pub fn tolerances(&self, options: &FitOptions) -> Vec<f64> {
        let tolerance = |target: &Target| {
            let absolute = options.absolute_tol(target.column).map(|atol| atol / target.output.scale);
            absolute.into_iter().chain(options.relative_tol()).fold(1e100, f64::min).max(1e-100) / target.unit()
        };
        self.outputs.iter().map(tolerance).collect()
    }

    /// For each output, the noise that the caller knows of, in the net's units.
    pub fn noise(&self, options: &FitOptions) -> Option<Vec<f64>> {
        let known =
            |target: &Target| Some(options.knowledge.noise(target.column)? / target.output.scale / target.unit());
        self.outputs.iter().map(known).collect()
    }

    /// How far an input moves from a point while the net's coordinates move by one.
    pub fn stride(&self, point: &[f64], input: usize) -> f64 {
        let speeds =
            (0..self.axes.len()).filter(|&axis| self.axes[axis].input == input).map(|axis| self.speed(point, axis));
        speeds.fold(0.0, f64::hypot).recip()
    }

    /// One component of the unit vector along which that input moves the net's coordinates.
    pub fn tangent(&self, point: &[f64], input: usize, axis: usize) -> f64 {
        if self.axes[axis].input == input { self.speed(point, axis) * self.stride(point, input) } else { 0.0 }
    }

    fn speed(&self, point: &[f64], axis: usize) -> f64 {
        let Axis { input, map, rate, scaled } = &self.axes[axis];
        rate * map.at(rate * point[*input])[1] / scaled.radius
    }

    /// Makes a net of some outputs, by their places here, take these inputs of a model and give its outputs.
    pub fn wrap(&self, inner: Body, outputs: &[usize], inputs: &[Input]) -> Body {
        let feature = |Axis { input, map, rate, scaled }: &Axis| {
            let before = (rate * inputs[*input].radius, rate * inputs[*input].center);
            match map {
                // Both shifts at once, so that a large offset costs no digits.
                Map::Plain => ((before.0, before.1 - scaled.center), (scaled.radius.recip(), 0.0)),
                _ => (before, (scaled.radius.recip(), -scaled.center / scaled.radius)),
            }
        };
        let exponential = |Target { output, log, .. }: &Target| {
            log.map(|(sign, mean, spread)| Exponential {
                sign,
                scale: spread,
                shift: mean - output.scale.ln(),
                offset: 0.0,
            })
        };
        // A method may have taken the log of an output by itself.
        let (exponentials, inner) = match inner {
            Body::Warped(warped) => (warped.exponentials, warped.inner),
            inner => (outputs.iter().filter_map(|&output| exponential(&self.outputs[output])).collect(), inner),
        };
        if exponentials.is_empty()
            && self.axes.iter().all(|axis| axis.map == Map::Plain && axis.scaled == inputs[axis.input])
        {
            return inner;
        }
        let features = self.axes.iter().map(|axis| {
            let (before, after) = feature(axis);
            Feature { input: axis.input, before, map: axis.map, after }
        });
        Body::Warped(Box::new(Warped { features: features.collect(), exponentials, inner }))
    }
}

/// An input's domain, margin and scaling, or those of its log.
fn describe(table: &Table<'_>, index: usize, is_log: bool, scaling: Scaling) -> Input {
    let map = |x: f64| if is_log { x.ln() } else { x };
    let ([lowest, highest], (first, last)) = (&table.summary.ends[index], table.domain(index));
    let (name, (low, high)) = (table.data.input_names[index].clone(), (map(lowest[0]), map(-highest[0])));
    // The ends of a given domain are meant to be the ends.
    let (below, above) = if table.options.domain.is_some() { (0.0, 0.0) } else { margins(table, index, is_log) };
    let domain = (map(first), map(last));
    let reach = (domain.0.min(low - below), domain.1.max(high + above));
    let (low, high) = if scaling == Scaling::Data { (low, high) } else { domain };
    let (center, radius) = (0.5 * (low + high), if low < high { 0.5 * (high - low) } else { 1.0 });
    match scaling {
        Scaling::Exact => Input { reach, ..Input::exact(name, domain) },
        _ => Input { name, domain, reach, center, radius, periodic: false },
    }
}

/// How far fresh values of an input may lie below and above the table's, or those of its log. A design has no margin.
pub(super) fn margins(table: &Table<'_>, index: usize, is_log: bool) -> (f64, f64) {
    let map = |x: f64| if is_log { x.ln() } else { x };
    let [lowest, highest] = &table.summary.ends[index];
    let range = if table.levels[index].are_of_a_design { 0.0 } else { map(-highest[0]) - map(lowest[0]) };
    let beyond = |ends: &[f64], sign: f64| margin(ends.iter().map(|x| map(sign * x)).collect(), range);
    if is_log || !table.is_skewed(index) {
        return (beyond(lowest, 1.0), beyond(highest, -1.0));
    }
    // Values that crowd toward zero never pass it.
    let (below, above) = margins(table, index, true);
    (-lowest[0] * (-below).exp_m1(), (-highest[0] * above.exp_m1()).min(beyond(highest, -1.0)))
}

/// The margin beyond the first of some sorted values. Values in even steps get none, since they
/// were chosen to end where they do.
fn margin(outermost: Vec<f64>, range: f64) -> f64 {
    let gaps: Vec<f64> = outermost.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    if gaps.windows(2).all(|pair| (pair[1] - pair[0]).abs() <= 0.01 * pair[0]) {
        return 0.0;
    }
    (MARGIN_GAPS * gaps.iter().sum::<f64>() / gaps.len() as f64).min(WIDEST_MARGIN * range)
}
