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

    inside = model.inside(problem.fresh)
    # The report is of new measurements, so it includes their noise.
    true = np.hypot(_rms(misses[inside]), problem.noise / spread)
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
        "stop reason": report.stop_reason,
        "wrong reason": _is_wrong(report.stop_reason, problem.noise / spread / true, true > problem.tol),
        "kind": model.kind,
    }


def _is_wrong(reason: str, noise_shares: Array, is_short: Array) -> bool:
    """Whether it blames noise that is a small part of each error, or asks for rows in vain."""
    shares = noise_shares[is_short]
    is_wrong = {"noise_floor": shares < 0.5, "too_few_rows": shares > 0.95}.get(reason, shares < 0)
    return bool(len(shares) and is_wrong.all())


def _rms(misses: Array) -> Array:
    return np.sqrt(np.mean(misses**2, axis=0))


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(values))))
