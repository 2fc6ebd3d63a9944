//! The kernels against a naive evaluation, at every instruction set.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Blockwise, Body, Evaluator, Logits, Net, Quantity, SplineEvaluator, SplineForm};
use crate::kernels::testing::at_every_level;
use crate::kernels::{BLOCK, Block};
use crate::partition::{Activation, Architecture, Gate, KnotVector, Layers, Learned, Metric, Partition, Rbf, Spline};
use crate::polynomial::{Frame, Polynomial, Terms};

/// A net whose cells have random frames, terms and coefficients.
pub(crate) fn random_net(inputs: usize, cells: usize, degree: u8, metric: Metric, seed: u64) -> Net<Rbf> {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let polynomial = |random: &mut Xoshiro256PlusPlus, terms: Terms, outputs: usize| {
        let mut draw = |count, low, high| (0..count).map(|_| random.random_range(low..high)).collect();
        let frame = Frame { center: draw(inputs, -0.1, 0.1), radius: draw(inputs, 1.1, 1.3) };
        Polynomial { frame, coefficients: (0..outputs).map(|_| draw(terms.len(), -1.0, 1.0)).collect(), terms }
    };
    let logits = (0..cells).map(|_| polynomial(random, metric.terms(&vec![true; inputs]), 1)).collect();
    let cell = |_| {
        let terms = Terms::covering((0..3).map(|_| (0..inputs).map(|_| random.random_range(0..=degree)).collect()));
        polynomial(random, terms, 2)
    };
    Net { polynomials: (0..cells).map(cell).collect(), partition: Rbf::new(metric, logits) }
}

/// A spline net with two uneven inner knots in each input, and perhaps three cells that mix its B-splines.
pub(crate) fn random_spline_net(inputs: usize, degree: usize, mixed: bool, seed: u64) -> Net<Spline> {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let knots = |_| KnotVector(vec![-1.0, random.random_range(-0.6..-0.1), random.random_range(0.1..0.6), 1.0]);
    let mut partition = Spline { degree, knots: (0..inputs).map(knots).collect(), free_knots: true, mixing: None };
    let row = |_| {
        let shares = [0; 3].map(|_| random.random_range(0.1..1.0));
        shares.map(|share| share / shares.iter().sum::<f64>()).to_vec()
    };
    partition.mixing = mixed.then(|| (0..partition.splines()).map(row).collect());
    Net {
        polynomials: random_net(inputs, partition.cells(), u8::from(mixed) * 2, Metric::Axis, seed).polynomials,
        partition,
    }
}

/// A network whose kinks and gates all lie among the rows.
pub(crate) fn random_layers(inputs: usize, outputs: usize, activation: Activation, residual: bool) -> Layers {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(11);
    let mut layers = Layers::boxed(Architecture { inputs, width: 5, depth: 3, outputs, activation, residual }, random);
    layers.parameters.iter_mut().for_each(|parameter| *parameter += random.random_range(-0.5..0.5));
    layers
}

/// Nets of three cells in two inputs and two outputs, with every kind of logits and of gate.
pub(crate) fn gated_nets() -> Vec<Net<Learned>> {
    let Net { partition: rbf, polynomials } = random_net(2, 3, 2, Metric::Full, 8);
    let partitions = |gate: Gate| {
        let resnet = |activation| Learned::ResNet(random_layers(2, 3, activation, true), gate, 0);
        [Learned::Rbf(rbf.clone(), gate), resnet(Activation::Relu), resnet(Activation::Tanh)]
    };
    let net = |partition| Net { partition, polynomials: polynomials.clone() };
    [Gate::Softmax, Gate::Sparsemax].into_iter().flat_map(partitions).map(net).collect()
}

fn naive_polynomial(polynomial: &Polynomial, output: usize, u: &[f64]) -> f64 {
    let angle = |input: usize| ((u[input] - polynomial.frame.center[input]) / polynomial.frame.radius[input]).acos();
    let basis = |term: &Vec<u8>| {
        term.iter().enumerate().map(|(input, &k)| (f64::from(k) * angle(input)).cos()).product::<f64>()
    };
    polynomial.terms.list().iter().zip(&polynomial.coefficients[output]).map(|(term, c)| c * basis(term)).sum()
}

pub(crate) fn naive_value(net: &Net<Rbf>, output: usize, u: &[f64]) -> f64 {
    let weights: Vec<f64> = net.partition.logits().iter().map(|logit| naive_polynomial(logit, 0, u).exp()).collect();
    let blend: f64 =
        weights.iter().zip(&net.polynomials).map(|(weight, p)| weight * naive_polynomial(p, output, u)).sum();
    blend / weights.iter().sum::<f64>()
}

fn at_point(evaluator: &Evaluator, quantity: Quantity, u: &[f64], width: usize) -> Vec<f64> {
    let mut out = vec![0.0; width];
    evaluator.point(quantity, u.iter().copied(), &mut out);
    out
}

/// Sizes that reach each shape of program, both bases, and more than one group of cells.
const SIZES: [(usize, usize, u8); 8] =
    [(1, 1, 0), (1, 3, 5), (1, 2, 40), (2, 8, 4), (2, 2, 14), (3, 9, 3), (4, 17, 2), (6, 2, 1)];

#[test]
fn values_match_the_naive_sum_and_both_layouts_agree_exactly() {
    for (seed, (inputs, cells, degree)) in (0..).zip(SIZES) {
        let evaluator = Evaluator::new(random_net(inputs, cells, degree, Metric::Full, seed));
        let (mut u, mut random) = (Block::zeros(inputs), Xoshiro256PlusPlus::seed_from_u64(seed));
        u.as_flattened_mut().fill_with(|| random.random_range(-1.0..1.0));
        at_every_level(|| {
            for (quantity, width) in
                [(Quantity::Value, 2), (Quantity::Hessian, 2 * inputs * inputs), (Quantity::Partition, cells)]
            {
                let (mut out, mut first) = (Block::zeros(width), true);
                evaluator.blocks(quantity, &mut u, &mut out, &mut |_, _| std::mem::take(&mut first));
                for row in (0..BLOCK).step_by(7) {
                    let (point, batch): (Vec<f64>, Vec<f64>) =
                        (u.iter().map(|u| u[row]).collect(), out.iter().map(|out| out[row]).collect());
                    assert_eq!(at_point(&evaluator, quantity, &point, width), batch);
                    if quantity == Quantity::Value {
                        assert!((batch[1] - naive_value(evaluator.net(), 1, &point)).abs() < 1e-11);
                    }
                }
            }
        });
    }
}

#[test]
fn derivatives_match_differences() {
    for (seed, (inputs, cells, degree)) in (0..).zip(SIZES) {
        let evaluator = Evaluator::new(random_net(inputs, cells, degree, Metric::Full, seed));
        let u: Vec<f64> = (0..inputs).map(|input| 0.3 - 0.17 * input as f64).collect();
        for (lower, higher, width) in
            [(Quantity::Value, Quantity::Gradient, 2), (Quantity::Gradient, Quantity::Hessian, 2 * inputs)]
        {
            for (index, exact) in at_point(&evaluator, higher, &u, width * inputs).into_iter().enumerate() {
                let moved = |step: f64| {
                    let mut u = u.clone();
                    u[index % inputs] += step;
                    at_point(&evaluator, lower, &u, width)[index / inputs]
                };
                assert!(((moved(1e-6) - moved(-1e-6)) / 2e-6 - exact).abs() < 1e-6 * (1.0 + exact.abs()));
            }
        }
    }
}

#[test]
fn reframing_keeps_the_function() {
    let polynomial = &random_net(3, 1, 4, Metric::Axis, 7).polynomials[0];
    let moved = polynomial.reframed(&Frame { center: vec![0.2, -0.3, 0.0], radius: vec![0.5, 2.0, 0.9] });
    let u = [0.4, 0.6, -0.7];
    assert!((naive_polynomial(&moved, 1, &u) - naive_polynomial(polynomial, 1, &u)).abs() < 1e-12);
}

#[test]
fn a_spline_net_equals_its_table_of_pieces() {
    for (seed, (inputs, degree, mixed)) in
        (0..).zip([(1, 0, true), (1, 7, true), (2, 1, true), (2, 3, false), (3, 2, true)])
    {
        let net = random_spline_net(inputs, degree, mixed, seed);
        let (mut u, mut random) = (Block::zeros(inputs), Xoshiro256PlusPlus::seed_from_u64(seed));
        u.as_flattened_mut().fill_with(|| random.random_range(-1.0..1.0));
        let mut weights = Block::zeros(net.partition.cells());
        net.partition.weights(&u, &mut weights);
        let evaluator = SplineEvaluator::new(SplineForm::Net(net.clone()));
        at_every_level(|| {
            let (mut out, mut first, mut alone) = (Block::zeros(2), true, [0.0; 2]);
            evaluator.blocks(Quantity::Value, &mut u, &mut out, &mut |_, _| std::mem::take(&mut first));
            for row in 0..BLOCK {
                let point: Vec<f64> = u.iter().map(|u| u[row]).collect();
                let blend: f64 = weights
                    .iter()
                    .zip(&net.polynomials)
                    .map(|(weight, p)| weight[row] * naive_polynomial(p, 1, &point))
                    .sum();
                evaluator.point(Quantity::Value, &mut point.into_iter(), &mut alone);
                assert!(alone[1] == out[1][row] && (alone[1] - blend).abs() < 1e-11, "seed {seed}, row {row}");
            }
        });
    }
}

#[test]
fn box_initialisation_keeps_every_activation_in_its_box() {
    for (seed, (inputs, width, depth)) in (0..).zip([(1, 8, 10), (2, 3, 2), (5, 16, 40), (3, 4, 1)]) {
        for (residual, cap) in [(true, 2.0), (false, 1.0)] {
            let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
            let architecture =
                Architecture { inputs, width, depth, outputs: 2, activation: Activation::Relu, residual };
            let (mut u, mut tape) = (Block::zeros(inputs), Block::zeros(architecture.tape_len()));
            u.as_flattened_mut().fill_with(|| random.random_range(-1.3f64..1.3).clamp(-1.0, 1.0));
            Layers::boxed(architecture, random).forward(&u, &mut tape, &mut Block::zeros(2), BLOCK);
            assert!(tape.as_flattened().iter().all(|value| (0.0..=cap + 1e-12).contains(value)));
            assert!(
                tape[architecture.on_tape(1)].iter().all(|unit| unit.iter().any(|&value| value > 0.0)) || inputs > 2
            );
        }
    }
}

#[test]
fn gated_nets_match_the_definition_and_their_differences() {
    let baseline = |activation| (Body::gated(Logits::Network(random_layers(2, 2, activation, false)), None), None);
    let bodies = gated_nets().into_iter().map(|net| (Body::learned(net.clone()), Some(net)));
    for (body, net) in bodies.chain([Activation::Relu, Activation::Tanh].map(baseline)) {
        let (mut u, mut random) = (Block::zeros(2), Xoshiro256PlusPlus::seed_from_u64(3));
        u.as_flattened_mut().fill_with(|| random.random_range(-0.9..0.9));
        let at = |quantity, u: [f64; 2], width| {
            let mut out = vec![0.0; width];
            body.point(quantity, u.into_iter(), &mut out);
            out
        };
        at_every_level(|| {
            let (mut u, mut out, mut first) = (u.to_vec(), Block::zeros(8), true);
            body.blocks(Quantity::Hessian, &mut u, &mut out, &mut |_, _| std::mem::take(&mut first));
            let values = net.as_ref().map(|net| net.values(&u));
            for (row, point) in (0..BLOCK).step_by(11).map(|row| (row, [u[0][row], u[1][row]])) {
                assert_eq!(at(Quantity::Hessian, point, 8), out.iter().map(|out| out[row]).collect::<Vec<_>>());
                assert!(values.iter().all(|values| (values[1][row] - at(Quantity::Value, point, 2)[1]).abs() < 1e-12));
                for (lower, higher, width) in
                    [(Quantity::Value, Quantity::Gradient, 2), (Quantity::Gradient, Quantity::Hessian, 4)]
                {
                    for (index, exact) in at(higher, point, 2 * width).into_iter().enumerate() {
                        let moved = |step: f64| {
                            let mut point = point;
                            point[index % 2] += step;
                            at(lower, point, width)[index / 2]
                        };
                        assert!(((moved(1e-6) - moved(-1e-6)) / 2e-6 - exact).abs() < 1e-6 * (1.0 + exact.abs()));
                    }
                }
            }
        });
    }
}
