//! A subtree of fitted patches, with what is known of their errors.

use serde::{Deserialize, Serialize};

use crate::fit::errors::Errors;
use crate::net::PatchNet;
use crate::partition::Cut;
use crate::report::StopReason;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Leaf {
    pub net: PatchNet,
    /// For each output, the errors at rows that were not trained on, times the patch's weight. A blend's are no larger.
    pub errors: Vec<Errors>,
    pub rows: usize,
    /// Why it missed its goal, if it did.
    pub short: Option<StopReason>,
    /// Whether it grows far beyond its rows somewhere in its box.
    pub is_wild: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Grown {
    Leaf(Leaf),
    Split(Cut, Box<[Grown; 2]>),
}

impl Grown {
    /// The nodes in preorder.
    fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || {
            let node = open.pop()?;
            if let Self::Split(_, halves) = node {
                open.extend(halves.iter().rev());
            }
            Some(node)
        })
    }

    /// In preorder, with none for a patch.
    pub fn cuts(&self) -> Vec<Option<Cut>> {
        self.nodes().map(|node| if let Self::Split(cut, _) = node { Some(*cut) } else { None }).collect()
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.nodes().filter_map(|node| if let Self::Leaf(leaf) = node { Some(leaf) } else { None })
    }

    /// A cut has two.
    pub fn n_params(&self) -> usize {
        self.leaves().map(|leaf| leaf.net.n_params() + 2).sum::<usize>() - 2
    }

    /// For each output.
    pub fn errors(&self) -> Vec<Errors> {
        let pooled =
            |sums: Vec<Errors>, more: Vec<Errors>| sums.into_iter().zip(more).map(|(a, b)| a.pooled(b)).collect();
        self.leaves().map(|leaf| leaf.errors.clone()).reduce(pooled).unwrap_or_default()
    }

    /// Why some patch missed its goal: a halt, or else the reason of the one with the largest error.
    pub fn shortfall(&self) -> Option<StopReason> {
        let rank = |leaf: &Leaf| {
            let squares: f64 = leaf.errors.iter().map(|errors| errors.rms().powi(2) * leaf.rows as f64).sum();
            if matches!(leaf.short, Some(StopReason::TimeLimit | StopReason::Stopped)) {
                f64::INFINITY
            } else {
                squares
            }
        };
        self.leaves().filter(|leaf| leaf.short.is_some()).max_by(|a, b| rank(a).total_cmp(&rank(b)))?.short
    }
}
