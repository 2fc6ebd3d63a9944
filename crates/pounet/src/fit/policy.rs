//! Every decision about routing: which method takes which option, what runs first, and what is tried next.

use super::assess::Diagnosis;
use super::candidate::Candidate;
use super::methods::Pause;
use super::methods::kriging::USUAL_ROWS;
use super::options::FitOptions;
use super::prepare::{Scaling, Table, View};
use crate::data::Data;
use crate::error::{Result, require};
use crate::limits::{MAX_PATCH_INPUTS, MAX_SPLINE_INPUTS};
use crate::net::Body;
use crate::options::Knots;
use crate::partition::PartitionKind;
use crate::report::{StopReason, Validation};

/// Tables with fewer distinct rows are cross-validated.
const SMALL_TABLE: usize = 2000;
/// Rows of a long table that a net starts on, and the factor by which that sample grows.
const FIRST_SAMPLE: usize = 30_000;
pub(super) const SAMPLE_GROWTH: usize = 4;
/// It grows no further than this where patches can use every row in less memory.
const LARGEST_SAMPLE: usize = 500_000;
/// An input with fewer levels needs the care that one net gives to what lies between them.
const FEWEST_PATCH_LEVELS: usize = 30;
/// A table in up to so many runs is cross-validated, up to so many rows, since a few runs judge a net badly.
const FEW_RUNS: (usize, usize) = (60, 8000);
/// With more rows in one input, pieces do as well as kriging, unless they need a parameter for every few.
const SHORT_CURVE: (usize, usize) = (400, 12);
/// A net that misses rows that are not noisy by so much is far from what kriging can do.
const MISSES_ROWS: f64 = 0.01;
/// Kriging seldom gets below this error on a table that is not short, since its matrix loses the digits.
const KRIGED: (f64, usize) = (5e-7, 300);
/// Multiplications for a first look, by which scales are compared and easy tables are done.
pub(super) const FIRST_WORK: u64 = 3_000_000_000;
/// Those that a net in two inputs gets before patches are tried.
const WORK_BEFORE_PATCHES: u64 = 10_000_000_000;
/// The next round of a larger net may cost more than all the patches. On a long table, so may that of one half as large.
const SIZE_BEFORE_PATCHES: usize = 500;
/// Beyond this many multiplications, more work has to promise ever more.
const DEAR_WORK: f64 = 3e10;
/// In the log of the error: how far a net may be behind the best and still lead somewhere, and how close two must be
/// for their mean to beat both.
const STILL_LEADS: f64 = 0.7;
const CLOSE: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    Net,
    Patches,
    Ensemble,
    Pieces,
    Kriging,
    SplineNet,
    Monotone,
    /// A net of a given size, by one of the papers' trainers.
    FixedSize(PartitionKind),
}

/// The columns of [`takes`]: the six partitions, a net of a fixed size, and a monotone spline.
const COLUMNS: [&str; 8] = [
    "the rbf partition",
    "patches",
    "the spline partition",
    "kriging",
    "the resnet partition",
    "the baseline",
    "the trainers of a fixed size",
    "increasing or decreasing",
];

/// For each option that some method cannot take: whether it is given, which of [`COLUMNS`] take it, and why not
/// all. Every other option goes with every method. A test holds the manual's table to this one.
fn takes(data: &Data<'_>, options: &FitOptions) -> [(&'static str, bool, [u8; 8], &'static str); 11] {
    const SIZES: &str = "patches and kriging choose their own cells and degrees, monotone splines have one constant for each \
                         B-spline, and both options do not apply to the baseline";
    const SPLINES: &str = "knots and spline_degree apply to B-splines";
    const ORDER: &str = "that is proved by the order of the coefficients of B-splines, in at most 3 inputs";
    let FitOptions { knowledge, recipe, knots, .. } = options;
    [
        ("cells", options.cells.is_some(), [1, 0, 1, 0, 1, 0, 1, 0], SIZES),
        ("degree", options.degree.is_some(), [1, 0, 1, 0, 1, 0, 1, 0], SIZES),
        ("metric", options.metric.is_some(), [1, 0, 0, 0, 0, 0, 1, 0], "metric applies to the cells of one RBF net"),
        ("spline_degree", options.spline_degree.is_some(), [0, 0, 1, 0, 0, 0, 1, 1], SPLINES),
        ("knots", knots.is_some(), [0, 0, 1, 0, 0, 0, 1, 1], SPLINES),
        (
            "knots",
            matches!(knots, Some(Knots::At(_))),
            [0, 0, 1, 0, 0, 0, 1, 0],
            "give their number and not their places",
        ),
        ("increasing", !knowledge.increasing.is_empty(), [0, 0, 1, 0, 0, 0, 0, 1], ORDER),
        ("decreasing", !knowledge.decreasing.is_empty(), [0, 0, 1, 0, 0, 0, 0, 1], ORDER),
        ("periodic", !knowledge.periodic.is_empty(), [1, 1, 0, 1, 1, 1, 1, 0], "B-splines do not wrap around"),
        (
            "gradients",
            data.gradients.is_some(),
            [1, 1, 1, 0, 0, 0, 0, 1],
            "kriging and the papers' trainers fit values alone",
        ),
        ("trainer", recipe.fixes_size(None), [1, 0, 1, 0, 1, 1, 1, 0], "that method has its own least squares"),
    ]
}

/// Refuses the first option that a partition, with the trainer and the constraints that are asked for, cannot take.
pub(super) fn check(data: &Data<'_>, options: &FitOptions, partition: PartitionKind) -> Result<()> {
    use PartitionKind::{Baseline, Kriging, Patches, Rbf, ResNet, Spline};
    options.recipe.check(partition)?;
    let by_partition = [Rbf, Patches, Spline, Kriging, ResNet, Baseline].map(|own| own == partition);
    let applies =
        [&by_partition[..], &[options.recipe.fixes_size(Some(partition)), options.knowledge.is_monotone()]].concat();
    for (option, is_given, taken, reason) in takes(data, options) {
        let refusal = (0..COLUMNS.len()).find(|&column| is_given && applies[column] && taken[column] == 0);
        require!(refusal.is_none(), Conflict(option): "{option} does not go with {}: {reason}", COLUMNS[refusal.unwrap_or(0)]);
    }
    // A periodic input takes two of the net's.
    let inputs = data.inputs() + options.knowledge.periodic.len();
    let most =
        [(Spline, MAX_SPLINE_INPUTS), (Patches, MAX_PATCH_INPUTS)].into_iter().find(|(own, _)| *own == partition);
    let most = most.map_or(usize::MAX, |(_, most)| most);
    require!(inputs <= most, Conflict("partition"): "the {partition} partition takes at most {most} inputs, not {inputs}");
    Ok(())
}

/// The method that the options choose, or that runs first if they leave a choice.
pub(super) fn first_method(data: &Data<'_>, options: &FitOptions) -> Result<Method> {
    let FitOptions { knowledge, recipe, .. } = options;
    let (of_splines, is_fixed) =
        (options.knots.is_some() || options.spline_degree.is_some(), recipe.fixes_size(options.partition));
    let needs_rbf =
        data.gradients.is_some() || !knowledge.periodic.is_empty() || options.metric.is_some() || recipe.gate.is_some();
    let suits_pieces = data.inputs() == 1 && !needs_rbf && !is_fixed;
    let is_spline = of_splines || knowledge.is_monotone() || suits_pieces;
    let partition = options.partition.unwrap_or(if is_spline { PartitionKind::Spline } else { PartitionKind::Rbf });
    check(data, options, partition)?;
    Ok(match partition {
        _ if knowledge.is_monotone() => Method::Monotone,
        _ if is_fixed => Method::FixedSize(partition),
        PartitionKind::Patches => Method::Patches,
        PartitionKind::Kriging => Method::Kriging,
        PartitionKind::Spline if suits_pieces && options.knots.is_none() && options.spline_degree.unwrap_or(0) == 0 => {
            Method::Pieces
        }
        PartitionKind::Spline => Method::SplineNet,
        _ => Method::Net,
    })
}

impl Method {
    /// The rows of a long table that it starts on.
    pub fn first_sample(self) -> usize {
        if matches!(self, Self::Net | Self::Patches) { FIRST_SAMPLE } else { usize::MAX }
    }

    /// How it first sees some outputs of a table.
    pub fn view(self, table: &Table<'_>, outputs: Vec<usize>) -> View {
        let is_exact =
            matches!(self, Self::Pieces | Self::SplineNet) && table.data.inputs() == 1 || table.rounding.is_some();
        let has_few_runs = || {
            let runs = table.rows.iter().map_while(|&row| table.run_of(row));
            (1..=FEW_RUNS.0).contains(&runs.collect::<std::collections::HashSet<_>>().len())
        };
        let validation = match self {
            _ if !table.options.validate => Validation::TrainingRows,
            _ if !table.given.is_empty() => Validation::GivenRows,
            // Training is too dear to repeat.
            Self::FixedSize(_) => Validation::Holdout,
            _ if table.groups.len() < SMALL_TABLE => Validation::CrossValidation,
            _ if self == Self::Kriging || table.groups.len() < FEW_RUNS.1 && has_few_runs() => {
                Validation::CrossValidation
            }
            _ => Validation::Holdout,
        };
        let log = table.options.knowledge.log.clone().unwrap_or_default();
        View { outputs, log, scaling: if is_exact { Scaling::Exact } else { Scaling::Data }, validation }
    }

    /// Whether outputs may get partitions of their own. They share one whose size is given or limited.
    pub fn may_part_outputs(self, options: &FitOptions) -> bool {
        !matches!(self, Self::FixedSize(_)) && options.cells.or(options.max_params).is_none() && options.knots.is_none()
    }

    /// The inputs that may do better on a log scale. A spline would lose its exact calculus by that.
    pub fn skewed_inputs(self, table: &Table<'_>) -> Vec<usize> {
        let is_open =
            table.options.knowledge.log.is_none() && matches!(self, Self::Net | Self::Patches | Self::Kriging);
        (0..table.data.inputs())
            .filter(|&input| is_open && table.rounding.is_none() && table.is_skewed(input))
            .collect()
    }

    /// Whether a table of stairs may be read as a rounded signal.
    pub fn may_unround(self, table: &Table<'_>) -> bool {
        let FitOptions { knowledge, max_params, .. } = table.options;
        let is_plain = knowledge.noise.is_none() && knowledge.rtol.is_none() && knowledge.log.is_none();
        self == Self::Pieces && table.data.outputs() == 1 && is_plain && max_params.is_none() && may_krige(table)
    }
}

fn may_krige(table: &Table<'_>) -> bool {
    let options = table.options;
    // In one input its result is a spline.
    let is_open = options.partition.is_none_or(|own| own == PartitionKind::Spline && table.data.inputs() == 1);
    is_open
        && options.validate
        && options.recipe.gate.is_none()
        && check(table.data, options, PartitionKind::Kriging).is_ok()
}

/// One step of a fit after the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// The first method again, with the skewed inputs on log scales. The better of the two goes on as the leader.
    Logs,
    /// The leader goes on until it has spent so many multiplications.
    Resume(u64),
    /// The leader goes on with a larger sample.
    MoreRows,
    /// Another method, in the leader's coordinates.
    Try(Method),
    /// The mean of the two best nets, if they are close.
    Mean,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    /// Enough to tell outliers by: nothing that only lowers the error in noise a little.
    Quick,
    Full,
}

/// Where a fit stands.
pub(super) struct State<'s, 'a> {
    pub first: Method,
    pub effort: Effort,
    pub steps: &'s [Step],
    pub leader: &'s Candidate<'a>,
    /// If the leader could go on.
    pub paused: Option<Pause>,
    /// From the other methods that gave a net.
    pub others: &'s [(Method, Candidate<'a>)],
    pub best: &'s Candidate<'a>,
}

impl<'s, 'a> State<'s, 'a> {
    /// The two best nets, if their mean may beat both.
    pub fn pair(&self) -> Option<[&'s Candidate<'a>; 2]> {
        let others = self
            .others
            .iter()
            .map(|(_, other)| other)
            .filter(|own| !matches!(own.body(), Body::Patched(_) | Body::Warped(_)));
        let is_alike = |own: &&Candidate<'_>| std::sync::Arc::ptr_eq(own.prepared(), self.leader.prepared());
        let mut nets: Vec<_> = others.chain([self.leader]).filter(is_alike).collect();
        nets.sort_by(|a, b| b.score().partial_cmp(&a.score()).unwrap_or(std::cmp::Ordering::Equal));
        let is_close = |[_, second]: &[&Candidate<'_>; 2]| self.best.score().gain(second.score()) < CLOSE;
        nets.first_chunk().copied().filter(|pair| {
            self.first == Method::Net && !self.best.converged() && !self.best.interpolates && is_close(pair)
        })
    }
}

/// The error and the diagnosis of the output that is furthest from its tolerance.
fn worst(candidate: &Candidate<'_>) -> (f64, Diagnosis) {
    let output = candidate.assessment().worst();
    (candidate.assessment().0[output].on_rows, candidate.diagnoses()[output])
}

/// The next step, if any is worth taking.
pub(super) fn next(state: &State<'_, '_>) -> Option<Step> {
    let State { first, effort, steps, leader, paused, best, .. } = *state;
    let (prepared, table) = (leader.prepared(), &leader.prepared().table);
    let (options, inputs, rows, size) = (table.options, prepared.plan.caps.len(), prepared.len(), leader.size());
    let ((error, diagnosis), behind) = (worst(leader), best.score().gain(leader.score()));
    let (is_net, is_white, leads) = (first == Method::Net, diagnosis.is_white(error), behind < STILL_LEADS);

    let has_fine_axes = table.levels.iter().all(|levels| !(2..FEWEST_PATCH_LEVELS).contains(&levels.count));
    let takes_options = options.partition.is_none() && check(table.data, options, PartitionKind::Patches).is_ok();
    // A net that stalls below its limits lacks rows and not size. In many inputs, boxes lack them even more.
    let suits_boxes = inputs <= 3 || diagnosis.limit.is_some();
    let may_patch = is_net && has_fine_axes && takes_options;
    let is_dense = inputs <= 3 && rows >= 1000 && options.validate && options.max_params.is_none();
    // Only more rows can show detail in white noise. A net makes better use of them, if it can hold them.
    let hides_detail = table.summary.rows > LARGEST_SAMPLE && diagnosis.is_structured;
    let patches =
        may_patch && suits_boxes && (table.summary.rows >= FIRST_SAMPLE || is_dense) && (!is_white || hides_detail);
    // On a coarse grid kriging stands in for patches, where the net has left a rough surface.
    let is_coarse = is_net && inputs <= 3 && !has_fine_axes && rows > 2 * USUAL_ROWS;
    let stands_in =
        is_coarse && error > MISSES_ROWS && diagnosis.is_structured && effort == Effort::Full && may_krige(table);
    let awaits = |method: Method, is_due: bool| is_due && !steps.contains(&Step::Try(method));
    let resumes = match paused {
        // A net that converges too is far smaller and quicker than kriging.
        Some(pause) if best.converged() => {
            (pause.work as f64) < 2.0 * DEAR_WORK && leader.assessment().share().ln() < 3.0 * pause.gain
        }
        Some(pause) if awaits(Method::Patches, patches) || awaits(Method::Kriging, stands_in) => {
            goes_before_patches(leader, pause)
        }
        Some(pause) => may_catch_up(state, pause),
        None => false,
    };
    let may_grow = is_net && table.is_sample() && !(may_patch && table.rows.len() * SAMPLE_GROWTH > LARGEST_SAMPLE);
    // In noise, the most that more rows can remove is the share of the variance that the parameters have taken up.
    let more_rows =
        may_grow && paused.is_none() && if diagnosis.is_noise { behind < size as f64 / rows as f64 } else { leads };

    // Averages and penalties help where the error is spread out, and no limit of the caller's is its cause.
    let is_free = options.cells.or(options.degree).is_none() && (diagnosis.limit.is_none() || paused.is_some());
    let is_rough = effort == Effort::Full
        && !best.converged()
        && options.validate
        && is_free
        && !diagnosis.is_concentrated
        && (leads || best.body().row_params() > 0);
    let ensemble = is_net && is_rough && worst(best).0 > 0.03 && rows >= 100 && !has_rows_to_spare(leader);
    let kriging = effort == Effort::Full && may_krige(table) && (suits_kriging(first, leader) || stands_in && !resumes);
    let is_early = resumes && paused.is_some_and(|pause| pause.work < WORK_BEFORE_PATCHES);

    let ordered = [
        (Step::Logs, !first.skewed_inputs(table).is_empty()),
        (Step::Try(Method::Kriging), kriging && !is_early),
        (Step::Resume(paused.map_or(0, |pause| 2 * pause.work)), resumes),
        (Step::Try(Method::Patches), patches),
        (Step::MoreRows, more_rows),
        (Step::Try(Method::Ensemble), ensemble && table.data.gradients.is_none() && !prepared.plan.goal.is_exact()),
        (Step::Mean, state.pair().is_some()),
    ];
    let is_new = |step: &Step| *step == Step::MoreRows || !steps.contains(step);
    let has_ended = best.converged() && best.body().row_params() == 0
        || matches!(worst(best).1.limit, Some(StopReason::TimeLimit | StopReason::Stopped));
    ordered.into_iter().filter_map(|(step, is_worth)| (is_worth && !has_ended).then_some(step)).find(is_new)
}

/// Whether a net leaves only noise, and has so many rows for each parameter that no other could do much better.
fn has_rows_to_spare(leader: &Candidate<'_>) -> bool {
    let (error, diagnosis) = worst(leader);
    diagnosis.is_white(error) && leader.prepared().len() > 20 * leader.size()
}

fn suits_kriging(first: Method, leader: &Candidate<'_>) -> bool {
    let (goal, rows, size) = (&leader.prepared().plan.goal, leader.prepared().len(), leader.size());
    let ((error, diagnosis), in_region) = (worst(leader), leader.assessment().0[leader.assessment().worst()].rms);
    match first {
        // A few pieces through exact rows have found the kinks and the jumps, which is all that is left in doubt.
        Method::Pieces if leader.misfit < 1e-4 * error && 4 * size < rows => false,
        Method::Pieces => {
            let is_rough = SHORT_CURVE.1 * size > rows || !diagnosis.is_noise && leader.misfit > MISSES_ROWS;
            rows <= SHORT_CURVE.0 || rows <= USUAL_ROWS && (is_rough || goal.is_exact())
        }
        // Rows in runs say little more than some of them do.
        Method::Net if rows <= USUAL_ROWS * 4 / 3 || goal.gaps.is_some() => {
            goal.is_exact() || rows <= KRIGED.1 || in_region > KRIGED.0 && !has_rows_to_spare(leader)
        }
        _ => false,
    }
}

/// Patches suit more inputs less, so the net gets longer there. In few, it gives way once it is far off and slow.
fn goes_before_patches(leader: &Candidate<'_>, Pause { work, gain, is_leaping }: Pause) -> bool {
    let inputs = leader.prepared().plan.caps.len();
    let is_far = inputs <= 3 && leader.assessment().share() > 3e3 && gain < 1.0 && !is_leaping;
    let harder = inputs.clamp(2, 4) - 2;
    let size = if leader.prepared().table.is_sample() { SIZE_BEFORE_PATCHES / 2 } else { SIZE_BEFORE_PATCHES };
    let is_large = leader.size() > size << harder;
    work < WORK_BEFORE_PATCHES << (2 * harder) && !is_far && !is_large
}

/// Whether twice the work may take the leader past the best net, by a gain that is worth its time.
fn may_catch_up(State { leader, others, best, .. }: &State<'_, '_>, Pause { work, gain, is_leaping }: Pause) -> bool {
    let (table, other) = (&leader.prepared().table, others.iter().find(|(_, other)| other.body().patches() > 0));
    // With many rows, patches would have resolved any wave that one net can.
    let may_resolve = other.is_none() || table.summary.rows < FIRST_SAMPLE && (work as f64) < DEAR_WORK;
    // Between runs, kriging has resolved any wave that they show.
    let may_resolve = may_resolve && (others.is_empty() || leader.prepared().plan.goal.gaps.is_none());
    let gain = if !is_leaping {
        gain
    } else if may_resolve {
        f64::INFINITY
    } else {
        return false;
    };
    // A caller who has set `max_params` wants it used, and so does one whose tolerance is in sight.
    let (error, diagnosis) = worst(best);
    let in_sight = (2.0 * gain).max(if diagnosis.is_noise { 0.0 } else { STILL_LEADS });
    let is_wanted = table.options.max_params.is_some() || leader.assessment().share().ln() < in_sight;
    let price = if is_wanted { 0.0 } else { 0.5 * (work as f64 / DEAR_WORK).ln().max(0.0) };
    best.score().gain(leader.score()) <= 1.5 * (gain.max(0.0) - price)
        && !(other.is_some() && diagnosis.is_white(error))
}
