"""Fitting tables: speed against SciPy, a real table, and honesty over many seeds."""

import warnings
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from scipy.interpolate import RBFInterpolator
from threadpoolctl import threadpool_limits

import pounet
from functions import HEADLINE, HELD_OUT, TUNED_ON, Array, Case, relative_l2
from measure import print_head, print_row, timed

FRESH = 10**6


def fit_speed(threads: int) -> None:
    columns = [
        "tol",
        "error",
        "parameters",
        "seconds (worst)",
        "SciPy's error",
        "SciPy's seconds",
        "faster by",
    ]
    print_head(f"Fitting 10,000 samples on {threads} threads: medians of 9 seeds", "case", *columns)
    for case in HEADLINE:
        points, truth = case.sample(FRESH, 200_000)
        runs = [
            timed(partial(pounet.fit, *case.sample(seed), tol=case.tol, threads=threads)) for seed in range(9)
        ]
        with threadpool_limits(threads):
            peer, peer_seconds = timed(partial(RBFInterpolator, *case.sample(0), kernel="quintic"))
        seconds = [seconds for _, seconds in runs]
        print_row([
            case.name,
            f"{case.tol:.0e}",
            f"{median(relative_l2(model(points), truth) for model, _ in runs):.1e}",
            median(model.n_params for model, _ in runs),
            f"{median(seconds):.2f} ({max(seconds):.2f})",
            f"{relative_l2(peer(points[:20_000]), truth[:20_000]):.1e}",
            f"{peer_seconds:.1f}",
            f"{peer_seconds / median(seconds):.0f}×",
        ])  # fmt: skip


def held_out_rows(x: Array, seed: int) -> Array:
    """A fifth of the distinct inputs."""
    distinct, group = np.unique(x, axis=0, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[group.ravel()] % 5 == 0


def engine(data: Path, threads: int) -> None:
    table = np.loadtxt(data / "b777_engine.csv", delimiter=",", skiprows=1)
    x, y = table[:, :3], table[:, 3:]
    unit = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    print_head(
        "B777 engine, no options: test RMSE", "split", "thrust", "thin-plate", "sfc", "thin-plate", "seconds"
    )
    for seed in range(5):
        test = held_out_rows(x, seed)
        model, seconds = timed(partial(pounet.fit, x[~test], y[~test], threads=threads))
        fits = [model(x[test]), RBFInterpolator(unit[~test], y[~test])(unit[test])]
        ours, peer = (np.sqrt(np.mean((fit - y[test]) ** 2, axis=0)) for fit in fits)
        print_row(
            [seed, f"{ours[0]:.0f}", f"{peer[0]:.0f}", f"{ours[1]:.1e}", f"{peer[1]:.1e}", f"{seconds:.1f}"]
        )


def reliability(threads: int, seeds: int) -> None:
    columns = ["inputs", "rows", "tol", "converged", "false claims", "fresh ÷ reported", "seconds"]
    for title, cases in [("headline", HEADLINE), ("tuned on", TUNED_ON), ("not tuned on", HELD_OUT)]:
        print_head(f"Reliability over {seeds} seeds: {title}", "case", *columns)
        for case in cases:
            _reliability_row(case, threads, seeds)


def _reliability_row(case: Case, threads: int, seeds: int) -> None:
    points, truth = case.sample(FRESH, 400_000)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pounet.ToleranceWarning)
        models = [
            pounet.fit(*case.sample(seed), tol=case.tol, seed=seed, threads=threads) for seed in range(seeds)
        ]
    fresh = np.array([np.sqrt(np.mean((model(points) - truth) ** 2)) / truth.std() for model in models])
    converged = np.array([model.report.converged for model in models])
    ratios = fresh / [model.report.error for model in models]
    seconds = median(model.report.seconds for model in models)
    honesty = [
        converged.sum(),
        (converged & (fresh > case.tol)).sum(),
        f"{ratios.min():.2f} to {ratios.max():.2f}",
    ]
    print_row([case.name, case.inputs, f"{case.rows:,}", f"{case.tol:.0e}", *honesty, f"{seconds:.2f}"])
