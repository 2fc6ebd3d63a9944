//! The terms of the energy on each element, as samples of the data at its Gauss points.

use rayon::prelude::*;

use super::shape::View;
use super::space::{Each, Element, Space};
use crate::error::Result;
use crate::kernels::tensor::transform;
use crate::variational::setting::{Datum, Setting, grid_points};

#[derive(Clone)]
pub(super) enum Samples {
    Uniform(f64),
    Varied(Vec<f64>),
}

impl Samples {
    pub fn mean(&self) -> f64 {
        match self {
            Self::Uniform(value) => *value,
            Self::Varied(values) => values.iter().sum::<f64>() / values.len() as f64,
        }
    }

    pub fn values(&self) -> &[f64] {
        match self {
            Self::Uniform(value) => std::slice::from_ref(value),
            Self::Varied(values) => values,
        }
    }
}

/// The integral of a datum times one function or two, seen the same way.
#[derive(Clone)]
pub(super) struct Term {
    pub views: Each<View>,
    /// What the change to [−1, 1] multiplies it by.
    pub scale: f64,
    pub samples: Samples,
    /// The boundary entry that it is from.
    pub entry: Option<usize>,
}

impl Term {
    pub fn new(element: &Element, special: Option<(usize, View)>, samples: Samples, entry: Option<usize>) -> Self {
        let view = |input: usize| special.filter(|&(other, _)| other == input).map_or(View::Values, |(_, view)| view);
        let stretch = special
            .map_or(1.0, |(input, view)| element.radius(input).powi(if matches!(view, View::End(_)) { 1 } else { 2 }));
        Self {
            views: (0..element.sides.len()).map(view).collect(),
            scale: element.jacobian() / stretch,
            samples,
            entry,
        }
    }

    /// A function at the term's points.
    pub fn sample(&self, element: &Element, coefficients: &[f64]) -> Vec<f64> {
        let matrices =
            element.shapes.iter().zip(&self.views).map(|(shape, &view)| shape.sampling(view).forward.as_ref());
        transform(&matrices.collect::<Each<_>>(), coefficients)
    }

    /// The integral of the datum times each of the element's functions, and times `factor` at each point.
    pub fn integrals(&self, element: &Element, factor: Option<Vec<f64>>) -> Vec<f64> {
        let matrices: Each<_> = element
            .shapes
            .iter()
            .zip(&self.views)
            .map(|(shape, &view)| shape.sampling(view).backward.as_ref())
            .collect();
        let mut values = factor.unwrap_or_else(|| vec![1.0; matrices.iter().map(|matrix| matrix.ncols()).product()]);
        values
            .iter_mut()
            .zip(self.samples.values().iter().cycle())
            .for_each(|(value, datum)| *value *= self.scale * datum);
        transform(&matrices, &values)
    }
}

/// One element's energy is half of `Σ products(u, u)`, less `Σ loads(u)`.
#[derive(Default)]
pub(super) struct Terms {
    /// Diffusion along each input comes first.
    pub products: Vec<Term>,
    pub loads: Vec<Term>,
}

impl Terms {
    pub fn of_each(setting: &Setting<'_>, space: &Space) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = space.elements.iter().map(|_| Self::default()).collect();
        let whole: Vec<Site> = (0..all.len()).map(|index| (index, None)).collect();
        let mut add = |datum: &Datum<'_>, sites: &[Site], entry: Option<usize>, place: Place<'_>| {
            for (&site, samples) in sites.iter().zip(sample(datum, space, sites, 0.0)?) {
                if samples.values().iter().any(|&value| value != 0.0) {
                    place(&mut all[site.0], &space.elements[site.0], site, samples, entry);
                }
            }
            Result::Ok(())
        };
        let on_side = |(_, side): Site| side.map(|(input, upper)| (input, View::End(upper)));
        let product = |terms: &mut Self, element: &Element, site, samples, entry| {
            terms.products.push(Term::new(element, on_side(site), samples, entry))
        };
        let load = |terms: &mut Self, element: &Element, site, samples, entry| {
            terms.loads.push(Term::new(element, on_side(site), samples, entry))
        };
        for (first, diffusion) in setting.diffusion.iter().enumerate() {
            add(diffusion, &whole, None, &|terms, element, _, samples, _| {
                let along = |input| Term::new(element, Some((input, View::Slopes)), samples.clone(), None);
                terms.products.extend((first..setting.inputs()).step_by(setting.diffusion.len()).map(along));
            })?;
        }
        add(&setting.reaction, &whole, None, &product)?;
        add(&setting.source, &whole, None, &load)?;
        for (index, entry) in setting.entries.iter().enumerate() {
            if let Some(alpha) = &entry.alpha {
                let sites = sides(space, |entry| entry == index);
                add(alpha, &sites, Some(index), &product)?;
                add(&entry.value, &sites, Some(index), &load)?;
            }
        }
        Ok(all)
    }

    /// The loads less the products with a function, for each of the element's functions.
    pub fn residual(&self, element: &Element, coefficients: &[f64]) -> Vec<f64> {
        let mut residual = vec![0.0; coefficients.len()];
        let mut add = |integrals: Vec<f64>, sign: f64| {
            residual.iter_mut().zip(integrals).for_each(|(sum, part)| *sum += sign * part)
        };
        self.loads.iter().for_each(|load| add(load.integrals(element, None), 1.0));
        for term in self.products.iter().filter(|_| coefficients.iter().any(|&c| c != 0.0)) {
            add(term.integrals(element, Some(term.sample(element, coefficients))), -1.0);
        }
        residual
    }
}

/// Adds the terms that a datum's samples make at a site, for an entry or for none.
type Place<'a> = &'a dyn Fn(&mut Terms, &Element, Site, Samples, Option<usize>);

/// An element, or one side of it.
pub(super) type Site = (usize, Option<(usize, bool)>);

/// The sides that some entries rule.
pub(super) fn sides(space: &Space, chosen: impl Fn(usize) -> bool) -> Vec<Site> {
    let faces = space
        .elements
        .iter()
        .enumerate()
        .flat_map(|(index, element)| element.faces.iter().map(move |face| (index, face)));
    faces.filter(|(_, face)| chosen(face.1)).map(|(index, face)| (index, Some(face.0))).collect()
}

/// A datum at the Gauss points of each site. Those of a side stand `inset` within the element.
pub(super) fn sample(datum: &Datum<'_>, space: &Space, sites: &[Site], inset: f64) -> Result<Vec<Samples>> {
    if let Some(value) = datum.constant() {
        return Ok(vec![Samples::Uniform(value); sites.len()]);
    }
    let (mut x, mut ends, rim) = (Vec::new(), vec![0], [[inset - 1.0], [1.0 - inset]]);
    for &(index, side) in sites {
        let element = &space.elements[index];
        let nodes = |input: usize| {
            side.filter(|side| side.0 == input)
                .map_or(&element.shapes[input].nodes[..], |side| &rim[usize::from(side.1)])
        };
        grid_points(&element.bounds, &(0..element.sides.len()).map(nodes).collect::<Each<_>>(), &mut x);
        ends.push(x.len() / element.sides.len());
    }
    let values = datum.at(&x)?;
    let one = |values: &[f64]| {
        if values.iter().all(|&value| value == values[0]) {
            Samples::Uniform(values[0])
        } else {
            Samples::Varied(values.to_vec())
        }
    };
    Ok(ends.windows(2).map(|ends| one(&values[ends[0]..ends[1]])).collect())
}

/// Sums each element's numbers into one for each function.
pub(super) fn assemble(space: &Space, of_element: impl Fn(usize, &Element) -> Vec<f64> + Sync) -> Vec<f64> {
    let parts: Vec<Vec<f64>> = space
        .elements
        .par_iter()
        .with_min_len(16)
        .enumerate()
        .map(|(index, element)| of_element(index, element))
        .collect();
    let mut sums = vec![0.0; space.len()];
    for (element, part) in space.elements.iter().zip(parts) {
        element.functions.iter().zip(part).for_each(|(&function, part)| sums[function] += part);
    }
    sums
}
