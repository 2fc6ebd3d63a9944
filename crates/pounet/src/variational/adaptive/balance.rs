//! A solution's energy, and the flux through each boundary entry.

use std::collections::BTreeMap;

use super::galerkin::Galerkin;
use super::shape::View;
use super::space::Element;
use super::terms::{Term, sample, sides};
use crate::error::Result;
use crate::variational::setting::Setting;

/// How far within its element diffusion is sampled for a side, since it may jump there.
const INSET: f64 = 1e-11;

pub(super) fn energy(solution: &Galerkin) -> f64 {
    let mut energy = 0.0;
    for (element, terms) in solution.space.elements.iter().zip(&solution.terms) {
        let own = element.gather(&solution.coefficients);
        let squares = |term: &Term| {
            let views = term.views.iter().map(|&view| if view == View::Slopes { View::Values } else { view }).collect();
            element.corner_sum(
                &Term { views, ..term.clone() }
                    .integrals(element, Some(term.sample(element, &own).iter().map(|value| value * value).collect())),
            )
        };
        let work = |load: &Term| {
            load.integrals(element, None).iter().zip(&own).map(|(load, coefficient)| load * coefficient).sum::<f64>()
        };
        energy += 0.5 * terms.products.iter().map(squares).sum::<f64>() - terms.loads.iter().map(work).sum::<f64>();
    }
    energy
}

/// For each entry, the integral of `k ∂u/∂n`.
///
/// At a held corner, the residual is the flux against that corner's function, and far more accurate than the
/// slope. The slope only shares it out among the sides that meet there. So the fluxes balance the sources exactly.
pub(super) fn fluxes(setting: &Setting<'_>, solution: &Galerkin) -> Result<Vec<f64>> {
    let (space, mut fluxes) = (&solution.space, vec![0.0; setting.entries.len()]);
    let mut residual = BTreeMap::new();
    for (element, terms) in space.elements.iter().zip(&solution.terms) {
        let own = element.gather(&solution.coefficients);
        for (term, is_load) in
            terms.loads.iter().map(|term| (term, true)).chain(terms.products.iter().map(|term| (term, false)))
        {
            if let Some(entry) = term.entry {
                let total =
                    element.corner_sum(&term.integrals(element, (!is_load).then(|| term.sample(element, &own))));
                fluxes[entry] += if is_load { total } else { -total };
            }
        }
        if corners(element).any(|(_, function)| space.holders[function].is_some()) {
            let values = terms.residual(element, &own);
            corners(element).for_each(|(local, function)| *residual.entry(function).or_insert(0.0) += values[local]);
        }
    }
    let mut meeting: BTreeMap<usize, Vec<(usize, f64)>> = BTreeMap::new();
    for (input, diffusion) in (0..setting.inputs()).zip(setting.diffusion.iter().cycle()) {
        let mut sites = sides(space, |entry| setting.is_dirichlet(entry));
        sites.retain(|(_, side)| side.is_some_and(|side| side.0 == input));
        for (&(index, side), samples) in sites.iter().zip(sample(diffusion, space, &sites, INSET)?) {
            let (element, upper) = (&space.elements[index], side.is_some_and(|side| side.1));
            let slopes = Term::new(element, Some((input, View::EndSlope(upper))), samples.clone(), None)
                .sample(element, &element.gather(&solution.coefficients));
            let outward = if upper { 1.0 } else { -1.0 } / element.radius(input);
            let shares =
                Term::new(element, Some((input, View::End(upper))), samples, None).integrals(element, Some(slopes));
            let entries = element.faces.iter().filter(|face| Some(face.0) == side).map(|face| face.1);
            let on_side = element
                .indices()
                .enumerate()
                .filter(|(_, index)| index[input] == usize::from(upper) && index.iter().all(|&k| k < 2));
            for ((local, _), entry) in on_side.zip(entries.cycle()) {
                meeting.entry(element.functions[local]).or_default().push((entry, outward * shares[local]));
            }
        }
    }
    for (function, sides) in meeting {
        let missing = -residual[&function] - sides.iter().map(|(_, flux)| flux).sum::<f64>();
        sides.iter().for_each(|&(entry, flux)| fluxes[entry] += flux + missing / sides.len() as f64);
    }
    Ok(fluxes)
}

/// Each corner's function, as the element and as the space number it.
fn corners(element: &Element) -> impl Iterator<Item = (usize, usize)> {
    element
        .indices()
        .zip(element.functions.iter().copied().enumerate())
        .filter(|(index, _)| index.iter().all(|&k| k < 2))
        .map(|(_, corner)| corner)
}
