//! The patch partition: a tree of cuts, each of which hands over from one side to the other along a C² ramp.

use serde::{Deserialize, Serialize};

use crate::limits::MAX_PATCH_DEPTH;
use crate::polynomial::Frame;

/// A range for each input, in the net's coordinates.
pub(crate) type Extent = Vec<(f64, f64)>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cut {
    pub input: usize,
    pub at: f64,
    /// How far each side reaches past it.
    pub reach: f64,
}

impl Cut {
    /// Whether the lower and the upper side have any weight at a coordinate.
    #[inline(always)]
    pub fn sides(&self, u: f64) -> [bool; 2] {
        [u < self.at + self.reach, u > self.at - self.reach]
    }

    /// The weight of one side, with its slope and curvature.
    #[inline(always)]
    pub fn ramp(&self, upper: bool, u: f64) -> [f64; 3] {
        let rate = if upper { 0.5 } else { -0.5 } / self.reach;
        let t = (0.5 + (u - self.at) * rate).clamp(0.0, 1.0);
        let hump = t * (1.0 - t);
        [
            t * t * t * (10.0 + t * (6.0 * t - 15.0)),
            30.0 * rate * hump * hump,
            60.0 * rate * rate * hump * (1.0 - 2.0 * t),
        ]
    }
}

/// A box of the tree, with the cuts whose ramps cross it, and its side of each.
#[derive(Clone, Debug)]
pub(crate) struct Support {
    pub extent: Extent,
    pub ramps: Vec<(Cut, bool)>,
    pub depth: usize,
}

impl Support {
    pub fn new(extent: Extent) -> Self {
        Self { extent, ramps: Vec::new(), depth: 0 }
    }

    pub fn halves(&self, cut: Cut) -> [Self; 2] {
        [false, true].map(|upper| {
            let (mut extent, (low, high)) = (self.extent.clone(), self.extent[cut.input]);
            extent[cut.input] =
                if upper { (low.max(cut.at - cut.reach), high) } else { (low, high.min(cut.at + cut.reach)) };
            let crosses = |(cut, _): &(Cut, bool)| {
                extent[cut.input].0 < cut.at + cut.reach && extent[cut.input].1 > cut.at - cut.reach
            };
            let ramps = self.ramps.iter().copied().chain([(cut, upper)]).filter(crosses).collect();
            Self { extent, ramps, depth: self.depth + 1 }
        })
    }

    pub fn may_deepen(&self) -> bool {
        self.depth + 1 < MAX_PATCH_DEPTH
    }

    /// How many inputs have a range in it.
    pub fn varying(&self) -> usize {
        self.extent.iter().filter(|(low, high)| low < high).count()
    }

    /// The coordinates in which it is the unit box.
    pub fn frame(&self) -> Frame {
        let each = |&(low, high): &(f64, f64)| (0.5 * (low + high), if low < high { 0.5 * (high - low) } else { 1.0 });
        let (center, radius) = self.extent.iter().map(each).unzip();
        Frame { center, radius }
    }

    #[inline(always)]
    pub fn weight(&self, u: impl Fn(usize) -> f64) -> f64 {
        self.ramps.iter().map(|(cut, upper)| cut.ramp(*upper, u(cut.input))[0]).product()
    }
}

#[derive(Clone, Copy, Debug)]
enum Node {
    /// The lower side follows it, and the number is the upper one's.
    Split(Cut, usize),
    Patch(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Tree {
    nodes: Vec<Node>,
    /// For each patch.
    pub supports: Vec<Support>,
}

impl Tree {
    /// From cuts in preorder, with none for a patch.
    pub fn new(cuts: &[Option<Cut>], extent: Extent) -> Result<Self, String> {
        let (mut tree, mut open) =
            (Self { nodes: Vec::new(), supports: Vec::new() }, vec![(None::<usize>, Support::new(extent))]);
        for (index, cut) in cuts.iter().enumerate() {
            let (parent, support) = open.pop().ok_or("its tree of cuts ends early")?;
            if let Some(Node::Split(_, upper)) = parent.map(|parent| &mut tree.nodes[parent]) {
                *upper = index;
            }
            tree.nodes.push(cut.map_or(Node::Patch(tree.supports.len()), |cut| Node::Split(cut, 0)));
            match *cut {
                None => tree.supports.push(support),
                Some(cut)
                    if cut.input < support.extent.len()
                        && cut.at - cut.reach < cut.at + cut.reach
                        && support.depth < MAX_PATCH_DEPTH =>
                {
                    let [lower, upper] = support.halves(cut);
                    open.extend([(Some(index), upper), (None, lower)]);
                }
                Some(_) => return Err(format!("its cut {index} has no input or no width, or lies too deep")),
            }
        }
        if open.is_empty() { Ok(tree) } else { Err("its tree of cuts is not complete".into()) }
    }

    pub fn cuts(&self) -> Vec<Option<Cut>> {
        self.nodes.iter().map(|node| if let Node::Split(cut, _) = node { Some(*cut) } else { None }).collect()
    }

    /// Calls `visit` with each patch that has weight at a point.
    #[inline]
    pub fn each_patch(&self, u: &[f64], mut visit: impl FnMut(usize)) {
        self.descend(0, u, &mut visit);
    }

    fn descend(&self, mut node: usize, u: &[f64], visit: &mut impl FnMut(usize)) {
        loop {
            let (cut, upper) = match self.nodes[node] {
                Node::Patch(patch) => return visit(patch),
                Node::Split(cut, upper) => (cut, upper),
            };
            let sides = cut.sides(u[cut.input]);
            if sides == [true; 2] {
                self.descend(node + 1, u, visit);
            }
            node = if sides[1] { upper } else { node + 1 };
        }
    }
}
