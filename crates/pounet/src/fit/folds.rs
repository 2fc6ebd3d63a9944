//! Which rows are kept from training, to judge it by.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::plan::Plan;
use super::table::Table;
use crate::report::Validation;
use crate::train::Rows;

/// Tables with fewer distinct rows are cross-validated.
const SMALL_TABLE: usize = 2000;
const FOLDS: usize = 5;
/// One row in so many is held out of a large table, up to [`MOST_HELD_OUT`].
const HOLDOUT_PERIOD: usize = 6;
const MOST_HELD_OUT: usize = 50_000;

/// Folds are numbered from zero. The number after the last stands for every row.
pub(super) struct Folds {
    pub validation: Validation,
    pub count: usize,
    fold_of: Vec<usize>,
}

impl Folds {
    pub fn new(plan: &Plan, table: &Table<'_>) -> Self {
        Self::with(plan, table, table.n_groups() < SMALL_TABLE)
    }

    /// At most one fold, for training that is too dear to repeat.
    pub fn single(plan: &Plan, table: &Table<'_>) -> Self {
        Self::with(plan, table, false)
    }

    fn with(plan: &Plan, table: &Table<'_>, cross_validate: bool) -> Self {
        let groups = table.n_groups();
        let (validation, period, count) = match () {
            () if !plan.validate => (Validation::TrainingRows, 1, 0),
            () if table.has_judges() => (Validation::GivenRows, 1, 1),
            () if cross_validate => (Validation::CrossValidation, groups.min(FOLDS), groups.min(FOLDS)),
            () => (Validation::Holdout, HOLDOUT_PERIOD.max(groups / MOST_HELD_OUT).min(groups), 1),
        };
        // Each run of neighbours gives one group to each fold, so no fold leaves a large hole.
        let mut random = Xoshiro256PlusPlus::seed_from_u64(plan.seed);
        let mut fold_of: Vec<usize> = (0..groups).map(|group| group % period).collect();
        fold_of.chunks_mut(period).for_each(|run| run.shuffle(&mut random));
        Self { validation, count, fold_of }
    }

    pub fn training(&self, table: &Table<'_>, fold: usize) -> Rows {
        table.merged(|group| fold == self.count || table.has_judges() || self.fold_of[group] != fold)
    }

    /// The rows that a fold holds out. Without validation, the training rows judge themselves.
    pub fn judges(&self, table: &Table<'_>, fold: usize) -> Option<Rows> {
        (fold < self.count || self.count == 0)
            .then(|| table.judges().unwrap_or_else(|| table.unmerged(|group| self.fold_of[group] == fold)))
    }
}
