"""Approximating functions: calls and memory, against treeweave."""

import warnings
from functools import partial

import treeweave

import pounet
from functions import HEADLINE, Array, Case, relative_l2
from measure import print_head, print_row, timed


def tree_costs(case: Case, points: Array, truth: Array, error: float) -> list[str]:
    """The calls, bytes and seconds of the loosest tree whose measured error is at most `error`."""
    calls = 0

    def counted(x: Array) -> float:
        nonlocal calls
        calls += 1
        return float(case.function(*x))

    for step in range(4, 30):
        calls, box = 0, ([0.0] * case.inputs, [1.0] * case.inputs)
        try:
            tree, seconds = timed(partial(treeweave.fit, counted, *box, 10 ** (-step / 2)))
        except RuntimeError:
            break
        if relative_l2(tree(points).ravel(), truth) <= error:
            return [f"{calls:,}", f"{tree.memory_usage:,}", f"{seconds:.1f}"]
    return ["out of budget", "", ""]


def approximate(threads: int) -> None:
    costs = ["calls", "bytes", "seconds"]
    print_head("Approximating", "case", "tol", "converged", "error", *costs, "treeweave: calls", *costs[1:])
    for case, tol in zip(HEADLINE, [1e-8, 1e-8, 1e-6, 1e-6], strict=False):
        points, truth = case.sample(10**6, 10**6)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pounet.ToleranceWarning)
            box = [(0, 1)] * case.inputs
            model = pounet.approximate(case.function, box, tol=tol, time_limit=60, threads=threads)
        report, error = model.report, relative_l2(model(points), truth)
        ours = [f"{report.calls:,}", f"{8 * model.n_params:,}", f"{report.seconds:.1f}"]
        peer = tree_costs(case, points, truth, tol)
        print_row([case.name, f"{tol:.0e}", report.converged, f"{error:.1e}", *ours, *peer])
