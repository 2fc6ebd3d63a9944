//! The basis on one interval: two hats, then bubbles whose slopes are orthonormal Legendre polynomials.
//! Raising the degree keeps every earlier function.

use std::sync::OnceLock;

use faer::Mat;

use crate::calculus::gauss;
use crate::polynomial::series;

/// Above any degree that a mesh has.
const DEGREES: usize = 80;
/// Gauss points beyond the degree.
const EXTRA_POINTS: usize = 3;

/// How a term of the energy sees a function along one input.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum View {
    Values,
    Slopes,
    /// At one end, which is the upper if this is true.
    End(bool),
    EndSlope(bool),
}

pub(super) struct Sampling {
    /// Takes coefficients to samples.
    pub forward: Mat<f64>,
    /// Takes samples to their integrals against each function.
    pub backward: Mat<f64>,
    /// The integrals of products of two functions that are not zero.
    pub products: Vec<(usize, usize, f64)>,
    pairs: OnceLock<Mat<f64>>,
}

impl Sampling {
    fn new(forward: Mat<f64>, weights: &[f64]) -> Self {
        let backward =
            Mat::from_fn(forward.ncols(), forward.nrows(), |function, node| weights[node] * forward[(node, function)]);
        let (gram, count) = (&backward * &forward, forward.ncols());
        let products = (0..count * count).map(|at| (at / count, at % count, gram[(at / count, at % count)]));
        Self {
            products: products.filter(|(.., value)| value.abs() > 1e-12).collect(),
            forward,
            backward,
            pairs: OnceLock::new(),
        }
    }

    /// Takes samples to their integrals against the product of functions `j ≤ i`, in row `i(i + 1)/2 + j`.
    pub fn pairs(&self) -> &Mat<f64> {
        self.pairs.get_or_init(|| {
            let pairs: Vec<_> = (0..self.forward.ncols()).flat_map(|i| (0..=i).map(move |j| (i, j))).collect();
            Mat::from_fn(pairs.len(), self.forward.nrows(), |pair, node| {
                self.backward[(pairs[pair].0, node)] * self.forward[(node, pairs[pair].1)]
            })
        })
    }
}

pub(super) struct Shape {
    pub nodes: Vec<f64>,
    pub weights: Vec<f64>,
    samplings: [Sampling; 6],
    /// The two ends, then the nodes.
    pub rim_nodes: Vec<f64>,
    /// Takes values at `rim_nodes` to the coefficients that keep the ends and best match the slope.
    pub projection: Mat<f64>,
    pub to_chebyshev: Mat<f64>,
    /// The integral of the square of 1, of t, and of each bubble.
    pub masses: Vec<f64>,
}

impl Shape {
    pub fn of(degree: usize) -> &'static Self {
        static SHAPES: [OnceLock<Shape>; DEGREES] = [const { OnceLock::new() }; DEGREES];
        SHAPES[degree].get_or_init(|| Self::new(degree))
    }

    pub fn sampling(&self, view: View) -> &Sampling {
        &self.samplings[match view {
            View::Values => 0,
            View::Slopes => 1,
            View::End(upper) => 2 + usize::from(upper),
            View::EndSlope(upper) => 4 + usize::from(upper),
        }]
    }

    fn new(degree: usize) -> Self {
        let mut legendre = vec![vec![1.0], vec![0.0, 1.0]];
        for k in 1..degree {
            let raised = series::times_linear(&legendre[k], (2 * k + 1) as f64, 0.0).into_iter().enumerate();
            legendre.push(
                raised.map(|(j, c)| (c - k as f64 * legendre[k - 1].get(j).unwrap_or(&0.0)) / (k + 1) as f64).collect(),
            );
        }
        let bubble =
            |k: usize| series::antiderivative(&legendre[k - 1]).iter().map(|c| c * (k as f64 - 0.5).sqrt()).collect();
        let functions: Vec<Vec<f64>> =
            [vec![0.5, -0.5], vec![0.5, 0.5]].into_iter().chain((2..=degree).map(bubble)).collect();
        let slopes: Vec<Vec<f64>> = functions.iter().map(|function| series::derivative(function)).collect();
        let (nodes, weights): (Vec<f64>, Vec<f64>) = gauss(degree + EXTRA_POINTS).into_iter().unzip();
        let at = |series: &[Vec<f64>], nodes: &[f64]| {
            Mat::from_fn(nodes.len(), degree + 1, |node, k| series::value(&series[k], nodes[node]))
        };
        let end =
            |upper: usize| Sampling::new(Mat::from_fn(1, degree + 1, |_, k| f64::from(u8::from(k == upper))), &[1.0]);
        let [values, inner_slopes] = [&functions, &slopes].map(|series| Sampling::new(at(series, &nodes), &weights));
        let [lower, upper] = [-1.0, 1.0].map(|t| Sampling::new(at(&slopes, &[t]), &[1.0]));
        let curvatures = at(&slopes.iter().map(|slope| series::derivative(slope)).collect::<Vec<_>>(), &nodes);
        // A bubble's coefficient is ∫ g′ψ′, here integrated by parts.
        let projection = Mat::from_fn(degree + 1, nodes.len() + 2, |k, node| match (k, node) {
            (0 | 1, _) => f64::from(u8::from(k == node)),
            (_, 0) => -lower.forward[(0, k)],
            (_, 1) => upper.forward[(0, k)],
            _ => -weights[node - 2] * curvatures[(node - 2, k)],
        });
        let bubbles = values.products.iter().filter(|&&(i, j, _)| i == j && i > 1).map(|&(.., mass)| mass);
        Self {
            masses: [2.0, 2.0 / 3.0].into_iter().chain(bubbles).collect(),
            to_chebyshev: Mat::from_fn(degree + 1, degree + 1, |j, k| functions[k].get(j).copied().unwrap_or(0.0)),
            rim_nodes: [&[-1.0, 1.0], &nodes[..]].concat(),
            samplings: [values, inner_slopes, end(0), end(1), lower, upper],
            projection,
            nodes,
            weights,
        }
    }
}
