"""Measured and noisy tables, against a Gaussian process, boosting and a thin-plate spline."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import threadpool_limits

import pounet
from functions import Array
from measure import print_head, print_row, timed
from tables import held_out_rows

FILES = {"airfoil": "airfoil_self_noise", "concrete": "concrete", "Hahn1": "hahn1_copper"}


def tables(data: Path) -> dict[str, tuple[Array, Array]]:
    read = {name: np.loadtxt(data / f"{file}.csv", delimiter=",", skiprows=1) for name, file in FILES.items()}
    return {name: (table[:, :-1], table[:, -1]) for name, table in read.items()} | {
        "Friedman 1": datasets.make_friedman1(500, noise=1, random_state=1),
        "Friedman 2": datasets.make_friedman2(500, noise=125, random_state=1),
        "Friedman 3": datasets.make_friedman3(500, noise=0.1, random_state=1),
        "diabetes": datasets.load_diabetes(return_X_y=True, scaled=False),
    }


def one_split(x: Array, y: Array, seed: int, threads: int) -> list[float]:
    """The errors: ours, the peers' and the robust fit's. Then times, and our coverage."""
    test, rng = held_out_rows(x, seed), np.random.default_rng(seed)
    unit = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    distinct, group = np.unique(unit[~test], axis=0, return_inverse=True)
    means = np.bincount(group.ravel(), y[~test]) / np.bincount(group.ravel())
    kernel = ConstantKernel() * Matern(np.full(x.shape[1], 0.5), (1e-2, 1e3), nu=2.5) + WhiteKernel(0.03)
    model, seconds = timed(partial(pounet.fit, x[~test], y[~test], threads=threads))
    process, slow = timed(
        partial(GaussianProcessRegressor(kernel, normalize_y=True).fit, unit[~test], y[~test])
    )
    spoilt = y[~test] + (rng.random((~test).sum()) < 0.05) * y.std() * rng.uniform(
        3, 10, (~test).sum()
    ) * rng.choice([-1, 1], (~test).sum())
    predictions = [
        model(x[test]),
        process.predict(unit[test]),
        HistGradientBoostingRegressor(max_iter=500).fit(unit[~test], y[~test]).predict(unit[test]),
        RBFInterpolator(distinct, means)(unit[test]),
        pounet.fit(x[~test], spoilt, robust=True, threads=threads)(x[test]),
    ]
    many, (low, high) = rng.integers(len(x), size=10_000), model.interval(x[test])
    evaluating = (
        timed(partial(process.predict, unit[many]), 2)[1] / timed(partial(model, x[many], threads), 3)[1]
    )
    errors = [float(np.sqrt(np.mean((values - y[test]) ** 2))) for values in predictions]
    return [*errors, seconds, slow, evaluating, float(np.mean((low <= y[test]) & (y[test] <= high)))]


def noisy(data: Path, threads: int) -> None:
    peers = ["Gaussian process", "boosting", "thin-plate"]
    others = [
        "seconds",
        "fit faster by",
        "evaluation faster by",
        "95% interval covers",
        "5% outliers, robust",
    ]
    print_head(
        "Noisy tables, no options: test RMSE over 5 splits", "table", "rows", "pounet", *peers, *others
    )
    for name, (x, y) in tables(data).items():
        with threadpool_limits(threads), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            *errors, robust, ours, slow, evaluating, covered = np.mean(
                [one_split(x, y, seed, threads) for seed in range(5)], axis=0
            )
        costs = [
            f"{ours:.2f}",
            f"{slow / ours:.1f}×",
            f"{evaluating:.0f}×",
            f"{covered:.1%}",
            f"{robust / errors[0]:.2f}×",
        ]
        print_row([name, len(x), *(f"{error:.4g}" for error in errors), *costs])
