//! Finds the points near a place, by a k-d tree.

/// Points in a leaf.
const LEAF: usize = 16;

pub(crate) struct Neighbours {
    pub inputs: usize,
    /// Point after point, as they were given.
    points: Vec<f64>,
    /// The points in the order of the leaves. A node holds a range of them, and its children the halves of that.
    order: Vec<u32>,
    /// For each node, the range of its points in each input. The children of node `n` are `2n` and `2n + 1`.
    boxes: Vec<(f64, f64)>,
}

pub(crate) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

impl Neighbours {
    pub fn new(inputs: usize, points: Vec<f64>) -> Self {
        let count = points.len() / inputs;
        let boxes = vec![(f64::MAX, f64::MIN); 2 * count.div_ceil(LEAF).next_power_of_two() * inputs];
        let (mut this, mut order) =
            (Self { inputs, points, order: Vec::new(), boxes }, Vec::from_iter(0..count as u32));
        this.split(1, &mut order);
        Self { order, ..this }
    }

    fn split(&mut self, node: usize, members: &mut [u32]) {
        let (inputs, points) = (self.inputs, &self.points);
        let ranges = &mut self.boxes[node * inputs..][..inputs];
        for &member in &*members {
            let each = ranges.iter_mut().zip(&points[member as usize * inputs..]);
            each.for_each(|((low, high), &u)| (*low, *high) = (u.min(*low), u.max(*high)));
        }
        if members.len() > LEAF {
            let width = |input: &usize| ranges[*input].1 - ranges[*input].0;
            let widest = (0..inputs).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or_default();
            let (middle, at) = (members.len() / 2, |member: &u32| points[*member as usize * inputs + widest]);
            members.select_nth_unstable_by(middle, |a, b| at(a).total_cmp(&at(b)));
            let (lower, upper) = members.split_at_mut(middle);
            self.split(2 * node, lower);
            self.split(2 * node + 1, upper);
        }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn point(&self, index: usize) -> &[f64] {
        &self.points[index * self.inputs..][..self.inputs]
    }

    /// The nearest point that is allowed, and its distance. That is infinite if none is.
    pub fn nearest(&self, place: &[f64], is_allowed: impl Fn(usize) -> bool) -> (usize, f64) {
        let mut best = (0, f64::INFINITY);
        self.search(1, &self.order, place, &mut { f64::INFINITY }, &mut |index, square| {
            best = if is_allowed(index) { (index, square) } else { best };
            best.1
        });
        (best.0, best.1.sqrt())
    }

    pub fn distance(&self, place: &[f64]) -> f64 {
        self.nearest(place, |_| true).1
    }

    pub fn each_within(&self, place: &[f64], radius: f64, mut visit: impl FnMut(usize)) {
        self.search(1, &self.order, place, &mut (radius * radius), &mut |index, _| {
            visit(index);
            radius * radius
        });
    }

    /// Calls `visit` with each point whose squared distance is below the bound, which it then sets anew.
    fn search(
        &self,
        node: usize,
        members: &[u32],
        place: &[f64],
        bound: &mut f64,
        visit: &mut impl FnMut(usize, f64) -> f64,
    ) {
        if members.len() <= LEAF {
            for &member in members {
                let square = squared_distance(self.point(member as usize), place);
                *bound = if square < *bound { visit(member as usize, square) } else { *bound };
            }
            return;
        }
        let from = |node: usize| {
            let each = self.boxes[node * self.inputs..].iter().zip(place);
            each.map(|(&(low, high), &u)| (low - u).max(u - high).max(0.0).powi(2)).sum::<f64>()
        };
        let (lower, upper) = members.split_at(members.len() / 2);
        let mut halves = [(from(2 * node), 2 * node, lower), (from(2 * node + 1), 2 * node + 1, upper)];
        if halves[1].0 < halves[0].0 {
            halves.swap(0, 1);
        }
        for (square, node, members) in halves {
            if square < *bound {
                self.search(node, members, place, bound, visit);
            }
        }
    }

    /// Points that are at least a radius apart, with one within that radius of every other.
    pub fn thinned(&self, radius: f64) -> Vec<usize> {
        let (mut is_covered, mut kept) = (vec![false; self.len()], Vec::new());
        for index in self.order.iter().map(|&index| index as usize) {
            if !is_covered[index] {
                kept.push(index);
                self.each_within(self.point(index), radius, |other| is_covered[other] = true);
            }
        }
        kept
    }

    pub fn select(&self, picks: &[usize]) -> Self {
        Self::new(self.inputs, picks.iter().flat_map(|&index| self.point(index)).copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn searches_agree_with_looking_at_every_point() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        for (count, inputs) in [(1, 1), (16, 2), (17, 1), (33, 3), (1000, 2), (257, 7)] {
            let tree = Neighbours::new(inputs, (0..count * inputs).map(|_| random.random::<f64>()).collect());
            for _ in 0..50 {
                let place: Vec<f64> = (0..inputs).map(|_| random.random_range(-0.5..1.5)).collect();
                let distance = |index: usize| squared_distance(tree.point(index), &place).sqrt();
                let least = (0..count).step_by(2).map(distance).fold(f64::MAX, f64::min);
                assert_eq!(tree.nearest(&place, |index| index % 2 == 0).1, least);
                let mut within = 0;
                tree.each_within(&place, 0.6, |_| within += 1);
                assert_eq!(within, (0..count).filter(|&index| distance(index) < 0.6).count());
            }
        }
    }
}
