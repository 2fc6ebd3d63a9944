//! Which rows are kept from training, to judge it by. Every method uses the same ones.

use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::errors::{Errors, errors_on, pooled};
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
}

impl Folds {
    /// `rows` makes the rows of the chosen groups, and is told whether they are for training. Groups that are
    /// close in order must be close in space.
    pub fn new(
        validation: Validation,
        groups: usize,
        seed: u64,
        given: Option<Rows>,
        rows: impl Fn(&dyn Fn(usize) -> bool, bool) -> Rows,
    ) -> Self {
        let (count, fold_of) = assign(validation, groups, seed);
        let training = (0..count).map(|fold| rows(&|group| fold_of[group] != fold, true));
        let held_out = (0..count).map(|fold| rows(&|group| fold_of[group] == fold, false));
        Self {
            training: training.chain([rows(&|_| true, true)]).map(Arc::new).collect(),
            held_out: held_out.chain(given).collect(),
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
        self.held_out.iter().zip(nets).map(|(rows, net)| errors_on(rows, net)).reduce(pooled)
    }
}

/// The number of folds, and each group's fold. Each run of neighbours gives one group to each fold, so that no
/// fold leaves a large hole.
fn assign(validation: Validation, groups: usize, seed: u64) -> (usize, Vec<usize>) {
    let (period, count) = match validation {
        Validation::CrossValidation => (groups.min(FOLDS), groups.min(FOLDS)),
        Validation::Holdout => (HOLDOUT_PERIOD.max(groups / MOST_HELD_OUT).min(groups), 1),
        _ => return (0, Vec::new()),
    };
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut fold_of: Vec<usize> = (0..groups).map(|group| group % period).collect();
    fold_of.chunks_mut(period).for_each(|run| run.shuffle(&mut random));
    (count, fold_of)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_is_held_out_once_and_never_with_a_run_of_its_neighbours() {
        for (groups, seed) in (2..200).zip(0..) {
            let (count, fold_of) = assign(Validation::CrossValidation, groups, seed);
            let size = |fold: usize| fold_of.iter().filter(|&&own| own == fold).count();
            assert_eq!((0..count).map(size).sum::<usize>(), groups);
            assert!((0..count).all(|fold| (groups / count..=groups.div_ceil(count)).contains(&size(fold))));
            assert!(fold_of.windows(3).all(|run| run != [run[0]; 3]));
        }
    }

    #[test]
    fn a_holdout_is_a_sixth_up_to_its_limit_and_follows_the_seed() {
        let held_out = |groups| assign(Validation::Holdout, groups, 0).1.iter().filter(|&&fold| fold == 0).count();
        assert_eq!([2, 6000, 1_000_000].map(held_out), [1, 1000, MOST_HELD_OUT]);
        assert_ne!(assign(Validation::Holdout, 60, 0), assign(Validation::Holdout, 60, 1));
    }
}
