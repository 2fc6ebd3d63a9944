//! One element's matrix, by sum factorisation.

use faer::Mat;

use super::shape::View;
use super::space::{Each, Element};
use super::terms::{Samples, Term};
use crate::kernels::tensor::transform;

/// Two functions along one input, with a number for the pair.
type Pairs<T> = Vec<(usize, usize, T)>;

/// The lower triangle of the terms' sum. `places` gives each function's row, or one past the last if it has none.
pub(super) fn element_matrix(element: &Element, products: &[Term], places: &[usize], size: usize) -> Mat<f64> {
    let (mut matrix, sides) = (Mat::zeros(size, size), element.padded_sides());
    let (mut inside, one) = (None::<(Vec<f64>, &Term)>, vec![(0, 0, 1.0)]);
    for term in products {
        let samplings = || element.shapes.iter().zip(&term.views).map(|(shape, &view)| shape.sampling(view));
        match &term.samples {
            // With a constant datum, nearly all products along each input are zero.
            Samples::Uniform(datum) => {
                let pairs =
                    std::array::from_fn(|input| samplings().nth(input).map_or(&one, |sampling| &sampling.products));
                scatter(&mut matrix, places, sides, pairs, |a, b, c| term.scale * datum * a * b * c);
            }
            Samples::Varied(data) => {
                let scaled: Vec<f64> = data.iter().map(|datum| term.scale * datum).collect();
                let values = transform(
                    &samplings()
                        .map(|sampling| pair_rows(sampling.pairs(), sampling.forward.nrows()))
                        .collect::<Each<_>>(),
                    &scaled,
                );
                match &mut inside {
                    _ if term.entry.is_some() => scatter_dense(&mut matrix, places, sides, term, &values),
                    Some((sums, _)) => sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value),
                    None => inside = Some((values, term)),
                }
            }
        }
    }
    inside.iter().for_each(|(values, term)| scatter_dense(&mut matrix, places, sides, term, values));
    matrix
}

/// At an end, only the pairs of the two hats matter.
fn pair_rows(pairs: &Mat<f64>, nodes: usize) -> faer::MatRef<'_, f64> {
    if nodes == 1 { pairs.subrows(0, 3) } else { pairs.as_ref() }
}

fn scatter_dense(matrix: &mut Mat<f64>, places: &[usize], sides: [usize; 3], term: &Term, values: &[f64]) {
    let counts: [usize; 3] =
        std::array::from_fn(|input| if matches!(term.views.get(input), Some(View::End(_))) { 2 } else { sides[input] });
    let pairs: [Pairs<usize>; 3] = std::array::from_fn(|input| {
        let stride: usize = counts[input + 1..].iter().map(|count| count * (count + 1) / 2).product();
        let all = (0..counts[input]).flat_map(|j| (0..counts[input]).map(move |i| (i, j)));
        all.map(|(i, j)| (i, j, stride * (i.max(j) * (i.max(j) + 1) / 2 + i.min(j)))).collect()
    });
    scatter(matrix, places, sides, pairs.each_ref(), |a, b, c| values[a + b + c]);
}

fn scatter<T: Copy>(
    matrix: &mut Mat<f64>,
    places: &[usize],
    sides: [usize; 3],
    [first, second, third]: [&Pairs<T>; 3],
    value: impl Fn(T, T, T) -> f64,
) {
    let size = matrix.nrows();
    // The matrix is symmetric, so half of the pairs along the first input give all of it.
    for &(i0, j0, a) in first.iter().filter(|(i, j, _)| j <= i) {
        for &(i1, j1, b) in second {
            let (rows, columns) =
                (&places[(i0 * sides[1] + i1) * sides[2]..], &places[(j0 * sides[1] + j1) * sides[2]..]);
            for &(i2, j2, c) in third {
                let (row, column) = (rows[i2], columns[j2]);
                if row.max(column) < size && (j0 < i0 || column <= row) {
                    matrix[(row.max(column), row.min(column))] += value(a, b, c);
                }
            }
        }
    }
}
