//! A subtree of fitted patches, with what is known of their errors.

use serde::{Deserialize, Serialize};

use crate::fit::assess::{Errors, pooled};
use crate::net::{PatchNet, Patched};
use crate::partition::{Cut, Extent};
use crate::report::StopReason;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Leaf {
    pub net: PatchNet,
    /// For each output, the errors at rows that were not trained on, times the patch's weight. A blend's are no larger.
    pub errors: Vec<Errors>,
    pub rows: usize,
    /// Why it missed its target, if it did.
    pub short: Option<StopReason>,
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

    /// Puts subtrees in the places of a tree's patches. The cuts are in preorder, with none for a patch.
    pub fn grafted(
        cuts: &mut impl Iterator<Item = Option<Cut>>,
        subtrees: &mut impl Iterator<Item = Self>,
    ) -> Option<Self> {
        let Some(cut) = cuts.next()? else { return subtrees.next() };
        Some(Self::Split(cut, Box::new([Self::grafted(cuts, subtrees)?, Self::grafted(cuts, subtrees)?])))
    }

    /// Its patches, ready to evaluate in this box.
    pub fn patched(&self, extent: Extent) -> Patched {
        let cuts: Vec<_> =
            self.nodes().map(|node| if let Self::Split(cut, _) = node { Some(*cut) } else { None }).collect();
        Patched::of(&cuts, extent, self.leaves().map(|leaf| leaf.net.clone()).collect()).expect("a grown tree is whole")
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
        self.leaves().map(|leaf| leaf.errors.clone()).reduce(pooled).unwrap_or_default()
    }

    /// Why some patch missed its target: a halt, or else the reason of the one with the largest error.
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
