//! A net in other coordinates: logs and circles of the inputs, and logs of the outputs. Derivatives follow by
//! the chain rule.

use serde::{Deserialize, Serialize};

use super::body::Body;
use super::evaluator::Quantity;
use super::strided::{Numbers, Strided};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Map {
    Plain,
    Log,
    Cos,
    Sin,
}

/// One input of the inner net: `after(map(before(u)))`, where each of the two is a scale and a shift.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Feature {
    pub input: usize,
    pub before: (f64, f64),
    pub map: Map,
    pub after: (f64, f64),
}

impl Map {
    /// The value, the slope and the curvature.
    #[inline(always)]
    pub fn at(self, t: f64) -> [f64; 3] {
        match self {
            Self::Plain => [t, 1.0, 0.0],
            Self::Log => [t.ln(), t.recip(), -t.powi(-2)],
            Self::Cos => [t.cos(), -t.sin(), -t.cos()],
            Self::Sin => [t.sin(), t.cos(), -t.sin()],
        }
    }
}

impl Feature {
    /// As [`Map::at`].
    #[inline(always)]
    pub fn at(&self, u: f64) -> [f64; 3] {
        let (rate, [value, slope, curvature]) = (self.before.0, self.map.at(self.before.0 * u + self.before.1));
        [self.after.0 * value + self.after.1, self.after.0 * rate * slope, self.after.0 * rate * rate * curvature]
    }
}

/// An output that is `offset + sign · exp(scale · f + shift)` of the inner net's `f`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Exponential {
    pub sign: f64,
    pub scale: f64,
    pub shift: f64,
    #[serde(default)]
    pub offset: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Warped {
    pub features: Vec<Feature>,
    /// One for each output, or none.
    pub exponentials: Vec<Exponential>,
    pub inner: Body,
}

impl Warped {
    pub fn evaluate(&self, quantity: Quantity, layout: Strided, u: &[f64], out: &mut [f64]) {
        let (rows, count) = (layout.0, self.features.len());
        let (inputs, jet) = (u.len() / rows, |feature: usize, row: usize| {
            self.features[feature].at(u[self.features[feature].input * rows + row])
        });
        let v: Numbers = self
            .features
            .iter()
            .flat_map(|feature| u[feature.input * rows..][..rows].iter().map(|&u| feature.at(u)[0]))
            .collect();
        let order = match quantity {
            Quantity::Value | Quantity::Partition => 0,
            Quantity::Gradient => 1,
            Quantity::Hessian => 2,
        };
        // Derivatives need the values without their offsets.
        let exponentiate = |values: &mut [f64]| {
            for (values, Exponential { sign, scale, shift, offset }) in values.chunks_mut(rows).zip(&self.exponentials)
            {
                let offset = if order == 0 { *offset } else { 0.0 };
                values.iter_mut().for_each(|value| *value = offset + sign * (scale * *value + shift).exp());
            }
        };
        if order == 0 {
            layout.evaluate(&self.inner, quantity, &v, out);
            return if quantity == Quantity::Value {
                exponentiate(out)
            };
        }
        let outputs = out.len() / rows / inputs.pow(order);
        let inner = |quantity: Quantity, width: usize| {
            let mut results = Numbers::from_elem(0.0, outputs * width * rows);
            if width > 0 {
                layout.evaluate(&self.inner, quantity, &v, &mut results);
            }
            results
        };
        let (mut values, first) =
            (inner(Quantity::Value, usize::from(!self.exponentials.is_empty())), inner(Quantity::Gradient, count));
        let second = inner(Quantity::Hessian, if order == 2 { count * count } else { 0 });
        exponentiate(&mut values);
        out.fill(0.0);
        for row in 0..rows {
            let jets: smallvec::SmallVec<[[f64; 3]; 16]> = (0..count).map(|feature| jet(feature, row)).collect();
            for output in 0..outputs {
                let (gain, bend) = self
                    .exponentials
                    .get(output)
                    .map_or((1.0, 0.0), |own| (values[output * rows + row] * own.scale, own.scale));
                let slope = |feature: usize| first[(output * count + feature) * rows + row];
                for (k, Feature { input: i, .. }) in self.features.iter().enumerate() {
                    if order == 1 {
                        out[(output * inputs + i) * rows + row] += gain * slope(k) * jets[k][1];
                        continue;
                    }
                    for (l, Feature { input: j, .. }) in self.features.iter().enumerate() {
                        let curvature =
                            second[((output * count + k) * count + l) * rows + row] + bend * slope(k) * slope(l);
                        let own = if k == l { slope(k) * jets[k][2] } else { 0.0 };
                        out[((output * inputs + i) * inputs + j) * rows + row] +=
                            gain * (curvature * jets[k][1] * jets[l][1] + own);
                    }
                }
            }
        }
    }
}
