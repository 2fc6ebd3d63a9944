"""When a fit ends: on being told to, after its last gain, and at a tolerance that is out of reach."""

import time
import warnings
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import pounet
from functions import HEADLINE, PEAKS, Array
from measure import print_head, print_row, timed

Table = tuple[Array, Array, dict[str, Any]]


def ending(threads: int, seeds: int) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pounet.ToleranceWarning)
        _limits(threads)
        _last_gains(threads)
        _samplings(threads, seeds)
        _out_of_reach(threads)


def _long_fits() -> dict[str, Table]:
    """One for each method, with far more to do than a few seconds allow."""
    rng = np.random.default_rng(0)
    line, cube, wide = rng.random(300_000), rng.random((50_000, 3)), rng.random((50_000, 8))
    wave, rough = np.sin(40 * cube.prod(axis=1)), np.abs(np.sin(3 * wide.sum(axis=1)))
    return {
        "pieces, 1,500 outputs": (line[:3000], np.sin(9 * np.outer(line[:3000], line[:1500]) + 1), {}),
        "pieces, 300,000 rows": (line, np.sin(3e4 * line), {}),
        "spline of 3,375 terms": (cube, wave, {"knots": 12, "spline_degree": 3}),
        "spline of 10,648 terms": (cube, wave, {"knots": 18, "spline_degree": 3}),
        "monotone": (cube, cube[:, 0] + wave / 9, {"increasing": [0], "knots": 7}),
        "net": (wide, rough, {}),
        "net of 6,435 terms": (wide, rough, {"cells": 1, "degree": 7}),
        "net, 500 outputs": (cube[:8000], np.sin(np.outer(wave[:8000], 9 * line[:500])), {}),
        "patches": (wide[:, :4], np.sin(60 * wide[:, :4].prod(axis=1)), {"partition": "patches"}),
        "patches, 200 outputs": (cube, np.outer(wave, line[:200]), {"partition": "patches"}),
        "robust": (wide, rough, {"robust": True}),
        "resnet by LSGD": (wide, rough, {"partition": "resnet", "trainer": "lsgd", "epochs": 10**6}),
        "resnet by varpro": (cube, wave, {"partition": "resnet", "cells": 32, "degree": 4}),
    }


def _limits(threads: int) -> None:
    print_head("Seconds past a time limit of 2 s, and between chances to interrupt", "fit", "past", "between")
    for name, (x, y, options) in _long_fits().items():
        calls = [time.perf_counter()]

        def note(_: pounet.Progress, calls: list[float] = calls) -> None:
            calls.append(time.perf_counter())

        pounet.fit(x, y, tol=1e-14, time_limit=2, progress=note, threads=threads, **options)
        past = max(time.perf_counter() - calls[0] - 2, 0)
        print_row([name, f"{past:.2f}", f"{np.diff(calls).max():.2f}"])


def _last_gains(threads: int) -> None:
    rng = np.random.default_rng(0)
    x = rng.random((20_000, 3))
    waves = np.sin(np.outer(x[:, 0] + x[:, 1] * x[:, 2], np.linspace(1, 3, 50)))
    grid = np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in (200, 200, 50))), axis=-1).reshape(-1, 3)
    tables = {
        "20,000 noisy rows, 50 outputs": (x, waves + rng.normal(0, 0.01, waves.shape)),
        "a grid of 2 million rows, rounded": (
            grid,
            (np.sin(3 * grid[:, 0]) * np.exp(-grid.prod(1))).round(4),
        ),
    }
    print_head("Seconds to within 5% of the last error, and to the end", "table", "last gain", "end")
    for name, (x, y) in tables.items():
        start, errors = time.perf_counter(), list[tuple[float, float]]()

        def note(now: pounet.Progress, errors: list[tuple[float, float]] = errors) -> None:
            errors.append((time.perf_counter(), now.error))

        seconds = timed(partial(pounet.fit, x, y, progress=note, threads=threads))[1]
        least = min(error for _, error in errors)
        gained = next(when for when, error in errors if error <= 1.05 * least) - start
        print_row([name, f"{gained:.1f}", f"{seconds:.1f}"])


def _samplings(threads: int, seeds: int) -> None:
    print_head(f"Seconds over {seeds} samplings", "case", "median", "slowest", "ratio")
    for case in [PEAKS, *HEADLINE]:
        fits = [
            partial(pounet.fit, *case.sample(seed), tol=case.tol, threads=threads) for seed in range(seeds)
        ]
        seconds = [timed(fit, 2)[1] for fit in fits]
        usual = median(seconds)
        print_row([case.name, f"{usual:.2f}", f"{max(seconds):.2f}", f"{max(seconds) / usual:.1f}"])


def _out_of_reach(threads: int) -> None:
    columns = ["tightest met", "seconds", "tol 1e-14", "ratio"]
    print_head("Seconds at the tightest tolerance that is met, and at one far past it", "case", *columns)
    for case in HEADLINE:
        fit = partial(pounet.fit, *case.sample(0), threads=threads)
        model, futile = timed(partial(fit, tol=1e-14))
        tol = model.report.error
        while not (run := timed(partial(fit, tol=tol)))[0].report.converged:
            tol *= 1.5
        print_row([case.name, f"{tol:.0e}", f"{run[1]:.1f}", f"{futile:.1f}", f"{futile / run[1]:.1f}"])
