//! Properties of fitted models, through the public interface.

use std::sync::LazyLock;

use pounet::{Data, FitOptions, Model, Quantity};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

fn points(count: usize, seed: u64) -> Vec<f64> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| random.random()).collect()
}

fn fitted(inputs: usize, rows: usize, function: impl Fn(&[f64]) -> f64, options: &FitOptions) -> Model {
    let x = points(rows * inputs, options.seed);
    let y: Vec<f64> = x.chunks(inputs).map(function).collect();
    pounet::fit(&Data::new(&x, inputs, &y, 1).unwrap(), options).unwrap()
}

fn front(x: &[f64]) -> f64 {
    (12.0 * (x[1] - x[0] * x[0])).atan()
}

static FRONT: LazyLock<Model> = LazyLock::new(|| fitted(2, 3000, front, &FitOptions::tol(1e-3)));

#[test]
fn one_point_allocates_nothing() {
    let model = Model::from_json(&FRONT.to_json()).unwrap();
    let (mut value, mut gradient) = ([0.0], [0.0; 2]);
    assert_eq!(allocation_counter::measure(|| model.eval_point(&[0.3, 0.4], &mut value).unwrap()).count_total, 0);
    model.evaluate_point(Quantity::Gradient, &[0.3, 0.4], &mut gradient).unwrap();
    let later_calls = || {
        model.evaluate_point(Quantity::Gradient, &[0.5, 0.4], &mut gradient).unwrap();
        model.eval_point(&[7.0, 0.4], &mut value).unwrap();
    };
    assert_eq!(allocation_counter::measure(later_calls).count_total, 0);
}

#[test]
fn threads_do_not_change_the_model() {
    let x = points(200, 9);
    for threads in [1, 5] {
        let model = fitted(2, 3000, front, &FitOptions { threads: Some(threads), ..FitOptions::tol(1e-3) });
        assert_eq!(model.eval(&x).unwrap(), FRONT.eval(&x).unwrap());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn polynomials_are_reproduced(inputs in 1..4usize, degree in 0..4usize, cells in 1..5usize, seed in 0..1000u64) {
        let slopes = points(inputs, seed + 1);
        let function = |x: &[f64]| (x.iter().zip(&slopes).map(|(x, slope)| x * slope).sum::<f64>() - 0.4).powi(degree as i32);
        let options = FitOptions { cells: Some(cells), degree: Some(degree), seed, validate: false, ..FitOptions::tol(1e-11) };
        let (model, fresh) = (fitted(inputs, 600, function, &options), points(50 * inputs, seed + 2));
        prop_assert_eq!(model.cells(), cells);
        for (x, value) in fresh.chunks(inputs).zip(model.eval(&fresh).unwrap()).filter(|(x, _)| model.inside(x).unwrap()[0]) {
            prop_assert!((value - function(x)).abs() < 1e-9);
        }
    }

    #[test]
    fn any_small_table_gives_a_finite_model_or_an_error(
        cells in prop::collection::vec(prop::sample::select(vec![0.0, 1.0, -1.0, 0.5, 2.0, 1e-9, 1e12, 3.25]), 3..90),
        validate: bool,
    ) {
        let rows = cells.len() / 3;
        let (x, y) = (&cells[..2 * rows], &cells[2 * rows..3 * rows]);
        if let Ok(model) = pounet::fit(&Data::new(x, 2, y, 1).unwrap(), &FitOptions { validate, ..FitOptions::default() }) {
            let reloaded = Model::from_json(&model.to_json()).unwrap();
            prop_assert!(reloaded.eval(x).unwrap().iter().all(|value| value.is_finite()));
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_usable(place in 0.0..1.0f64, length in 0..12usize, filler in "[-0-9e,\\[\\]]{0,3}") {
        let mut text = FRONT.to_json();
        let start = (place * (text.len() - length) as f64) as usize;
        text.replace_range(start..start + length, &filler);
        if let Ok(model) = Model::from_json(&text) {
            prop_assert_eq!(model.hessian(&[0.5; 80]).unwrap().len(), 160);
        }
    }
}
