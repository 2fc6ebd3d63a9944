"""Fits one problem with the installed build, and measures the result."""

import warnings
from functools import partial
from typing import Any

import numpy as np

import pounet
from functions import Array
from measure import timed

from . import peers
from .problems import Problem

USELESS = 10.0
"""An error of this many times the output's spread is as bad as any, so that no wild model carries a mean."""
LONGEST = 30.0
"""Seconds after which a fit is cut short, so that a build with a runaway can be scored too."""

BOX_POINTS = 10_000
FEWEST_POINTS = 50
"""With fewer of the box's points inside, the fresh points alone give the true error."""

Result = dict[str, Any]


def measure(problem: Problem, threads: int | None, peer_errors: list[float] | None) -> Result:
    """Errors are over each output's spread. One within the tolerance counts as the tolerance."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pounet.ToleranceWarning)
        options = {"tol": problem.tol, "threads": threads, "time_limit": LONGEST}
        model, seconds = timed(partial(pounet.fit, problem.x, problem.y, **options))
    report, spread = model.report, problem.y.std(axis=0)
    spread[spread == 0] = 1
    misses = (model(problem.fresh) - problem.truth) / spread
    peer = peers.best_errors(problem) / spread if peer_errors is None else np.array(peer_errors)

    def counted(errors: Array) -> Array:
        return np.clip(np.nan_to_num(errors, nan=USELESS), problem.tol, USELESS)

    anywhere, inside = problem.anywhere(BOX_POINTS), model.inside(problem.fresh)
    values, truth, std = model(anywhere), problem.function(anywhere), model.std(anywhere)
    own, within = _rms(misses[inside]), _points_inside(model, problem)
    if len(within) >= FEWEST_POINTS:
        own = np.maximum(own, _rms(model(within) - problem.function(within)) / spread)
    # The report is of new measurements, so it includes their noise.
    true = np.hypot(own, problem.noise / spread)
    usual_std = np.median(model.std(problem.fresh[inside]), axis=0) / spread
    reported = np.array([output.error for output in report.outputs])
    return problem.traits | {
        "shape": [*problem.x.shape, len(spread)],
        "tol": problem.tol,
        "error": geometric_mean(counted(_rms(misses))),
        "peer errors": peer.tolist(),
        "over peer": geometric_mean(counted(_rms(misses[: peers.POINTS])) / counted(peer)),
        "parameters": model.n_params,
        "seconds": seconds,
        "converged": report.converged,
        "false claim": bool(report.converged and true.max() > 2 * problem.tol),
        "reported over true": max(reported.max(), problem.tol) / max(true.max(), problem.tol),
        "inside": float(inside.mean()),
        "wild": bool((_is_far(values, problem.y) & ~_is_far(truth, problem.y).any(0)).any()),
        "within 3 std": float(np.mean(np.abs(values - truth) <= 3 * std)),
        "std over error": geometric_mean(counted(usual_std) / counted(own)),
        "stop reason": report.stop_reason,
        "wrong reason": _is_wrong(report.stop_reason, problem.noise / spread / true, true > problem.tol),
        "kind": model.kind,
    }


def _points_inside(model: pounet.Model, problem: Problem) -> Array:
    """Points of the box at which the model claims to have data. A thin region takes many draws to hit."""
    for count in (BOX_POINTS, 30 * BOX_POINTS):
        points = problem.anywhere(count)
        points = points[model.inside(points)]
        if len(points) > BOX_POINTS / 10:
            break
    return points[:BOX_POINTS]


def _is_far(values: Array, y: Array) -> Array:
    """Whether each is further than the data's range beyond that range."""
    return ~(np.abs(values - (y.min(axis=0) + y.max(axis=0)) / 2) <= 1.5 * np.ptp(y, axis=0) + 1e-12)


def _is_wrong(reason: str, noise_shares: Array, is_short: Array) -> bool:
    """Whether it blames noise that is a small part of each error, or asks for rows in vain."""
    shares = noise_shares[is_short]
    is_wrong = {"noise_floor": shares < 0.5, "too_few_rows": shares > 0.95}.get(reason, shares < 0)
    return bool(len(shares) and is_wrong.all())


def _rms(misses: Array) -> Array:
    return np.sqrt(np.mean(misses**2, axis=0))


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(values))))
