//! Any text is a model that can be used and saved again, or an error.
#![no_main]

use pounet::{Language, Model, Quantity};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(model) = Model::from_json(text) else { return };
    let x: Vec<f64> = (0..20)
        .flat_map(|row| {
            model.domain().into_iter().map(move |(low, high)| low + (high - low) * (f64::from(row) / 15.0 - 0.1))
        })
        .collect();
    for quantity in [Quantity::Value, Quantity::Gradient, Quantity::Hessian, Quantity::Partition] {
        for x in [&x[..], &x[..model.n_inputs()]] {
            let _ = model.evaluate(quantity, x, Some(1));
        }
    }
    let _ = (model.std(&x, Some(1)), model.roots(0, 0.0), model.derivative(), model.report().to_string());
    let _ = [Language::C, Language::Python].map(|language| model.source(language, "f"));
    Model::from_bytes(&model.to_bytes()).unwrap();
    Model::from_json(&model.to_json()).unwrap();
});
