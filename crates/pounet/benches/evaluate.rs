//! Times the models in the given files on one thread, and prints a line of JSON for each.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::{Level, dispatch, prelude::*};
use pounet::{Model, Quantity};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const POINTS: usize = 100_000;

fn least_seconds(mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    (0..15).map(time).fold(f64::MAX, f64::min)
}

/// Does nothing but independent fused operations, and returns how many.
#[inline(always)]
fn saturate<S: Simd>(simd: S) -> usize {
    const ROUNDS: usize = 200_000;
    let mut sums = black_box([S::f64s::splat(simd, 1.0); 12]);
    let (factor, addend) = black_box((S::f64s::splat(simd, 0.5), S::f64s::splat(simd, 0.25)));
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, addend);
        }
    }
    black_box(sums).len() * ROUNDS * S::f64s::LEN
}

fn main() -> pounet::Result<()> {
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let model = Model::load(path)?;
        let (mut random, domain) = (Xoshiro256PlusPlus::seed_from_u64(0), model.domain());
        let ranges = domain.iter().cycle().take(POINTS * domain.len());
        let x: Vec<f64> = ranges.map(|&(low, high)| random.random_range(low..=high)).collect();
        let mut y = vec![0.0; POINTS * model.n_outputs()];

        let mut operations = 0;
        let peak_seconds = least_seconds(|| operations = dispatch!(Level::new(), simd => saturate(simd)));
        let batch =
            least_seconds(|| model.evaluate_into(Quantity::Value, &x, &mut y, Some(1)).unwrap()) / POINTS as f64;
        let point = least_seconds(|| {
            for (x, y) in x.chunks(model.n_inputs()).zip(y.chunks_mut(model.n_outputs())) {
                model.eval_point(x, y).unwrap();
            }
        }) / POINTS as f64;
        let share = model.operations() as f64 / batch / (operations as f64 / peak_seconds);
        println!("{}", serde_json::json!({ "batch_ns": 1e9 * batch, "point_ns": 1e9 * point, "share_of_peak": share }));
    }
    Ok(())
}
