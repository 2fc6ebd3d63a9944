//! Chebyshev series in one input, `Σ c_k T_k(t)` on [−1, 1], as plain slices.

pub(crate) fn value(series: &[f64], t: f64) -> f64 {
    let (next, after) =
        series[1..].iter().rev().fold((0.0, 0.0), |(next, after), c| (c + 2.0 * t * next - after, next));
    series[0] + t * next - after
}

/// `T_0(t)`, `T_1(t)`, and so on.
pub(crate) fn basis(t: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some((1.0, t)), move |&(now, next)| Some((next, 2.0 * t * next - now))).map(|(now, _)| now)
}

/// As [`basis`], each with its slope.
pub(crate) fn basis_with_slopes(t: f64) -> impl Iterator<Item = (f64, f64)> {
    let second_kind = std::iter::successors(Some((0.0, 1.0)), move |&(now, next)| Some((next, 2.0 * t * next - now)));
    basis(t).zip(second_kind).zip(0..).map(|((value, (lower, _)), degree)| (value, f64::from(degree) * lower))
}

/// The sum of the coefficients' sizes, which bounds the series.
pub(crate) fn size(series: &[f64]) -> f64 {
    series.iter().map(|c| c.abs()).sum()
}

/// One term shorter, unless it is a constant.
pub(crate) fn derivative(series: &[f64]) -> Vec<f64> {
    let mut slopes = vec![0.0; series.len() + 1];
    for k in (1..series.len()).rev() {
        slopes[k - 1] = slopes[k + 1] + 2.0 * k as f64 * series[k];
    }
    slopes[0] *= 0.5;
    slopes.truncate(series.len().max(2) - 1);
    slopes
}

/// The cubic with these values and slopes at −1 and 1.
pub(crate) fn hermite([first, last]: [f64; 2], [from, to]: [f64; 2]) -> [f64; 4] {
    let (square, cube) = ((to - from) / 8.0, (from + to - (last - first)) / 16.0);
    [0.5 * (first + last) - square, 0.5 * (last - first) - cube, square, cube]
}

/// The integral from −1.
pub(crate) fn antiderivative(series: &[f64]) -> Vec<f64> {
    let at = |k: usize| series.get(k).map_or(0.0, |c| if k == 0 { 2.0 * c } else { *c });
    let mut integral: Vec<f64> =
        (0..=series.len()).map(|k| if k == 0 { 0.0 } else { (at(k - 1) - at(k + 1)) / (2 * k) as f64 }).collect();
    integral[0] = -value(&integral, -1.0);
    integral
}

/// The series times `scale · t + shift`.
pub(crate) fn times_linear(series: &[f64], scale: f64, shift: f64) -> Vec<f64> {
    let mut product = vec![0.0; series.len() + 1];
    for (k, c) in series.iter().enumerate() {
        product[k] += shift * c;
        product[k + 1] += 0.5 * scale * c;
        product[k.abs_diff(1)] += 0.5 * scale * c;
    }
    product
}

/// `T_0(t) … T_degree(t)` in another basis, given how to multiply a series in that basis by `t`.
pub(crate) fn basis_images(degree: usize, times_t: impl Fn(&[f64]) -> Vec<f64>) -> Vec<Vec<f64>> {
    let mut images = vec![vec![1.0]];
    for k in 1..=degree {
        let mut image = times_t(&images[k - 1]);
        if k > 1 {
            for (j, value) in image.iter_mut().enumerate() {
                *value = 2.0 * *value - images[k - 2].get(j).unwrap_or(&0.0);
            }
        }
        images.push(image);
    }
    images
}

/// `Σ weights[k] · images[k]`, where no image is longer than the weights.
pub(crate) fn combination(weights: &[f64], images: &[Vec<f64>]) -> Vec<f64> {
    let mut sum = vec![0.0; weights.len()];
    for (weight, image) in weights.iter().zip(images) {
        sum.iter_mut().zip(image).for_each(|(sum, value)| *sum += weight * value);
    }
    sum
}

/// For each degree below `order`, the integral of `(scale · t + shift)^power · T_k(t)` from `from` to `to`.
pub(crate) fn moments(order: usize, (from, to): (f64, f64), power: usize, (scale, shift): (f64, f64)) -> Vec<f64> {
    let rise: Vec<f64> = basis(to).zip(basis(from)).map(|(to, from)| to - from).take(order + power + 2).collect();
    let plain = |k: usize| match k {
        0 => rise[1],
        1 => 0.25 * rise[2],
        _ => 0.5 * (rise[k + 1] / (k + 1) as f64 - rise[k - 1] / (k - 1) as f64),
    };
    let raise = |lower: Vec<f64>, _| {
        (0..lower.len() - 1).map(|k| shift * lower[k] + 0.5 * scale * (lower[k + 1] + lower[k.abs_diff(1)])).collect()
    };
    (0..power).fold((0..order + power).map(plain).collect(), raise)
}

/// The points of (−1, 1) where the series changes sign, in order.
pub(crate) fn crossings(series: &[f64]) -> Vec<f64> {
    if series.len() < 2 || 2.0 * series[0].abs() >= size(series) {
        return Vec::new();
    }
    // Between turning points it is monotonic, so each stretch holds one crossing or none. Scaling
    // keeps high derivatives from overflowing.
    let scale = size(series);
    let slopes: Vec<f64> = derivative(series).iter().map(|c| c / scale).collect();
    let ends = [vec![-1.0], crossings(&slopes), vec![1.0]].concat();
    let bisect = |pair: &[f64]| {
        let (mut low, mut high, rising) = (pair[0], pair[1], value(series, pair[0]) < 0.0);
        (rising != (value(series, high) < 0.0)).then(|| {
            for _ in 0..56 {
                let middle = 0.5 * (low + high);
                *(if (value(series, middle) < 0.0) == rising { &mut low } else { &mut high }) = middle;
            }
            0.5 * (low + high)
        })
    };
    ends.windows(2).filter_map(bisect).collect()
}

/// The zeros of `T_order`, at which a series of that order is interpolated.
pub(crate) fn nodes(order: usize) -> Vec<f64> {
    (0..order).map(|node| (std::f64::consts::PI * (node as f64 + 0.5) / order as f64).cos()).collect()
}

/// The matrix that takes values at [`nodes`] to the series through them.
pub(crate) fn from_nodes(order: usize) -> faer::Mat<f64> {
    let cardinals = cardinals(order);
    faer::Mat::from_fn(order, order, |degree, node| cardinals[node][degree])
}

/// For each of [`nodes`], the series that is one there and zero at the others.
pub(crate) fn cardinals(order: usize) -> Vec<Vec<f64>> {
    let entry = |node: usize, k: usize| {
        let angle = std::f64::consts::PI * (k * (2 * node + 1) % (4 * order)) as f64 / (2 * order) as f64;
        (if k == 0 { 1.0 } else { 2.0 }) * angle.cos() / order as f64
    };
    (0..order).map(|node| (0..order).map(|k| entry(node, k)).collect()).collect()
}
