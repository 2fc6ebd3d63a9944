"""The plain tools that a user would pick. Each output gets the best of them, chosen with hindsight."""

import contextlib
import warnings
from collections.abc import Iterator

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator, RBFInterpolator, make_lsq_spline
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from functions import Array

from .problems import Problem

POINTS = 1000
"""The peers are slow to evaluate, so they are compared with us on the first fresh points alone."""


def best_errors(problem: Problem) -> Array:
    low, width = problem.x.min(axis=0), np.ptp(problem.x, axis=0)
    x, fresh = (problem.x - low) / width, (problem.fresh[:POINTS] - low) / width
    tools = _in_one_input if x.shape[1] == 1 else _in_several_inputs
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        predictions = [problem.y.mean(axis=0), *tools(x, problem.y, fresh, problem.noise.any())]
        predictions += _kriging(x, problem.y, fresh) if len(x) <= 300 else []
    errors = [np.sqrt(np.mean((values - problem.truth[:POINTS]) ** 2, axis=0)) for values in predictions]
    return np.nanmin(errors, axis=0)


def _in_one_input(x: Array, y: Array, fresh: Array, is_noisy: bool) -> Iterator[Array]:
    x, first = np.unique(x, return_index=True)
    yield from (tool(x, y[first])(fresh[:, 0]) for tool in (PchipInterpolator, CubicSpline))
    for pieces in 2 ** np.arange(np.log2(len(x) / 4) if is_noisy else 0).astype(int):
        knots = np.pad(np.quantile(x, np.linspace(0, 1, pieces + 1)), 3, mode="edge")
        yield make_lsq_spline(x, y[first], knots)(fresh[:, 0])


def _in_several_inputs(x: Array, y: Array, fresh: Array, is_noisy: bool) -> Iterator[Array]:
    settings = [("linear", 0.0), ("thin_plate_spline", 0.0), ("cubic", 0.0)]
    settings += [("thin_plate_spline", smoothing) for smoothing in (1e-2, 1.0) if is_noisy]
    neighbors = None if len(x) <= 1500 else 50
    for kernel, smoothing in settings:
        # Neighbours that lie in a line or a plane make some of these singular.
        with contextlib.suppress(np.linalg.LinAlgError):
            yield RBFInterpolator(x, y, neighbors, smoothing, kernel)(fresh)


def _kriging(x: Array, y: Array, fresh: Array) -> list[Array]:
    lengths = Matern(np.full(x.shape[1], 0.5), (1e-2, 1e2), nu=2.5)
    process = GaussianProcessRegressor(ConstantKernel() * lengths + WhiteKernel(1e-2, (1e-10, 1)))
    process.set_params(normalize_y=True).fit(x, y)
    return [process.predict(fresh).reshape(len(fresh), -1)]
