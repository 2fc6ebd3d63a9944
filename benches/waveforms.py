"""One input: waveforms with kinks, and an ECG, against SciPy's splines and treeweave."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import treeweave
from scipy.interpolate import BSpline, splrep

import pounet
from functions import Array, relative_l2
from measure import print_head, print_row, timed


def triangle(x: Array, p: int, power: int) -> Array:
    return (2 * np.abs(p * x - np.floor(p * x + 0.5)) - 1) ** power


def r2(x: Array) -> Array:
    return np.abs(np.sin(3 * np.pi * x**2)) + np.abs(np.cos(5 * np.pi * x**2))


# Each with its integral over [0, 1]. The last two are not from the papers.
WAVEFORMS: dict[str, tuple[Callable[[Array], Array], float]] = {
    **{f"T(x; {p})": (partial(triangle, p=p, power=1), -1 / 2) for p in range(1, 5)},
    **{f"T²(x; {p})": (partial(triangle, p=p, power=2), 1 / 3) for p in range(1, 5)},
    "sin 2πx (R1)": (lambda x: np.sin(2 * np.pi * x), 0.0),
    "sin 8πx": (lambda x: np.sin(8 * np.pi * x), 0.0),
    "R2": (r2, 1.2381963523312577),
    "abs(sin 23x)": (lambda x: np.abs(np.sin(23 * x)), (15 - np.cos(23 - 7 * np.pi)) / 23),
    "x sin 200x²": (lambda x: x * np.sin(200 * x**2), (1 - np.cos(200)) / 400),
}


def tree_nanoseconds(function: Callable[[Array], Array], points: Array) -> str:
    tree = treeweave.fit(
        lambda x: float(function(x[0])), 0.0, 1.0, 1e-10, tol_kind="absolute_max", allow_max_depth_leaves=True
    )
    return f"{1e3 * timed(partial(tree, points), 7)[1]:.1f}"


def waveforms() -> None:
    columns = ["error", "parameters", "integral's error", "fit, ms", "splrep, ms", "splrep's error"]
    print_head("2,048 even samples, one thread", "case", *columns, "ns a point", "BSpline", "treeweave")
    x, points = np.linspace(0, 1, 2048), np.random.default_rng(0).random(10**6)
    for name, (function, integral) in WAVEFORMS.items():
        y, truth = function(x), function(points)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model, seconds = timed(partial(pounet.fit, x, y, tol=1e-12, threads=1), 7)
            peer, peer_seconds = timed(partial(splrep, x, y, k=5, s=1e-16 * np.sum(y**2)), 7)
        spline = BSpline(*peer)
        print_row([
            name,
            f"{relative_l2(model(points), truth):.0e}",
            model.n_params,
            f"{abs(model.integral() - integral):.0e}",
            f"{1e3 * seconds:.1f}",
            f"{1e3 * peer_seconds:.1f}",
            f"{relative_l2(spline(points), truth):.0e}",
            f"{1e3 * timed(partial(model, points, threads=1), 7)[1]:.1f}",
            f"{1e3 * timed(partial(spline, points), 3)[1]:.0f}",
            tree_nanoseconds(function, points),
        ])  # fmt: skip


def ecg(data: Path) -> None:
    print_head("ECG, one thread", "samples", "RMS error, mV", "numbers", "splrep's", "seconds", "splrep's")
    short = np.loadtxt(data / "ecg_10s.csv", delimiter=",", skiprows=1)[:, 1]
    long = (np.load(data / "ecg_5min_counts.npy").astype(float) - 1024) / 200
    for y, error in [(short, 0.03), (short, 0.015), (long[:10_800], 0.03), (long, 0.03)]:
        x = np.arange(len(y)) / 360
        model, seconds = timed(partial(pounet.fit, x, y, atol=error, validate=False, threads=1))
        (knots, _, degree), peer_seconds = timed(partial(splrep, x, y, s=len(y) * error**2))
        print_row([
            f"{len(y):,}",
            f"{np.sqrt(np.mean((model(x) - y) ** 2)):.4f}",
            f"{model.n_params:,}",
            f"{2 * len(knots) - degree - 1:,}",
            f"{seconds:.2f}",
            f"{peer_seconds:.2f}",
        ])  # fmt: skip
