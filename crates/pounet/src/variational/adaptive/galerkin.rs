//! The function of least energy on one mesh.

use std::collections::BTreeMap;

use super::dirichlet::held_values;
use super::frontal::Factorisation;
use super::mesh::Mesh;
use super::space::Space;
use super::terms::{Samples, Term, Terms, assemble};
use crate::error::Error;
use crate::train::GoOn;
use crate::variational::halt::Halt;
use crate::variational::setting::Setting;

/// Boxes this much longer than they are wide lose digits in the factorisation, which refinement wins back.
const SLENDER: f64 = 1e3;

pub(super) struct Galerkin {
    pub space: Space,
    pub terms: Vec<Terms>,
    factorisation: Factorisation,
    /// If nothing ties the solution down: each function's share of the domain's volume.
    floating: Option<Vec<f64>>,
    /// Then also the net load, which must be zero for there to be a solution, and the sum of the loads' sizes.
    pub imbalance: (f64, f64),
    pub coefficients: Vec<f64>,
}

impl Galerkin {
    pub fn new(setting: &Setting<'_>, mesh: Mesh, go_on: GoOn<'_>) -> Result<Self, Halt> {
        let space = Space::new(setting, mesh);
        let (terms, coefficients) = (Terms::of_each(setting, &space)?, held_values(setting, &space)?);
        let floating = floats(setting, &space, &terms)?.then(|| {
            let volumes = assemble(&space, |_, element| {
                Term::new(element, None, Samples::Uniform(1.0), None).integrals(element, None)
            });
            let volume: f64 = space.corners.iter().map(|&corner| volumes[corner]).sum();
            volumes.iter().map(|share| share / volume).collect()
        });
        let factorisation = Factorisation::new(&space, &terms, floating.as_ref().map(|_| space.corners[0]), go_on)?;
        let mut this = Self { space, terms, factorisation, floating, imbalance: (0.0, 0.0), coefficients };
        if this.floating.is_some() {
            let loads = this
                .terms
                .iter()
                .zip(&this.space.elements)
                .flat_map(|(terms, element)| terms.loads.iter().map(move |load| (load, element)));
            for (load, element) in loads {
                let size = Term {
                    samples: Samples::Varied(load.samples.values().iter().map(|value| value.abs()).collect()),
                    ..load.clone()
                };
                let total = |term: &Term| element.corner_sum(&term.integrals(element, None));
                this.imbalance = (this.imbalance.0 + total(load), this.imbalance.1 + total(&size));
            }
        }
        let widths = || this.space.mesh.axes.iter().flatten().map(|interval| interval.high - interval.low);
        let slenderness = widths().fold(0.0, f64::max) / widths().fold(f64::MAX, f64::min);
        for _ in 0..1 + usize::from(slenderness > SLENDER) + usize::from(slenderness > SLENDER.powi(3)) {
            let correction = this.solve(this.residual());
            this.coefficients
                .iter_mut()
                .zip(correction)
                .for_each(|(coefficient, correction)| *coefficient += correction);
        }
        if this.coefficients.iter().all(|c| c.is_finite()) { Ok(this) } else { Err(Halt::Indefinite) }
    }

    pub fn floats(&self) -> bool {
        self.floating.is_some()
    }

    /// For each function, the loads less its products with the solution.
    pub fn residual(&self) -> Vec<f64> {
        assemble(&self.space, |index, element| self.terms[index].residual(element, &element.gather(&self.coefficients)))
    }

    /// The response to some loads, with zero Dirichlet data, or with zero mean if there are none.
    pub fn solve(&self, mut loads: Vec<f64>) -> Vec<f64> {
        let Some(shares) = &self.floating else { return self.factorisation.solve(loads) };
        let net: f64 = self.space.corners.iter().map(|&corner| loads[corner]).sum();
        loads.iter_mut().zip(shares).for_each(|(load, share)| *load -= net * share);
        let mut solution = self.factorisation.solve(loads);
        let mean: f64 = solution.iter().zip(shares).map(|(coefficient, share)| coefficient * share).sum();
        self.space.corners.iter().for_each(|&corner| solution[corner] -= mean);
        solution
    }
}

/// Whether the solution is free to move by a constant. If only a part of the domain is, that is an error.
fn floats(setting: &Setting<'_>, space: &Space, terms: &[Terms]) -> Result<bool, Error> {
    let mut tied = BTreeMap::new();
    for (element, terms) in space.elements.iter().zip(terms) {
        *tied.entry(element.part).or_insert(false) |= terms.products.len() > setting.inputs()
            || element.faces.iter().any(|&(_, entry)| setting.is_dirichlet(entry));
    }
    match tied.iter().find(|&(_, &tied)| !tied) {
        Some((&part, _)) if tied.len() > 1 => {
            let middle = setting
                .names
                .iter()
                .zip(&space.elements[part].bounds)
                .map(|(name, (low, high))| format!("{name} = {:?}", 0.5 * (low + high)));
            Err(Error::Problem(format!(
                "the part of the domain around {} is cut off from every Dirichlet and Robin condition, so nothing fixes u there",
                middle.collect::<Vec<_>>().join(", ")
            )))
        }
        loose => Ok(loose.is_some()),
    }
}
