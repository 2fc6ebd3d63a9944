//! Which rows are kept from training, to judge it by. Every method uses the same ones.

use std::collections::HashMap;
use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::errors::{Errors, errors_on, pooled};
use super::gaps::Gaps;
use crate::net::Blockwise;
use crate::report::Validation;
use crate::train::{Rows, Watched};

const FOLDS: usize = 5;
/// A holdout takes one row in so many, up to [`MOST_HELD_OUT`].
const HOLDOUT_PERIOD: usize = 6;
const MOST_HELD_OUT: usize = 50_000;

pub(crate) struct Folds {
    /// The rows that each fold trains on, and last of all every row.
    pub training: Vec<Arc<Rows>>,
    /// The rows that judge each of the first of those.
    pub held_out: Vec<Rows>,
    pub gaps: Option<Gaps>,
}

/// How many folds there are, and the fold of each group of rows that share their inputs.
#[derive(Debug, PartialEq)]
pub(crate) struct Division {
    pub count: usize,
    pub fold_of: Vec<usize>,
}

impl Folds {
    /// `rows` makes the rows of the chosen groups, and is told whether they are for training.
    pub fn new(
        Division { count, fold_of }: &Division,
        given: Option<Rows>,
        gaps: Option<Gaps>,
        rows: impl Fn(&dyn Fn(usize) -> bool, bool) -> Rows,
    ) -> Self {
        let (count, gaps) = (*count, gaps.filter(|_| given.is_none()));
        let training = (0..count).map(|fold| rows(&|group| fold_of[group] != fold, true));
        let held_out = (0..count).map(|fold| rows(&|group| fold_of[group] == fold, false));
        Self {
            training: training.chain([rows(&|_| true, true)]).map(Arc::new).collect(),
            held_out: held_out.chain(given).collect(),
            gaps,
        }
    }

    pub fn all(&self) -> &Rows {
        &self.training[self.training.len() - 1]
    }

    /// Trains on each set of training rows at once. `train` is given the set's number too.
    pub fn each<T: Send>(&self, train: impl Fn(usize, &Rows) -> Watched<T> + Sync) -> Watched<Vec<T>> {
        self.training.par_iter().enumerate().map(|(fold, rows)| train(fold, rows)).collect()
    }

    /// For each output, the errors of each fold's net on the rows that it did not see, if there are any.
    pub fn errors<'a, B: Blockwise + 'a>(&self, nets: impl IntoIterator<Item = &'a B>) -> Option<Vec<Errors>> {
        let nets: Vec<&B> = nets.into_iter().collect();
        let held_out = self.held_out.iter().zip(&nets).map(|(rows, &net)| errors_on(rows, net)).reduce(pooled)?;
        let Some(gaps) = self.gaps else { return Some(held_out) };
        let on_rows = errors_on(&self.training[0], nets[0]);
        Some(
            held_out
                .iter()
                .zip(on_rows)
                .map(|(own, on_rows)| own.scaled(gaps.share(on_rows.rms(), own.rms())))
                .collect(),
        )
    }
}

impl Division {
    /// Groups that are close in order must be close in space. Those of one run stay together, and each few
    /// neighbouring runs give one to each fold, so that no fold leaves a large hole.
    pub fn new(validation: Validation, groups: usize, runs: Option<&[u64]>, seed: u64) -> Self {
        let mut numbers = HashMap::new();
        let mut number = |&run: &u64| {
            let next = numbers.len();
            *numbers.entry(run).or_insert(next)
        };
        let run_of: Option<Vec<usize>> = runs.map(|runs| runs.iter().map(&mut number).collect());
        let run_of = run_of.filter(|_| numbers.len() > 1);
        let units = if run_of.is_some() { numbers.len() } else { groups };
        let (period, count) = match validation {
            Validation::CrossValidation => (units.min(FOLDS), units.min(FOLDS)),
            Validation::Holdout => (HOLDOUT_PERIOD.max(groups / MOST_HELD_OUT).min(units), 1),
            _ => return Self { count: 0, fold_of: Vec::new() },
        };
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut folds: Vec<usize> = (0..units).map(|unit| unit % period).collect();
        folds.chunks_mut(period).for_each(|few| few.shuffle(&mut random));
        Self { count, fold_of: run_of.map(|run_of| run_of.iter().map(|&run| folds[run]).collect()).unwrap_or(folds) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_is_held_out_once_and_never_with_a_run_of_its_neighbours() {
        for (groups, seed) in (2..200).zip(0..) {
            let Division { count, fold_of } = Division::new(Validation::CrossValidation, groups, None, seed);
            let size = |fold: usize| fold_of.iter().filter(|&&own| own == fold).count();
            assert_eq!((0..count).map(size).sum::<usize>(), groups);
            assert!((0..count).all(|fold| (groups / count..=groups.div_ceil(count)).contains(&size(fold))));
            assert!(fold_of.windows(3).all(|run| run != [run[0]; 3]));
        }
    }

    #[test]
    fn a_holdout_is_a_sixth_up_to_its_limit_and_follows_the_seed() {
        let divided = |groups, seed| Division::new(Validation::Holdout, groups, None, seed);
        let held_out = |groups| divided(groups, 0).fold_of.iter().filter(|&&fold| fold == 0).count();
        assert_eq!([2, 6000, 1_000_000].map(held_out), [1, 1000, MOST_HELD_OUT]);
        assert_ne!(divided(60, 0), divided(60, 1));
    }

    #[test]
    fn a_run_is_held_out_whole() {
        for count in 2..30 {
            let runs: Vec<u64> = (0..500).map(|group| 7 * (group % count)).collect();
            let Division { count: folds, fold_of } =
                Division::new(Validation::CrossValidation, 500, Some(&runs), count);
            assert!((count as usize..500).all(|group| fold_of[group] == fold_of[group - count as usize]));
            assert!((0..folds).all(|fold| fold_of.contains(&fold)) && folds == FOLDS.min(count as usize));
        }
    }
}
