"""Saves a small model of each kind with the installed release: `python freeze.py FOLDER`.

Each release that changes the format adds a folder. No folder is ever written again.
"""

import dataclasses
import json
import sys
import warnings
from pathlib import Path

import numpy as np

import pounet

EXAMPLES = Path(__file__).parents[2] / "examples"
TRAINED = {"cells": 3, "degree": 1, "trainer": "adam", "epochs": 3}
NETWORK = {"depth": 2, "width": 3}


def fitted(inputs, function, rows=300, **options):
    x = np.random.default_rng(0).uniform(1, 3, (rows, inputs))
    return pounet.fit(x, function(*x.T), **options)


def pair(a, b):
    return np.column_stack([np.arctan(4 * (a - b)), 50 * np.sin(a * b)])


def rough(a, b):
    return np.abs(a - 2) + (b > 2) + np.random.default_rng(1).normal(0, 0.2, len(a))


def spoilt(a):
    return np.sin(3 * a) + 9 * (np.arange(len(a)) == 7)


MODELS = {
    "rbf": lambda: fitted(2, pair, cells=3, degree=2, outside="clamp"),
    "sparsemax": lambda: fitted(2, pair, gate="sparsemax", **TRAINED),
    "resnet": lambda: fitted(2, pair, partition="resnet", **TRAINED, **NETWORK),
    "baseline": lambda: fitted(2, pair, partition="baseline", epochs=3, **NETWORK),
    "spline": lambda: fitted(2, pair, knots=2, cells=3, degree=1),
    "monotone": lambda: fitted(2, np.add, increasing=True, bounds=(2.5, None), knots=1),
    "chain": lambda: pounet.approximate(["abs(sin(4*x))", "floor(2*x)"], (0, 1), tol=1e-6),
    "bounded_chain": lambda: fitted(1, spoilt, robust=True, bounds=(-0.9, 0.9), tol=1e-4),
    "grid": lambda: pounet.solve(EXAMPLES / "l_shape.toml", tol=3e-2),
    "patches": lambda: fitted(
        2, lambda a, b: abs(a + 0.3 * b - 2), 9000, partition="patches", max_params=300
    ),
    "mean": lambda: fitted(2, rough, 110),
    "logs": lambda: fitted(2, lambda a, b: -np.exp(a) * b**5, rtol=1e-4, log=[1], outside="nan"),
    "periodic": lambda: fitted(2, lambda a, b: np.sin(np.pi * a) * b, periodic={0: 2}),
}


def observed(model):
    """What a user can see of a model, within its domain and beyond it."""
    low, high = np.transpose(model.domain)
    steps = np.arange(1, 9)[:, None] * np.sqrt([2, 3])[: len(low)] % 1
    x = low + (high - low) * (1.3 * steps - 0.15)
    calls = [model, model.gradient, model.hessian, model.std, model.inside]
    numbers = {
        name: call(x) for name, call in zip(["value", "slope", "bend", "std", "in"], calls, strict=True)
    }
    numbers |= {"weights": model.partition(x[:2]), "integral": model.integral()}
    report = {name: value for name, value in dataclasses.asdict(model.report).items() if name != "_text"}
    return {
        "numbers": {name: np.ravel(values).astype(float).tolist() for name, values in numbers.items()},
        "facts": [model.kind, model.outside, model.domain, model.input_names, model.output_names],
        "report": report,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", pounet.ToleranceWarning)
    folder = Path(sys.argv[1])
    folder.mkdir()
    for name, make in MODELS.items():
        model = make()
        for suffix in ["json", "pounet"]:
            model.save(folder / f"{name}.{suffix}")
        (folder / f"{name}.expected").write_text(json.dumps(observed(model)) + "\n")
