//! Patches as the rival of one net, on a table that is too short to get them by default.

use std::cell::OnceCell;
use std::time::Instant;

use crate::data::Data;
use crate::fit::options::FitOptions;
use crate::fit::verdict::Verdict;
use crate::model::Model;
use crate::report::StopReason;
use crate::train::Watch;

/// From so many rows on, a table that one net fits badly may be a rough surface.
const ROUGH_ROWS: usize = 1000;
/// Patches are far larger, so they must leave at most this share of the net's error.
const WORTH: f64 = 0.7;
/// They are tried early after so many multiplications: the fewer, if the net's error is still `FAR` times the tolerance.
const WORK: [u64; 2] = [10_000_000_000, 40_000_000_000];
const FAR: f64 = 100.0;

/// It is fitted when it is first asked for.
pub(in crate::fit) struct Rival<'a> {
    data: &'a Data<'a>,
    options: &'a FitOptions,
    watch: &'a Watch<'a>,
    started: Instant,
    model: OnceCell<Option<Model>>,
}

impl<'a> Rival<'a> {
    pub fn new(data: &'a Data<'a>, options: &'a FitOptions, watch: &'a Watch<'a>, started: Instant) -> Self {
        Self { data, options, watch, started, model: OnceCell::new() }
    }

    /// Whether a search should give way, after so many multiplications and with this best net.
    pub fn outruns(&self, work: u64, verdict: &Verdict) -> bool {
        // Patches with a parameter for each row have found detail everywhere, which one net will not catch up with.
        let outdoes = |patched: &Model| {
            let mut each = patched.report().outputs.iter().zip(&patched.outputs).zip(&verdict.errors);
            patched.n_params() > self.data.rows()
                && each.all(|((report, output), (rms, _))| report.abs_error < WORTH * rms * output.scale)
        };
        self.may_be_rough() && work > WORK[usize::from(verdict.share < FAR)] && self.model().is_some_and(outdoes)
    }

    /// The patches if they beat a net that fell short, and otherwise that net.
    pub fn or(&self, net: Model) -> Model {
        let share = match net.report().stop_reason {
            StopReason::MaxParams => 1.0,
            StopReason::TooFewRows | StopReason::NoiseFloor if self.may_be_rough() => WORTH,
            _ => return net,
        };
        let better = self.model().filter(|patched| patched.report().error < share * net.report().error);
        let mut model = better.cloned().unwrap_or(net);
        model.report.seconds = self.started.elapsed().as_secs_f64();
        model
    }

    fn may_be_rough(&self) -> bool {
        (2..=3).contains(&self.data.inputs()) && self.data.rows() >= ROUGH_ROWS && self.options.validate
    }

    fn model(&self) -> Option<&Model> {
        self.model.get_or_init(|| super::fit(self.data, self.options, false, self.watch, self.started).ok()).as_ref()
    }
}
