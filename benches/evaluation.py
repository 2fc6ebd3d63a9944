"""Evaluation on one thread, against treeweave."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import treeweave

import pounet
from functions import HEADLINE, Array, relative_l2
from measure import print_head, print_row, timed


def cheapest_tree(function: Callable[..., Array], points: Array, truth: Array, error: float) -> Any:
    """The tree with the loosest tolerance whose measured error is at most `error`."""
    inputs = points.shape[1]
    for step in range(4, 30):
        tree = treeweave.fit(lambda x: float(function(*x)), [0.0] * inputs, [1.0] * inputs, 10 ** (-step / 2))
        if relative_l2(tree(points).ravel(), truth) <= error:
            return tree
    raise RuntimeError("treeweave did not reach the error")


def from_rust(models: list[pounet.Model]) -> list[dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.json") for index in range(len(models))]
        for model, path in zip(models, paths, strict=True):
            model.save(path)
        command = ["cargo", "bench", "--quiet", "--locked", "--bench", "evaluate", "--", *paths]
        return [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]


def one_point_seconds(model: Callable[[Any], Any], points: Any) -> float:
    return timed(lambda: [model(point) for point in points], 7)[1] / len(points)


def evaluation() -> None:
    columns = [
        "batch, Python",
        "treeweave",
        "batch, Rust",
        "share of peak",
        "one point, Rust",
        "one point, Python",
    ]
    print_head(f"Nanoseconds a point ({pounet.instruction_set()}): medians of 9 seeds", "case", *columns)
    for case in HEADLINE:
        points, truth = case.sample(10**6, 10**6)
        models = [pounet.fit(*case.sample(seed), tol=case.tol) for seed in range(9)]
        rust = from_rust(models)
        ours = median(timed(partial(model, points, threads=1), 7)[1] for model in models)
        peer = "not run"
        if case.name in ("franke", "front"):
            error = median(relative_l2(model(points), truth) for model in models)
            tree = cheapest_tree(case.function, points, truth, error)
            peer = f"{1e3 * timed(partial(tree, points), 15)[1]:.1f}"
        print_row([
            case.name,
            f"{1e3 * ours:.1f}",
            peer,
            f"{median(run['batch_ns'] for run in rust):.1f}",
            f"{median(run['share_of_peak'] for run in rust):.0%}",
            f"{median(run['point_ns'] for run in rust):.0f}",
            f"{1e9 * median(one_point_seconds(model, points[:5000].tolist()) for model in models):.0f}",
        ])  # fmt: skip
