//! Measures the noise of a long table in a few small boxes.

use rayon::prelude::*;

use super::grower::Grower;
use super::members::spread;
use super::rough::rough_fit;
use crate::fit::errors::Errors;
use crate::partition::Support;

const PROBES: usize = 7;
/// Rows for each term in a probe.
const ROWS: usize = 6;
/// A surface is rough, and not noisy, if the nearest rows predict it with this share of the error.
const ROUGH: f64 = 0.8;

impl Grower<'_> {
    /// Sets the noise of each output, and whether the surface suits kriging.
    pub fn measure_noise(&mut self, members: &[u32], support: &Support) {
        let terms = self.most_terms(support);
        let probe = |&anchor: &u32| {
            let (members, support) = self.around(anchor, ROWS * terms, members, support);
            let rows = self.table.rows(&spread(&members, 2 * ROWS * terms, self.seed).0);
            let wide: Vec<f64> = rough_fit(&rows, &support, 1e-20).variances.into_iter().map(f64::sqrt).collect();
            let (members, support) = self.around(anchor, terms, &members, &support);
            let net = rough_fit(&self.table.merged(&spread(&members, 2 * terms, self.seed).0), &support, 1.0).net;
            let fitted = self.leaf(&members, net, &support).errors;
            let is_short = wide.iter().zip(self.goals).any(|(wide, goal)| wide > goal);
            let kriged = is_short.then(|| self.kriging_errors(&members, &support)).flatten();
            let kriged = kriged.filter(|kriged| self.demerit(kriged) < self.demerit(&fitted));
            (
                wide.into_iter().zip(kriged.as_ref().unwrap_or(&fitted).iter().map(Errors::rms)).collect(),
                kriged.is_some(),
            )
        };
        let (probes, are_kriged): (Vec<Vec<(f64, f64)>>, Vec<bool>) =
            spread(members, PROBES, self.seed).0.par_iter().map(probe).unzip();
        let of_output = |output: usize| {
            let sorted = |level: fn((f64, f64)) -> f64| {
                let mut levels: Vec<f64> = probes.iter().map(|probe| level(probe[output])).collect();
                levels.sort_by(f64::total_cmp);
                levels
            };
            let (levels, ratio) = (sorted(|(wide, _)| wide), sorted(|(wide, near)| near / wide)[probes.len() / 2]);
            // Where a function is only hard, some probe finds an easy place. Noise is everywhere.
            let (low, high) = (levels[1.min(levels.len() - 1)], levels[levels.len().saturating_sub(2)]);
            match () {
                () if ratio < ROUGH => 0.5 * ratio * low,
                () if high < 1.25 * low => levels[levels.len() / 2],
                () => low,
            }
        };
        self.noise = (0..self.goals.len()).map(of_output).collect();
        self.suits_kriging = are_kriged.iter().filter(|&&is_kriged| !is_kriged).count() <= 1;
    }

    /// A box about one row that holds between one and two times so many rows.
    fn around(&self, anchor: u32, wanted: usize, members: &[u32], support: &Support) -> (Vec<u32>, Support) {
        // One pass takes a box that should hold a few times the rows, and halving does the rest.
        let inputs = support.extent.len();
        let share = 0.5 * (4.0 * wanted as f64 / members.len() as f64).powf(1.0 / inputs as f64);
        let near = |(input, &(low, high)): (usize, &(f64, f64))| {
            let (u, reach) = (self.table.u(anchor, input), share * (high - low));
            ((u - reach).max(low), (u + reach).min(high))
        };
        let mut support = Support::new(support.extent.iter().enumerate().map(near).collect());
        let holds = |&row: &u32| {
            support
                .extent
                .iter()
                .enumerate()
                .all(|(input, (low, high))| (*low..=*high).contains(&self.table.u(row, input)))
        };
        let mut members: Vec<u32> = members.iter().copied().filter(|row| *row == anchor || holds(row)).collect();
        while members.len() > 2 * wanted
            && let Some(cut) = self.table.cut_in_turn(&members, &support)
        {
            let side = usize::from(self.table.u(anchor, cut.input) > cut.at);
            (members, support) =
                (std::mem::take(&mut self.table.split(members, cut)[side]), support.halves(cut)[side].clone());
        }
        (members, support)
    }
}
