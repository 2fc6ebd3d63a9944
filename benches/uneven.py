"""Short and uneven tables, against the plain interpolants."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline, PchipInterpolator, RBFInterpolator
from scipy.signal import lfilter
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import pounet
from functions import Array
from measure import print_head, print_row, timed
from scoreboard import families
from scoreboard.measures import geometric_mean

ROWS = [5, 7, 10, 14, 20, 30, 50, 100]
TOL = 1e-6


def rms(misses: Array) -> float:
    return float(np.sqrt(np.mean(misses**2)))


def curve_errors(family: families.Family, rows: int, seed: int, threads: int) -> list[float]:
    """Ours, PCHIP's and the cubic spline's, over the spread. None counts as less than the tolerance."""
    rng = np.random.default_rng([rows, seed])
    function = family(rng, 1)
    x = np.sort(rng.random(rows)) if seed % 2 else np.cumsum(rng.uniform(0.3, 1.7, rows))
    x, fresh = (x - x[0]) / np.ptp(x), np.linspace(0, 1, 4000)
    y, truth = function(x[:, None]), function(fresh[:, None])
    tools = (partial(pounet.fit, threads=threads), PchipInterpolator, CubicSpline)
    return [max(TOL, rms(tool(x, y)(fresh) - truth) / (y.std() or 1)) for tool in tools]


def curves(threads: int) -> None:
    columns = ["over the better of PCHIP and the cubic spline", "over 1.5× PCHIP", "worst, over PCHIP"]
    print_head("5 to 100 exact rows in one input", "families", "tables", *columns)
    for half, members in families.HALVES.items():
        each = [
            curve_errors(own, rows, seed, threads) for own in members for rows in ROWS for seed in range(6)
        ]
        ours, pchip, cubic = np.transpose(each)
        ratios = [
            f"{geometric_mean(ours / np.minimum(pchip, cubic)):.2f}",
            f"{np.mean(ours > 1.5 * pchip):.1%}",
        ]
        print_row([half, len(each), *ratios, f"{(ours / pchip).max():.1f}"])


def series(threads: int) -> None:
    """A stationary AR(2) process with about ten rows to a swing. Every other row is held out."""
    print_head("Rough series of 300 rows", "noise", "error over a Gaussian process's, mean of 8", "worst")
    for noise in (0.0, 0.1, 0.3):
        ratios = []
        for seed in range(8):
            rng, t = np.random.default_rng(seed), np.arange(599.0)
            truth = lfilter([1], [1, -2 * 0.95 * np.cos(np.pi / 10), 0.95**2], rng.normal(size=799))[200:]
            y = (truth + noise * truth.std() * rng.normal(size=599))[::2]
            kernel = ConstantKernel() * Matern(10.0, nu=2.5) + WhiteKernel(0.03, (1e-9, 1))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                process = GaussianProcessRegressor(kernel, normalize_y=True).fit(t[::2, None], y)
            ours, theirs = pounet.fit(t[::2], y, threads=threads)(t[1::2]), process.predict(t[1::2, None])
            ratios.append(rms(ours - truth[1::2]) / rms(theirs - truth[1::2]))
        print_row([noise, f"{np.mean(ratios):.3f}", f"{max(ratios):.3f}"])


def measured_curves(data: Path) -> None:
    """Each fifth inner row is held out in turn."""
    lift = np.loadtxt(data / "NACA6_0240.dat", skiprows=21, max_rows=72)[:, :2]
    graphite = np.loadtxt(data / "graphite_LGM50_ocp_Chen2020.csv", delimiter=",")
    print_head(
        "Measured curves, inner rows held out", "curve", "rows", "pounet", "PCHIP", "reported over true"
    )
    for name, (x, y) in {"NACA lift": lift.T, "graphite": graphite.T}.items():
        misses, plain, reported = [], [], []
        for fold in range(5):
            test = np.isin(np.arange(len(x)), np.arange(1 + fold, len(x) - 1, 5))
            model = pounet.fit(x[~test], y[~test])
            misses.extend(model(x[test]) - y[test])
            plain.extend(PchipInterpolator(x[~test], y[~test])(x[test]) - y[test])
            reported.append(model.report.outputs[0].abs_error)
        ours, theirs, claimed = (rms(np.array(own)) for own in (misses, plain, reported))
        print_row([name, len(x), f"{ours:.3g}", f"{theirs:.3g}", f"{claimed / ours:.2f}"])


def bathymetry(data: Path, threads: int) -> None:
    """A fifth of the quarter-degree squares are held out."""
    table = pd.read_csv(data / "baja-bathymetry.csv.xz").to_numpy()
    x, y = table[:, :2], table[:, 2]
    squares = np.unique(np.floor(4 * x), axis=0, return_inverse=True)[1].ravel()
    test = np.random.default_rng(0).permutation(squares.max() + 1)[squares] % 5 == 0
    distinct, group = np.unique(x[~test], axis=0, return_inverse=True)
    means = np.bincount(group.ravel(), y[~test]) / np.bincount(group.ravel())
    model, seconds = timed(partial(pounet.fit, x[~test], y[~test], threads=threads))
    print_head("Bathymetry", "tool", "test RMSE, m", "seconds", "reported, m")
    reported = f"{model.report.outputs[0].abs_error:.0f}"
    print_row(["pounet", f"{rms(model(x[test]) - y[test]):.0f}", f"{seconds:.1f}", reported])
    for neighbors in (50, 200):
        values, seconds = timed(lambda: RBFInterpolator(distinct, means, neighbors, kernel="linear")(x[test]))  # noqa: B023
        print_row(
            [
                f"linear radial basis, {neighbors} neighbours",
                f"{rms(values - y[test]):.0f}",
                f"{seconds:.1f}",
                "",
            ]
        )
