//! Any text is a problem that gets a finite solution, or an error.
#![no_main]

use pounet::{Problem, SolveOptions};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = SolveOptions { max_unknowns: Some(60), threads: Some(1), ..SolveOptions::tol(0.1) };
    if let Ok(model) = Problem::from_toml(text).and_then(|problem| pounet::solve(&problem, &options)) {
        pounet::Model::from_json(&model.to_json()).unwrap();
    }
});
