//! The coefficients that Dirichlet data fix.

use super::space::{Each, Space, indices};
use super::terms::sides;
use crate::error::Result;
use crate::kernels::tensor::transform;
use crate::variational::setting::{Setting, grid_points};

/// Each side matches the data at its corners, and their slope as well as it can. Where two entries meet,
/// both sides use the later one's values. Other coefficients are zero.
pub(super) fn held_values(setting: &Setting<'_>, space: &Space) -> Result<Vec<f64>> {
    let (sites, inputs) = (sides(space, |entry| setting.is_dirichlet(entry)), setting.inputs());
    let (mut points, mut holders, mut x) = (vec![Vec::new(); setting.entries.len()], Vec::new(), Vec::new());
    for (element, (flat, upper)) in sites.iter().filter_map(|&(index, side)| Some((&space.elements[index], side?))) {
        let rim = |input: usize| &element.shapes[input].rim_nodes[..];
        let nodes: Each<&[f64]> = (0..inputs)
            .map(|input| if input == flat { &rim(input)[usize::from(upper)..][..1] } else { rim(input) })
            .collect();
        x.clear();
        // Where a crack opens on the side, each lip takes the value from its own side.
        let mut bounds = element.bounds.clone();
        for &((input, upper), _) in element.faces.iter().filter(|&&(side, entry)| {
            side.0 != flat && !setting.is_dirichlet(entry) && space.beyond(element, side).is_some()
        }) {
            let ((low, high), least) = (&mut bounds[input], 1e-30 * element.radius(input));
            if upper { *high = high.next_down().min(*high - least) } else { *low = low.next_up().max(*low + least) }
        }
        grid_points(&bounds, &nodes, &mut x);
        let (counts, sides) =
            (std::array::from_fn(|input| nodes.get(input).map_or(1, |nodes| nodes.len())), element.padded_sides());
        for (mut index, point) in indices(counts).zip(x.chunks(inputs)) {
            // The first function of the corner, edge or face that the point is on. Degree one has no inner ones.
            index[flat] = usize::from(upper);
            let local = (0..3).fold(0, |local, input| local * sides[input] + index[input].min(2).min(sides[input] - 1));
            let holder = space.holders[element.functions[local]].unwrap_or_default();
            points[holder].extend_from_slice(point);
            holders.push(holder);
        }
    }
    let values = setting.entries.iter().zip(&points).map(|(entry, x)| Ok(entry.value.at(x)?.into_iter()));
    let (mut values, mut holders, mut held) =
        (values.collect::<Result<Vec<_>>>()?, holders.into_iter(), vec![0.0; space.len()]);
    for (element, (flat, upper)) in sites.iter().filter_map(|&(index, side)| Some((&space.elements[index], side?))) {
        let matrices: Each<_> =
            (0..inputs).filter(|&input| input != flat).map(|input| element.shapes[input].projection.as_ref()).collect();
        let count = matrices.iter().map(|matrix| matrix.ncols()).product();
        let mut samples: Vec<f64> = holders.by_ref().take(count).filter_map(|holder| values[holder].next()).collect();
        // A constant is taken out and put back, since the projection would leave rounding in its bubbles.
        let base = samples[0];
        samples.iter_mut().for_each(|sample| *sample -= base);
        let on_side = element.indices().zip(&element.functions).filter(|(index, _)| index[flat] == usize::from(upper));
        for ((index, &function), value) in on_side.zip(transform(&matrices, &samples)) {
            held[function] = value + if index.iter().all(|&k| k < 2) { base } else { 0.0 };
        }
    }
    Ok(held)
}
