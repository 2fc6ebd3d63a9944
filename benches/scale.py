"""Long tables, against SciPy's local interpolators."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from scipy.interpolate import CloughTocher2DInterpolator, LSQBivariateSpline, RBFInterpolator

import pounet
import pounet.dask
from functions import Array, front, shell
from measure import print_head, print_row, timed
from tables import held_out_rows

MILLION = 1_000_000


def rippled_front(x: Array) -> Array:
    return front(*x.T) + np.sin(20 * x[:, 0]) * np.cos(20 * x[:, 1])


def samples(rows: int, inputs: int = 2, seed: int = 0) -> Array:
    return np.random.default_rng(seed).random((rows, inputs))


def relative_error(values: Array, truth: Array) -> str:
    # A triangulation has no value outside its hull.
    return f"{np.sqrt(np.nanmean((values - truth) ** 2)) / truth.std():.1e}"


def cost(rows: int, threads: int) -> tuple[float, float]:
    """Seconds, and the rise in peak memory over the size of the data. It needs a process of its own."""
    x, y = samples(rows), np.empty(rows)
    for start in range(0, rows, 10_000):
        y[start : start + 10_000] = rippled_front(x[start : start + 10_000])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    _, seconds = timed(partial(pounet.fit, x, y, tol=1e-7, threads=threads), 2)
    return seconds, 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / (24 * rows)


def scale(threads: int) -> None:
    print_head("A million rows", "table", "tool", "error", "parameters", "fit, s", "ns a point, one thread")
    for name, function, inputs, tol, peer in [
        ("rippled front", rippled_front, 2, 1e-7, CloughTocher2DInterpolator),
        ("shell", lambda x: shell(*x.T), 3, 1e-6, partial(RBFInterpolator, neighbors=50)),
    ]:
        x, fresh = samples(MILLION, inputs), samples(MILLION, inputs, 1)
        model, seconds = timed(partial(pounet.fit, x, function(x), tol=tol, threads=threads))
        values, each = timed(partial(model, fresh, threads=1), 3)
        error = relative_error(values, function(fresh))
        print_row([name, "pounet", error, model.n_params, f"{seconds:.2f}", f"{1e3 * each:.0f}"])
        other, seconds = timed(partial(peer, x, function(x)))
        # A triangulation walks from each point to the next, so the peers get theirs in order.
        ordered = fresh[:20_000][np.lexsort(np.floor(100 * fresh[:20_000].T))]
        values, each = timed(partial(other, ordered), 2)
        error = relative_error(values, function(ordered))
        print_row([name, type(other).__name__, error, "", f"{seconds:.2f}", f"{5e4 * each:.0f}"])


def growth() -> None:
    print_head("The rippled front to 1e-7", "rows", "by", "seconds", "memory beyond the data, over its size")
    for rows, threads in [(MILLION, 1), (MILLION, 2), (10 * MILLION, 1), (10 * MILLION, 2)]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, memory = pool.submit(cost, rows, threads).result()
        print_row([f"{rows:,}", f"{threads} threads", f"{seconds:.2f}", f"{memory:.2f}"])
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster):
        for rows in [MILLION, 10 * MILLION]:
            x = (
                da.random.default_rng(0)
                .random((rows, 2), chunks=(max(rows // 10, MILLION // 2), 2))
                .persist()
            )
            y = x.map_blocks(rippled_front, drop_axis=1, dtype=float).persist()
            _, seconds = timed(partial(pounet.dask.fit, x, y, tol=1e-7), 2)
            print_row([f"{rows:,}", "2 Dask workers", f"{seconds:.2f}", ""])


def terrain(data: Path, threads: int) -> None:
    table = np.loadtxt(data / "jacksboro_dem.csv", delimiter=",", skiprows=1)
    x, y = (table[:, :2] - table[:, :2].min(axis=0)) / np.ptp(table[:, :2], axis=0), table[:, 2]
    test, knots = held_out_rows(x, 0), np.linspace(0, 1, 98)[1:-1]
    tools = {
        "pounet, 10,000 parameters": lambda: pounet.fit(
            x[~test], y[~test], max_params=10_000, threads=threads
        )(x[test]),
        "LSQBivariateSpline, 10,000": lambda: LSQBivariateSpline(*x[~test].T, y[~test], knots, knots).ev(
            *x[test].T
        ),
        "pounet": lambda: pounet.fit(x[~test], y[~test], threads=threads)(x[test]),
        "thin-plate, 30 neighbours": lambda: RBFInterpolator(x[~test], y[~test], neighbors=30)(x[test]),
    }
    print_head("Terrain", "tool", "test RMSE, m", "seconds")
    for name, tool in tools.items():
        values, seconds = timed(tool)
        print_row([name, f"{np.sqrt(np.mean((values - y[test]) ** 2)):.2f}", f"{seconds:.2f}"])
