//! The trainer's shortcuts against the long way round.

use faer::Col;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::linearised::Linearised;
use super::*;
use crate::net::tests::{gated_nets, naive_value, random_layers, random_net, random_spline_net};
use crate::net::{Evaluator, Experts, Net};
use crate::partition::{Activation, Learned, Metric, Partition};

/// 500 rows, which end inside a block, with uneven weights.
fn rows_of(function: impl Fn(usize, &[f64]) -> f64 + Sync) -> Rows {
    Rows::build(2, 2, 500, |index, Row { u, y, weight }| {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(index as u64);
        u.fill_with(|| random.random_range(-1.0..1.0));
        y.copy_from_slice(&[function(0, u), function(1, u)]);
        *weight = random.random_range(0.5..2.0);
    })
}

fn rough_rows() -> Rows {
    rows_of(|output, u| (3.0 * u[0] + output as f64).sin() * u[1].abs())
}

fn problem(rows: &Rows) -> LeastSquares<'_> {
    static WORK: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    LeastSquares {
        rows,
        work: &WORK,
        ridge: vec![1e-30; 2],
        ceiling: 1.0,
        enough: vec![1e-22; 2],
        precise: false,
        go_on: &|| Ok(()),
    }
}

fn moved<P: Partition>(net: &Net<P>, step: &Col<f64>) -> Net<P> {
    Net {
        partition: net.partition.stepped(&step.iter().copied().collect::<Vec<_>>()),
        polynomials: net.polynomials.clone(),
    }
}

fn small_step(net: &Net<impl Partition>, size: f64) -> Col<f64> {
    Col::from_fn(net.partition.n_params(), |parameter| size * (parameter as f64).sin())
}

#[test]
fn the_gradient_is_exact_at_any_residual() {
    let rows = rough_rows();
    for (metric, precise) in
        [(Metric::Scalar, false), (Metric::Axis, false), (Metric::Full, false), (Metric::Full, true)]
    {
        let problem = LeastSquares { precise, ..problem(&rows) };
        let solved = solve(&problem, random_net(2, 3, 2, metric, 1)).unwrap();
        let step = small_step(&solved.net, 1e-5);
        let loss = |step: &Col<f64>| solve(&problem, moved(&solved.net, step)).unwrap().loss.iter().sum::<f64>();
        let predicted = 4.0 * (Linearised::new(&problem, &solved, &[1.0, 1.0]).unwrap().descent.transpose() * &step);
        assert!(((loss(&-&step) - loss(&step)) / predicted - 1.0).abs() < 1e-3, "{metric}");
    }
}

#[test]
fn the_curvature_is_exact_at_zero_residual() {
    let net = random_net(2, 3, 1, Metric::Full, 2);
    let rows = rows_of(|output, u| naive_value(&net, output, u));
    for precise in [false, true] {
        let (problem, step) = (LeastSquares { precise, ..problem(&rows) }, small_step(&net, 1e-4));
        let predicted =
            -Linearised::new(&problem, &solve(&problem, net.clone()).unwrap(), &[1.0, 1.0]).unwrap().gain(&step);
        assert!((solve(&problem, moved(&net, &step)).unwrap().loss.iter().sum::<f64>() / predicted - 1.0).abs() < 1e-2);
    }
}

#[test]
fn descent_recovers_a_net_from_nearby() {
    let net = random_net(2, 3, 1, Metric::Full, 3);
    let rows = rows_of(|output, u| naive_value(&net, output, u));
    let mut problem = problem(&rows);
    let start = solve(&problem, moved(&net, &small_step(&net, 0.1))).unwrap();
    assert!(descend(&mut problem, start, 30, &mut { INITIAL_DAMPING }).unwrap().loss.iter().all(|&loss| loss < 1e-18));
}

#[test]
fn influence_predicts_the_errors_of_rows_left_out() {
    let (rows, net) = (rough_rows(), random_net(2, 1, 4, Metric::Full, 4));
    let (solved, roots) =
        (solve(&problem(&rows), net.clone()).unwrap(), rows.weights().map(f64::sqrt).collect::<Vec<_>>());
    let residuals = rows.residuals(&Evaluator::new(solved.net.clone()));
    for group in [7..8, 190..196, 100..300].map(Vec::from_iter) {
        let others =
            rows.select(&(0..rows.len()).filter(|row| !group.contains(row)).map(|row| (row, 1.0)).collect::<Vec<_>>());
        let expected = rows.residuals(&Evaluator::new(solve(&problem(&others), net.clone()).unwrap().net));
        let check = |output: usize, influence: &Influence| {
            let predicted = influence
                .without_group(&group, &group.iter().map(|&row| roots[row] * residuals[output][row]).collect())
                .0;
            for (&row, predicted) in group.iter().zip(predicted.iter()) {
                assert!((predicted / roots[row] - expected[output][row]).abs() < 1e-7);
                assert!(
                    group.len() > 1
                        || (residuals[output][row] / influence.independence(row) - expected[output][row]).abs() < 1e-9
                );
            }
            Ok(())
        };
        Influence::of_each_output(&problem(&rows), &solved, None, true, check).unwrap();
    }
}

#[test]
fn pruning_keeps_exactly_the_terms_that_are_needed() {
    let rows = rows_of(|_, u| u[0] * u[0] + u[1] + 1e-6 * (900.0 * u[0] * u[1]).sin());
    let mut net = random_net(2, 1, 1, Metric::Full, 5);
    net.polynomials[0] = net.polynomials[0].with_terms(crate::polynomial::Terms::total_degree(5, &[5, 5]));
    let solved = solve(&problem(&rows), net).unwrap();
    let pruned =
        prune(&problem(&rows), &solved, &Pruning { threshold: 0.1, budget: 1.0, max_terms: 99 }).unwrap().unwrap();
    assert_eq!(pruned.net.polynomials[0].terms.list(), [[0, 0], [0, 1], [1, 0], [2, 0]]);
}

#[test]
fn the_gradient_in_knots_and_mixing_is_exact() {
    let rows = rough_rows();
    for (degree, mixed) in [(1, false), (1, true), (2, true), (3, true)] {
        let solved = solve(&problem(&rows), random_spline_net(2, degree, mixed, 6)).unwrap();
        let step = small_step(&solved.net, 1e-5);
        let loss = |step: &Col<f64>| solve(&problem(&rows), moved(&solved.net, step)).unwrap().loss.iter().sum::<f64>();
        let descent = Linearised::new(&problem(&rows), &solved, &[1.0, 1.0]).unwrap().descent;
        let ratio = (loss(&-&step) - loss(&step)) / (4.0 * (descent.transpose() * &step));
        assert!((ratio - 1.0).abs() < 1e-2, "degree {degree}: {ratio}");
    }
}

#[test]
fn the_projected_gradient_is_exact_for_every_gate() {
    let rows = rough_rows();
    for (index, net) in gated_nets().into_iter().enumerate() {
        let problem = LeastSquares { ridge: vec![1e-9; 2], ..problem(&rows) };
        let solved = solve(&problem, net).unwrap();
        let (step, prior) = (small_step(&solved.net, 1e-6), Some(&solved.equations.prior));
        let loss = |step: &Col<f64>| {
            linear::solve_with(&problem, moved(&solved.net, step), prior).unwrap().loss.iter().sum::<f64>()
        };
        let descent = Linearised::new(&problem, &solved, &[1.0, 1.0]).unwrap().descent;
        let ratio = (loss(&-&step) - loss(&step)) / (4.0 * (descent.transpose() * &step));
        assert!((ratio - 1.0).abs() < 1e-3, "net {index}: {ratio}");
    }
}

/// Every form that a gradient trainer takes. The cells share the unit frame, as Taylor's basis needs.
fn forms() -> Vec<Form> {
    let spline = |mixed| {
        let Net { partition, polynomials } = random_spline_net(2, 2, mixed, 6);
        Net { partition: Learned::Spline(partition), polynomials }
    };
    let blend = |net: Net<Learned>| {
        let terms = crate::polynomial::Terms::total_degree(2, &[2, 2]);
        let unit = |cell: &crate::polynomial::Polynomial| {
            cell.with_terms(terms.clone()).reframed(&crate::polynomial::Frame::unit(2))
        };
        Form::Blend(net.partition, Experts::new(&net.polynomials.iter().map(unit).collect::<Vec<_>>()))
    };
    let baselines =
        [Activation::Relu, Activation::Tanh].map(|activation| Form::Baseline(random_layers(2, 2, activation, false)));
    gated_nets().into_iter().chain([spline(true), spline(false)]).map(blend).chain(baselines).collect()
}

fn regression(rows: &Rows, form: Form, basis: Basis, batch_norm: bool) -> Regression<'_> {
    let settings = Settings { batch_size: 500, basis, batch_norm, crispness: 0.0 };
    Regression::new(rows, form, settings, Xoshiro256PlusPlus::seed_from_u64(0), &|| Ok(()))
}

#[test]
fn every_backward_pass_matches_differences() {
    let rows = rough_rows();
    for (index, form) in forms().into_iter().enumerate() {
        let has_layers = matches!(form, Form::Baseline(_) | Form::Blend(Learned::ResNet(..), _));
        for (basis, batch_norm, penalised) in [(Basis::Chebyshev, false, false), (Basis::Taylor, has_layers, true)] {
            let loss_after = |step: &[f64], gradient: &mut [f64]| {
                let mut learner = regression(&rows, form.clone(), basis, batch_norm);
                learner.step(&mut step.to_vec());
                let cells = learner.penalty.0.len();
                learner.penalty =
                    ((0..cells).map(|cell| (cell as f64).cos()).collect(), if penalised { 0.3 } else { 0.0 });
                let mut loss = learner.gradient(0, gradient).unwrap();
                if let (Form::Blend(partition, _), true) = (learner.snapshot(), penalised) {
                    let mut weights = crate::kernels::Block::zeros(cells);
                    for block in (0..rows.blocks()).map(|block| rows.block(block)) {
                        partition.weights(block.u, &mut weights);
                        for (weights, price) in weights.iter().zip(&learner.penalty.0) {
                            let each = weights
                                .iter()
                                .zip(block.root_weight)
                                .map(|(phi, root)| root * root * phi * (price - 0.3 * phi));
                            loss += each.sum::<f64>() / 1000.0;
                        }
                    }
                }
                loss
            };
            let (own, coefficients) = regression(&rows, form.clone(), basis, batch_norm).sizes();
            let zeros = vec![0.0; own + coefficients];
            let mut gradient = zeros.clone();
            loss_after(&zeros, &mut gradient);
            for parameter in (0..zeros.len()).step_by(1 + zeros.len() / 60) {
                let loss = |size: f64| {
                    let mut step = zeros.clone();
                    step[parameter] = size;
                    loss_after(&step, &mut zeros.clone())
                };
                let (slope, exact) = ((loss(1e-7) - loss(-1e-7)) / 2e-7, gradient[parameter]);
                assert!(
                    (slope - exact).abs() < 1e-5 * (0.1 + exact.abs()),
                    "form {index}, {basis}, {parameter}: {slope} {exact}"
                );
            }
        }
    }
}

#[test]
fn the_ridge_solve_balances_the_gradient_in_either_basis() {
    let rows = rough_rows();
    for (form, basis) in forms().into_iter().take(8).zip([Basis::Taylor, Basis::Chebyshev].into_iter().cycle()) {
        let mut learner = regression(&rows, form, basis, false);
        learner.solve(0.1).unwrap();
        let (own, count) = learner.sizes();
        let mut gradient = vec![0.0; own + count];
        learner.gradient(0, &mut gradient).unwrap();
        // At the minimum, the coefficients are the gradient of the sum of squares over −2λ.
        let mut step: Vec<f64> =
            (0..own + count).map(|at| if at < own { 0.0 } else { gradient[at] * 1000.0 / 0.2 }).collect();
        learner.step(&mut step);
        let Form::Blend(_, experts) = learner.snapshot() else { unreachable!() };
        assert!(experts.coefficients.iter().all(|coefficient| coefficient.abs() < 1e-8));
    }
}
