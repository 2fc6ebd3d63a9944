//! A bar on the terminal that fills as the error falls toward the tolerance.

use indicatif::{ProgressBar, ProgressStyle};
use pounet::{Control, Progress};

const STEPS: u64 = 1000;

/// Draws nothing unless standard error is a terminal, and clears itself when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:24} {elapsed:>3}  {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(ProgressBar::new(STEPS).with_style(style))
    }

    pub fn show(&self, progress: &Progress) -> Control {
        let Progress { error, tolerance, n_params, .. } = *progress;
        self.0.set_position((STEPS as f64 * progress.fraction()) as u64);
        if error.is_finite() {
            self.0.set_message(format!("error {error:.1e}, tolerance {tolerance:.1e}, {n_params} parameters"));
        }
        Control::Continue
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
