"""Options go together, with any length of table and any method, or are refused by name."""

import re
from pathlib import Path

import numpy as np
import pytest

import pounet

pytestmark = pytest.mark.filterwarnings("ignore::pounet.ToleranceWarning")


def rms(misses):
    return np.sqrt(np.mean(np.square(misses)))


def manual_table():
    """For each option and method of the manual's table, whether they go together."""
    page = (Path(__file__).parents[1] / "docs/fitting.md").read_text(encoding="utf-8")
    lines = re.findall(r"^\|.*", page.split("## Options that go together")[1].split("\n## ")[0], re.M)
    head, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [
        (option, method, cell == "yes")
        for row in rows
        for option in re.findall(r"`(\w+)`", row[0])
        for method, cell in zip(head[1:], row[1:], strict=True)
    ]


X = np.random.default_rng(0).uniform(1, 2, (400, 2))
Y = 3 + X[:, 0] ** 2 + 0.1 * np.sin(2 * np.pi * X[:, 1])
OPTIONS = {
    "cells": 2,
    "degree": 2,
    "metric": "axis",
    "knots": 2,
    "spline_degree": 2,
    "increasing": [0],
    "decreasing": [0],
    "periodic": {1: 1.0},
    "gradients": np.column_stack([2 * X[:, 0], 0.2 * np.pi * np.cos(2 * np.pi * X[:, 1])]),
    "trainer": "adam",
    "log": [0],
    "rtol": 1e-2,
    "robust": True,
    "bounds": (0, 9),
    "validation": (X[:50], Y[:50]),
    "weights": X[:, 0],
    "max_params": 2000,
    "groups": np.arange(400) % 20,
    "noise": 0.01,
}
METHODS = {
    "`rbf`": {"partition": "rbf"},
    "`patches`": {"partition": "patches"},
    "`spline`": {"partition": "spline"},
    "`kriging`": {"partition": "kriging"},
    "`resnet`": {"partition": "resnet", "epochs": 2},
    "`baseline`": {"partition": "baseline", "epochs": 2},
    "with a `trainer`": {"trainer": "adam", "epochs": 2},
    "monotone": {"increasing": [0]},
}


@pytest.mark.parametrize(("option", "method", "is_taken"), manual_table())
def test_the_manuals_table_is_true(option, method, is_taken):
    options = METHODS[method] | {option: OPTIONS[option]} | ({} if option == "rtol" else {"tol": 1e-2})
    if option == "trainer":
        options["epochs"] = 2
    if (option, method) == ("decreasing", "monotone"):
        options["decreasing"] = [1]
    if is_taken:
        assert np.isfinite(pounet.fit(X, Y, **options)(X)).all()
    else:
        with pytest.raises(ValueError, match=r"(\w+) does not go with") as refusal:
            pounet.fit(X, Y, **options)
        assert option in str(refusal.value)


def test_the_manuals_table_has_every_option_and_method():
    assert {entry[:2] for entry in manual_table()} == {(a, b) for a in OPTIONS for b in METHODS}


@pytest.mark.parametrize("inputs", [1, 2])
def test_m4_the_report_is_of_the_clamped_model(inputs, rng):
    x = rng.random((2000, inputs))
    y = 1.2 * np.sin(3 * x[:, 0])
    model = pounet.fit(x, y, bounds=(0, 1))
    assert (model.report.converged, model.report.stop_reason) == (False, "bounds")
    assert model.report.error == pytest.approx(rms(model(x) - y) / y.std(), rel=0.05)


@pytest.mark.parametrize("most", [3, 12, 30])
@pytest.mark.parametrize("inputs", [1, 2])
def test_m4_bounds_keep_within_max_params(inputs, most, rng):
    x = rng.random((2000, inputs))
    assert pounet.fit(x, 1.2 * np.sin(3 * x[:, 0]), bounds=(0, 1), max_params=most).n_params <= most


def ripples(x):
    return 3 + np.sin(2 * np.pi * x[:, 1]) * np.sin(110 * x[:, 0] + 9 * np.cos(2 * np.pi * x[:, 1]))


def slopes(function, x):
    return np.column_stack([function(x + 1e-30j * axis).imag / 1e-30 for axis in np.eye(x.shape[1])])


@pytest.mark.parametrize("option", ["none", "log", "periodic", "robust", "validation", "gradients"])
def test_m5_a_long_table_takes_each_option(option, rng):
    x, fresh = rng.uniform(1, 2, (150_000, 2)), rng.uniform(1, 2, (20_000, 2))
    y = ripples(x)
    values = {"log": [0], "periodic": {1: 1.0}, "robust": True, "gradients": slopes(ripples, x)}
    options = {option: (values | {"validation": (x[:5000], y[:5000])})[option]} if option != "none" else {}
    if option == "robust":
        y[::1000] += 5
    if option == "validation":
        x, y = x[5000:], y[5000:]
    model = pounet.fit(x, y, tol=1e-5, **options)
    assert (model.kind, model.report.converged) == ("patches", True)
    assert rms(model(fresh) - ripples(fresh)) < 0.5e-5


def test_m5_rtol_on_a_long_table_is_as_accurate_as_a_fit_of_the_logs(rng):
    x, fresh = rng.uniform(1, 2, (150_000, 2)), rng.uniform(1, 2, (20_000, 2))
    model, of_logs = pounet.fit(x, ripples(x), rtol=1e-5), pounet.fit(x, np.log(ripples(x)), atol=1e-5)
    error = rms(model(fresh) / ripples(fresh) - 1)
    assert model.kind == "patches"
    assert error < 1.1 * rms(of_logs(fresh) - np.log(ripples(fresh)))
    assert error < 1.5 * model.report.error


@pytest.mark.parametrize("fixed", [{}, {"cells": 2}, {"degree": 4}, {"partition": "patches"}])
def test_log_scales_are_found_with_any_size(fixed, rng):
    x = 1e3 ** rng.random((3000, 2))
    model = pounet.fit(x, np.log(x[:, 0]) * np.log(x[:, 1]) ** 2, **fixed)
    assert (model.report.converged, len(model.report.log_inputs)) == (True, 2)


def test_m6_more_rows_do_no_harm():
    def crease(x):
        return np.abs(x[:, 0] + 0.6 * x[:, 1] - 0.7) * np.exp(x[:, 1])

    def usual_error(rows):
        tables = [np.random.default_rng(seed).random((rows, 2)) for seed in range(3)]
        return np.mean([np.log(rms(pounet.fit(x, crease(x))(fresh) - crease(fresh))) for x in tables])

    fresh = np.random.default_rng(9).random((1_000_000, 2))
    assert usual_error(61_000) < usual_error(59_000) + np.log(1.5)
