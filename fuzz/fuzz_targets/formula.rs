//! Any text is a formula that evaluates, or an error.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(formula) = pounet::Formula::new(text, &["x", "y"]) {
        assert_eq!(formula.eval(&[0.5, -2.0, 0.0, 1e300]).unwrap().len(), 2);
    }
});
