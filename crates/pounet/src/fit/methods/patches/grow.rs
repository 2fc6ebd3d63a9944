//! Grows the tree of patches: a polynomial for each box, which is cut in two while that is not enough.

use super::first_look::Look;
use super::grower::{FIRST_ROWS, Grower};
use super::grown::{Grown, Leaf};
use super::kriging;
use super::leaf::NOISY_ROWS;
use crate::fit::assess::{Errors, pooled};
use crate::partition::{Cut, Support};
use crate::polynomial::{Polynomial, terms};
use crate::report::StopReason;

/// Prices that are tried for a limit on the parameters.
const PRICES: usize = 12;
/// Rows for each term, beyond which averaging the noise further is not worth its time.
const AVERAGED_ROWS: usize = 3000;

/// A box that has been looked at.
enum Site {
    Done(Leaf),
    /// With its rows, where it would be cut, and its one patch, if that was worth fitting.
    Open(Vec<u32>, Cut, Option<Leaf>),
}

impl Site {
    fn errors(&self) -> Option<Vec<Errors>> {
        let (Self::Done(leaf) | Self::Open(_, _, Some(leaf))) = self else { return None };
        Some(leaf.errors.clone())
    }
}

impl Grower<'_> {
    pub fn grow(&self, members: Vec<u32>, support: &Support) -> Grown {
        self.grow_from(self.site(members, support), support)
    }

    fn grow_from(&self, site: Site, support: &Support) -> Grown {
        let finish = |leaf: Leaf| {
            (self.done)(&leaf);
            Grown::Leaf(leaf)
        };
        let (members, cut, whole) = match site {
            Site::Done(leaf) => return finish(leaf),
            Site::Open(members, cut, whole) => (members, cut, whole),
        };
        let ([lower, upper], [below, above]) = (self.cutter.split(members, cut), support.halves(cut));
        let (lower, upper) = rayon::join(|| self.site(lower, &below), || self.site(upper, &above));
        let halves = lower.errors().zip(upper.errors()).map(|(lower, upper)| self.log_error(&pooled(lower, upper)));
        match whole.zip(halves).filter(|_| !self.suits_kriging) {
            Some((whole, halves)) if self.log_error(&whole.errors) < halves => finish(whole),
            _ => Grown::Split(
                cut,
                Box::new(rayon::join(|| self.grow_from(lower, &below), || self.grow_from(upper, &above)).into()),
            ),
        }
    }

    fn site(&self, members: Vec<u32>, support: &Support) -> Site {
        let halted = (self.go_on)().err();
        let Look { net, variances, rows, thin } = self.first_look(&members, support);
        let (polynomial, terms) = (&net.polynomials[0], net.n_terms());
        let limits = self.targets.iter().zip(&self.noise).map(|(target, noise)| (3.0 * target).max(1.3 * noise));
        let is_near = variances.iter().zip(limits).all(|(variance, limit)| variance.sqrt() < limit);
        // Under a price, a box is cut while its highest degrees would still pay.
        let gain = variances.iter().sum::<f64>().min(highest_energy(polynomial, 2, |_| 1.0));
        let is_paid = gain * (members.len() as f64) < 0.2 * self.price * terms as f64;
        let awaits_kriging = self.suits_kriging && members.len() <= kriging::most_rows(support);
        let may_cut = halted.is_none() && !awaits_kriging && rows > terms && support.may_deepen();
        let cut = may_cut.then(|| self.cut(polynomial, &thin, &members, support)).flatten();
        let is_small = rows < (FIRST_ROWS - 1) * terms && self.price == 0.0 && !self.suits_kriging;
        let done = |leaf: Leaf| {
            let reason = halted.or(is_paid.then_some(StopReason::MaxParams));
            Site::Done(Leaf { short: leaf.short.map(|own| reason.unwrap_or(own)), ..leaf })
        };
        let Some(cut) = cut else { return done(self.leaf(&members, net, support)) };
        match (is_near || is_paid || is_small).then(|| self.leaf(&members, net.clone(), support)) {
            Some(whole) if whole.short.is_none() || is_paid => done(whole),
            Some(whole) if self.is_noise(&whole) && self.is_noise_sure && members.len() < 2 * NOISY_ROWS * terms => {
                done(whole)
            }
            Some(whole) if self.is_noise(&whole) => {
                let whole = self.leaf_from(AVERAGED_ROWS, &members, net, support);
                if self.hides_detail(&whole, &members, support, cut) {
                    Site::Open(members, cut, None)
                } else {
                    done(whole)
                }
            }
            whole => Site::Open(members, cut, whole),
        }
    }

    /// Whether so many rows show detail that is too faint to raise a patch's error above the noise.
    fn hides_detail(&self, whole: &Leaf, members: &[u32], support: &Support, cut: Cut) -> bool {
        let halves = self.in_halves(members.to_vec(), support, cut, |_, members, support| {
            Grown::Leaf(self.leaf_from(AVERAGED_ROWS / 2, &members, self.first_look(&members, support).net, support))
        });
        // Choosing among twice the terms flatters the halves by about this much.
        let chance = 0.5 * (self.most_terms(support) * self.targets.len()) as f64 / members.len() as f64;
        self.log_error(&halves.errors()) + chance < self.log_error(&whole.errors)
    }

    /// Grows at the lowest price that keeps within so many parameters.
    pub fn grow_within(&mut self, allowed: f64, members: &[u32], support: &Support) -> Grown {
        let (mut best, mut cheap, mut dear, count) = (None, None::<f64>, None::<f64>, members.len() as f64);
        let free = (count * self.targets.iter().map(|target| target * target).sum::<f64>() / allowed.max(1.0))
            .max(1e-300)
            * 1e-3;
        self.price = (0.01 * count / allowed.max(1.0)).max(free);
        for _ in 0..PRICES {
            let grown = self.grow(members.to_vec(), support);
            let (used, is_met) = (grown.n_params() as f64, grown.shortfall().is_none());
            if used <= allowed.max(self.targets.len() as f64) {
                (best, dear) = (Some(grown), Some(self.price));
                if used > 0.97 * allowed || is_met || self.price <= free || (self.go_on)().is_err() {
                    break;
                }
            } else {
                cheap = Some(self.price);
            }
            let guess = (self.price * (used / (0.985 * allowed)).powf(2.2).clamp(1e-3, 1e6)).max(free);
            let bracket = cheap.zip(dear).filter(|&(cheap, dear)| guess <= cheap || guess >= dear);
            self.price = bracket.map_or(guess, |(cheap, dear)| (cheap * dear).sqrt());
        }
        best.unwrap_or_else(|| Self { price: f64::MAX.sqrt(), ..self.clone() }.grow(members.to_vec(), support))
    }

    /// Across the input in which the highest degrees are largest, for its length.
    fn cut(&self, polynomial: &Polynomial, thin: &[bool], members: &[u32], support: &Support) -> Option<Cut> {
        // Rows on a sheet lie closer together than its box suggests.
        let flat = Support::new(
            support.extent.iter().zip(thin).map(|(&range, &thin)| if thin { (0.0, 0.0) } else { range }).collect(),
        );
        let need = |input: usize| {
            let energy = highest_energy(polynomial, 3, |term| f64::from(term[input]));
            (energy + f64::MIN_POSITIVE) * (flat.extent[input].1 - flat.extent[input].0)
        };
        let mut inputs: Vec<usize> = (0..support.extent.len()).collect();
        inputs.sort_by(|&a, &b| need(b).total_cmp(&need(a)));
        inputs
            .into_iter()
            .find_map(|input| self.cutter.cut(members, members.len(), if thin[input] { support } else { &flat }, input))
    }
}

/// The sum of the squares of the coefficients of so many highest degrees, each times a factor.
fn highest_energy(polynomial: &Polynomial, degrees: usize, factor: impl Fn(&[u8]) -> f64) -> f64 {
    let (list, highest) = (polynomial.terms.list(), polynomial.terms.degree());
    let each = polynomial.coefficients.iter().flat_map(|row| list.iter().zip(row));
    each.filter(|(term, _)| terms::degree(term) + degrees > highest).map(|(term, c)| (factor(term) * c).powi(2)).sum()
}
