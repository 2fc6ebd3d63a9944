//! The default solver: continuous piecewise polynomials on a grid whose knots and degrees follow an error estimate.

mod balance;
mod dirichlet;
mod estimate;
mod frontal;
mod galerkin;
mod matrix;
mod mesh;
mod refine;
mod shape;
mod space;
mod terms;

use std::cell::Cell;

use super::answer::Answer;
use super::halt::Halt;
use super::options::SolveOptions;
use super::setting::Setting;
use crate::error::{Error, Result, require};
use crate::kernels::tensor::transform;
use crate::model::{Input, Output};
use crate::net::{Body, SplineForm};
use crate::piecewise::{Grid, places};
use crate::report::{Solution, StopReason};
use crate::train::{GoOn, Progress, Watch};
use estimate::Estimate;
use galerkin::Galerkin;
use mesh::Mesh;
use space::{Each, Space};

/// Numbers that the richer mesh's factorisation may hold: 1.6 GB. All meshes together may take twice that.
const MOST_COST: f64 = 2e8;
/// The share of the tolerance that an estimate must be within, and the share that a refinement aims at.
const ENOUGH: f64 = 0.8;
const AIM: f64 = 0.4;
/// Meshes in a row that may fail to improve on the best, at rounding level and before it.
const PATIENCE: (usize, usize) = (2, 25);
/// Relative errors: one below which failing to improve is put down to rounding, and one that is nothing else.
const NEAR_ROUNDING: f64 = 1e-9;
const ROUNDING: f64 = 4e-15;

/// One mesh's solution, without the factorisations.
struct Round {
    space: Space,
    coefficients: Vec<f64>,
    estimate: Estimate,
    solution: Solution,
    /// The net load on a floating domain, how well it is known, and the sum of the loads' sizes.
    imbalance: (f64, f64, f64),
}

impl Round {
    fn new(setting: &Setting<'_>, mesh: Mesh, go_on: GoOn<'_>) -> Result<Self, Halt> {
        let richer = mesh.richer();
        let (richer, own) = rayon::join(
            || Galerkin::new(setting, richer, go_on),
            || {
                let own = Galerkin::new(setting, mesh, go_on)?;
                Result::<_, Halt>::Ok((balance::energy(&own), own))
            },
        );
        let ((energy, own), richer) = (own?, richer?);
        let (estimate, fluxes) = rayon::join(
            || Estimate::new(&own, &richer),
            || [&richer, &own].map(|solution| balance::fluxes(setting, solution)),
        );
        let [fluxes, rougher] = fluxes;
        let (fluxes, rougher) = (fluxes?, rougher?);
        let flux_errors = fluxes.iter().zip(rougher).map(|(flux, rougher)| (flux - rougher).abs()).collect();
        let solution = Solution {
            unknowns: own.space.unknowns(),
            energy,
            fluxes,
            flux_errors,
            zero_mean: own.floats(),
            true_error: None,
        };
        let imbalance = (richer.imbalance.0, (richer.imbalance.0 - own.imbalance.0).abs(), richer.imbalance.1);
        Ok(Self { space: own.space, coefficients: own.coefficients, estimate, solution, imbalance })
    }

    /// The solution's standard deviation. For a constant, its size or 1.
    fn scale(&self) -> f64 {
        let Estimate { mean, deviation, .. } = self.estimate;
        [deviation, mean.abs()]
            .into_iter()
            .find(|&scale| scale.is_normal() && scale > 1e-13 * mean.abs())
            .unwrap_or(1.0)
    }

    fn into_answer(self, setting: &Setting<'_>, reason: StopReason) -> Answer {
        let (scale, mesh) = (self.scale(), &self.space.mesh);
        let inputs: Vec<Input> = setting
            .names
            .iter()
            .zip(setting.geometry.domain())
            .map(|(name, domain)| Input::exact(name.clone(), domain))
            .collect();
        let series = |place: Vec<usize>| {
            let Some(element) = self.space.element_at(&place).map(|index| &self.space.elements[index]) else {
                return Vec::new();
            };
            let scaled: Vec<f64> =
                element.gather(&self.coefficients).iter().map(|coefficient| coefficient / scale).collect();
            transform(&element.shapes.iter().map(|shape| shape.to_chebyshev.as_ref()).collect::<Each<_>>(), &scaled)
        };
        let grid = Grid {
            breaks: mesh
                .knots()
                .iter()
                .zip(&inputs)
                .map(|(knots, input)| knots.iter().map(|&x| input.scaled(x)).collect())
                .collect(),
            degrees: mesh.axes.iter().map(|axis| axis.iter().map(|interval| interval.degree).collect()).collect(),
            boxes: places(mesh.axes.iter().map(Vec::len).collect()).map(series).collect(),
        };
        Answer {
            inputs,
            output: Output::new("u".into(), 0.0, scale),
            body: Body::spline(SplineForm::Grid(grid)),
            errors: (self.estimate.rms, self.estimate.max),
            mean: self.estimate.mean,
            reason,
            solution: self.solution,
            history: None,
        }
    }
}

pub(super) fn solve(setting: &Setting<'_>, options: &SolveOptions, watch: &Watch<'_>) -> Result<Answer> {
    let within_limit =
        |mesh: &Mesh| options.max_unknowns.is_none_or(|most| Space::new(setting, mesh.clone()).unknowns() <= most);
    let spent = Cell::new(0.0);
    let affordable =
        |mesh: &Mesh| mesh.richer().cost() <= MOST_COST.min(2.0 * MOST_COST - spent.get()) && within_limit(mesh);
    let first = Mesh::first(setting, options.relative_tol().unwrap_or(1e-6))?;
    let mut capped = (2..=first.highest).rev().map(|most| first.with_degrees(|interval| interval.degree.min(most)));
    // Under a tight limit, most of it is better spent where the estimate says.
    let leaves_room =
        |mesh: &Mesh| options.max_unknowns.is_none_or(|most| 3 * Space::new(setting, mesh.clone()).unknowns() <= most);
    let mut mesh = capped
        .clone()
        .find(|mesh| affordable(mesh) && leaves_room(mesh))
        .or_else(|| capped.next_back().filter(affordable));
    require!(
        mesh.is_some(),
        "the coarsest mesh that follows this geometry and these data is larger than max_unknowns or the memory limit allows"
    );
    let (mut best, mut last, mut idle, mut reason) = (None::<Round>, None::<(f64, f64)>, 0, StopReason::MaxParams);
    while let Some(current) = mesh.take() {
        let go_on = || if best.is_some() { watch.check() } else { watch.unless_stopped() };
        spent.set(spent.get() + current.richer().cost());
        let mut round = match Round::new(setting, current, &go_on) {
            Ok(round) => round,
            Err(Halt::Failed(error)) => return Err(error),
            Err(Halt::Stopped(why)) => {
                reason = why;
                break;
            }
            Err(Halt::Indefinite) => {
                let signs =
                    [&setting.reaction].into_iter().chain(setting.entries.iter().flat_map(|entry| &entry.alpha));
                let may_be_negative = signs.into_iter().any(|datum| datum.constant().is_none_or(|value| value < 0.0));
                require!(
                    best.as_ref().is_some_and(|best| !may_be_negative || best.estimate.rms < 1e-6 * best.scale()),
                    "the energy has no minimum: reaction or a Robin alpha is too far below zero, or the coefficients differ by too many orders of magnitude"
                );
                reason = StopReason::Rounding;
                break;
            }
        };
        // Where data jump within boxes, two solutions can agree by luck, and no error falls faster than the width to the 3/2.
        let (unknowns, raw) = (round.solution.unknowns.max(1) as f64, round.estimate.rms);
        if let Some((before, error)) = last.replace((unknowns, raw)).filter(|_| round.space.mesh.is_cut()) {
            round.estimate.rms = raw.max(error * (before / unknowns).powf(1.5 / setting.inputs() as f64));
        }
        let (error, scale) = (round.estimate.rms, round.scale());
        let (allowed, size, (net, doubt, loads)) =
            (options.allowed(scale), scale + round.estimate.mean.abs(), round.imbalance);
        let settled = error <= ENOUGH * allowed;
        require!(
            net.abs() <= 10.0 * doubt + loads * if settled { (allowed / scale).clamp(1e-12, 1e-3) } else { 0.1 },
            "there is no solution: with no Dirichlet or Robin condition and no reaction, the sources and boundary fluxes must sum to zero, but they sum to {net:.6e}"
        );
        let least = best.as_ref().map_or(f64::INFINITY, |best| best.estimate.rms);
        idle = if error < 0.8 * least { 0 } else { idle + 1 };
        let near_rounding = least.min(error) < NEAR_ROUNDING * size;
        if settled || error < ROUNDING * size || idle >= if near_rounding { PATIENCE.0 } else { PATIENCE.1 } {
            reason = if near_rounding { StopReason::Rounding } else { StopReason::Stalled };
        } else {
            mesh = refine::refined(
                &round.space.mesh,
                &round.estimate.symptoms,
                (AIM * allowed).max(ROUNDING * size),
                affordable,
            );
        }
        // A coarse mesh can look good by missing something, so an earlier one stands only against rounding.
        if settled || error < least || !near_rounding {
            let unit = if options.relative_tol().is_some() { scale } else { 1.0 };
            watch.publish(Progress {
                error: error / unit,
                tolerance: allowed / unit,
                n_params: round.solution.unknowns,
                cells: round.space.elements.len(),
                start: scale / unit,
                left: None,
            });
            best = Some(round);
        }
    }
    let best = best.ok_or(Error::Stopped)?;
    Ok(best.into_answer(setting, reason))
}
