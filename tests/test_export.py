"""Exported code, compiled with warnings as errors and compared with the library."""

import ctypes
import functools
import json
import runpy
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pounet

EXAMPLES = Path(__file__).parents[1] / "examples"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
COMPILERS = {
    "c": ["gcc", "-std=c99", "-O3", "-march=native", "-Wshadow", *STRICT],
    "cpp": ["g++", "-std=c++11", *STRICT],
    "f90": ["gfortran", "-std=f2008", "-O1", "-fcheck=bounds", *STRICT],
}


def fitted(inputs, function, rows=1500, **options):
    x = np.random.default_rng(3).uniform(1, 3, (rows, inputs))
    return pounet.fit(x, function(*x.T), **options)


def ridge(a, b):
    return np.arctan(6 * (a - b * b / 2))


def pair(a, b):
    return np.column_stack([ridge(a, b), 1e3 * np.sin(a * b)])


def noisy(a, b, c):
    return np.abs(a - 2) * (b > c) + np.random.default_rng(0).normal(0, 0.05, len(a))


TRAINED = {"cells": 5, "degree": 2, "trainer": "adam", "epochs": 5}


def mean_with_a_lone_cell():
    with tempfile.TemporaryDirectory() as folder:
        path, files = Path(folder, "model.json"), []
        for cells in (1, 5):
            fitted(2, ridge, cells=cells, degree=2).save(path)
            files.append(json.loads(path.read_text()))
        path.write_text(json.dumps(files[1] | {"net": {"mean": [[0.5, file["net"]] for file in files]}}))
        return pounet.load(path)


def with_holes(outside, **options):
    """Rows in two corners of the box, of which one input is on a log scale."""
    x = np.random.default_rng(3).random((2000, 2)) * 0.3 + np.tile([[0, 0], [0.7, 0.7]], (1000, 1))
    y = np.column_stack([np.sin(20 * x[:, 0]) * np.cos(17 * x[:, 1]), x.sum(axis=1)])
    x[:, 0] = 30 ** x[:, 0]
    return pounet.fit(x, y, outside=outside, **options)


def mean_with_kriging():
    with tempfile.TemporaryDirectory() as folder:
        path, files = Path(folder, "model.json"), []
        for options in ({"partition": "kriging"}, {"cells": 3, "degree": 2}):
            fitted(3, noisy, rows=100, **options).save(path)
            files.append(json.loads(path.read_text()))
        path.write_text(json.dumps(files[1] | {"net": {"mean": [[0.5, file["net"]] for file in files]}}))
        return pounet.load(path)


MODELS = {
    "kriging": lambda: fitted(
        3, lambda *x: np.column_stack([noisy(*x), noisy(*x[::-1])]), 90, partition="kriging"
    ),
    "kriging_of_a_log": lambda: fitted(2, lambda a, b: np.exp(5 * np.abs(a - b)), 60, partition="kriging"),
    "mean_with_kriging": mean_with_kriging,
    "tamed": lambda: with_holes("linear", cells=1, degree=7),
    "tamed_with_holes_refused": lambda: with_holes("nan", cells=1, degree=7),
    "holes_refused": lambda: with_holes("nan", cells=1, degree=1),
    "constant": lambda: fitted(2, lambda a, b: 0 * a + 7),
    "polynomial": lambda: fitted(5, lambda a, b, c, d, e: np.exp(a * b / 9) + c * d * e, tol=1e-6),
    "rbf": lambda: fitted(2, pair, 4000, tol=1e-3),
    "rbf, three cells": lambda: fitted(3, lambda a, b, c: ridge(a, b) * c, cells=3, degree=3),
    "sparsemax": lambda: fitted(2, pair, gate="sparsemax", **TRAINED),
    "resnet": lambda: fitted(2, pair, partition="resnet", **TRAINED),
    "tanh resnet": lambda: fitted(
        2, ridge, partition="resnet", activation="tanh", gate="sparsemax", **TRAINED
    ),
    "baseline": lambda: fitted(2, pair, partition="baseline", epochs=5),
    "ensemble": lambda: fitted(3, noisy, 500),
    "mean with a lone cell": mean_with_a_lone_cell,
    "logs": lambda: fitted(2, lambda a, b: -np.exp(a) * b**5, rtol=1e-6, log=[1]),
    "periodic": lambda: fitted(2, lambda a, b: np.sin(np.pi * a) * b, periodic={0: 2}),
    "bounded": lambda: fitted(2, lambda a, b: ridge(a, b).clip(-1, 1), bounds=(-1, 1), tol=1e-2),
    "chain": lambda: pounet.approximate(["abs(sin(9*x))", "floor(3*x)"], (0, 1)),
    "splines": lambda: fitted(3, lambda a, b, c: ridge(a, b) + c, partition="spline", knots=3),
    "patches": lambda: fitted(2, lambda a, b: pair(a, b) + abs(a - b)[:, None], 6000, partition="patches"),
    "stack": lambda: fitted(2, lambda a, b: np.column_stack([noisy(a, b, 2), np.log(a) * b, ridge(a, b)])),
    "stack of chains": lambda: fitted(1, lambda a: np.column_stack([noisy(a, 1, 0), np.sin(9 * a)])),
    "stack with logs": lambda: fitted(
        2, lambda a, b: np.column_stack([noisy(a, b, 0) + 1, a**9 * b]), rtol=1e-6, log=[0], bounds=(0, 5e4)
    ),
    "periodic patches": lambda: fitted(
        2, lambda a, b: np.sin(np.pi * a) * b, 6000, periodic={0: 2}, partition="patches"
    ),
    "cut-out": lambda: pounet.solve(EXAMPLES / "l_shape.toml", tol=1e-3),
    "wall": lambda: pounet.solve(EXAMPLES / "wall.toml", tol=1e-3),
}


@functools.cache
def made(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pounet.ToleranceWarning)
        return MODELS[kind]()


def exported(model, folder, language):
    """The values and the gradients, as functions of rows."""
    source = folder / f"thrust.{language}"
    model.export(source)
    if language == "py":
        names = runpy.run_path(source)
        return names["thrust"], names["thrust_gradient"]
    if not shutil.which(COMPILERS[language][0]):
        pytest.skip(f"{COMPILERS[language][0]} is not installed")
    subprocess.run([*COMPILERS[language], "-shared", "-fPIC", source, "-o", "lib.so"], cwd=folder, check=True)
    library, prefix = ctypes.CDLL(folder / "lib.so"), "__thrust_module_MOD_" * (language == "f90")

    def call(name, like, x):
        out = np.empty((len(x), *like(np.mean(model.domain, axis=1)[None]).shape[1:]))
        for point, row in zip(x, out.reshape(len(x), -1), strict=True):
            library[prefix + name](point.ctypes, row.ctypes)
        return out

    return functools.partial(call, "thrust", model), functools.partial(
        call, "thrust_gradient", model.gradient
    )


def compare(model, folder, language, rng):
    low, high = np.transpose(model.domain)
    unit = np.vstack([rng.uniform(-0.2, 1.2, (600, len(low))), rng.integers(3, size=(30, len(low))) / 2])
    x = low + (high - low) * unit
    x[0, -1] = np.nan
    for own, library in zip(exported(model, folder, language), [model, model.gradient], strict=True):
        expected = library(x)
        largest = np.nanmax(abs(expected), axis=0) + np.nanmax(abs(model(x)), axis=0).min()
        assert own(x).shape == expected.shape
        np.testing.assert_allclose(own(x) / largest, expected / largest, rtol=0, atol=1e-12)


@pytest.mark.parametrize("language", ["c", "f90", "py"])
@pytest.mark.parametrize("kind", MODELS)
def test_every_kind_matches_the_library(kind, language, tmp_path, rng):
    compare(made(kind), tmp_path, language, rng)


@pytest.mark.parametrize("kind", MODELS)
def test_a_row_gives_the_same_bits_alone_and_in_a_batch(kind, rng):
    model = made(kind)
    x = rng.uniform(*np.transpose(model.domain), (3000, len(model.domain)))
    for call in [model, model.gradient]:
        np.testing.assert_array_equal([call(x[row : row + 1])[0] for row in range(100)], call(x)[:100])


@pytest.mark.parametrize("language", ["cpp", "f90", "py"])
@pytest.mark.parametrize("outside", ["clamp", "nan"])
@pytest.mark.parametrize("kind", ["bounded", "cut-out"])
def test_the_outside_rule_goes_along(kind, outside, language, tmp_path, rng):
    compare(made(kind).with_outside(outside), tmp_path, language, rng)


def test_the_error_rule_raises_in_python_and_gives_nan_in_c(tmp_path):
    model = made("rbf")
    model.with_outside("error").export(tmp_path / "m.py")
    with pytest.raises(ValueError, match="outside the domain"):
        runpy.run_path(tmp_path / "m.py")["m"]([0, 2])
    assert np.isnan(exported(model.with_outside("error"), tmp_path, "c")[0](np.array([[0.0, 2]]))).all()


def test_python_takes_the_shapes_that_the_model_does(tmp_path):
    for kind, points in [("chain", [0.3, [0.3], [[0.3], [0.4]], []]), ("logs", [[2, 2], [[2, 2]]])]:
        values, gradients = exported(made(kind), tmp_path, "py")
        for x in points:
            assert np.shape(values(x)) == np.shape(made(kind)(x))
            assert np.shape(gradients(x)) == np.shape(made(kind).gradient(x))


@pytest.mark.parametrize("language", ["c", "f90", "py"])
def test_column_names_stay_text(language, tmp_path, rng):
    names = ["*/ int x; /* ??/", 'é"""\n\r#error \\', "{{ name }} $net @ \u202e" + "long" * 99]
    table = pd.DataFrame(rng.random((200, 3)), columns=names)
    model = pounet.fit(table[names[:2]], table[names[0]].rename(names[2]))
    compare(model, tmp_path, language, rng)
    head = (tmp_path / f"thrust.{language}").read_text(encoding="utf-8").split("\n\n")[0]
    assert all(text in head for text in ["{{ name }} $net @", "é", "RMS", repr(model.domain[0][0])])


def test_a_program_links_two_models_through_their_headers(command, tmp_path):
    for kind, name in [("rbf", "first"), ("logs", "second")]:
        made(kind).save(tmp_path / "m.json")
        assert command("export", "m.json", "-o", f"{name}.c", "--header").returncode == 0
    (tmp_path / "main.cpp").write_text(
        '#include <cstdio>\n#include "first.h"\n#include "second.h"\n'
        "int main() { double x[] = {2, 2}, y[3]; first(x, y); second(x, y + 2);"
        'printf("%.17g", y[0] + y[2]); }'
    )
    subprocess.run(["gcc", "main.cpp", "first.c", "second.c", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "a.out"], capture_output=True, check=True).stdout
    assert float(printed) == pytest.approx(made("rbf")([2, 2])[0] + made("logs")([2, 2]), rel=1e-12)


@pytest.mark.parametrize(
    ("file", "name", "message"),
    [
        ("m.rs", None, r"\.c, \.cpp or \.h for C, \.f90 for Fortran, or \.py"),
        ("m.c", "2fast", "a letter, then letters, digits and underscores"),
        ("m.c", "f(){}", "cannot name a function"),
        ("m.c", "double", "is taken"),
        ("m.c", "gamma", "is taken"),
        ("m.f90", "X", "is taken"),
        ("m.py", "lambda", "is taken"),
    ],
)
def test_bad_files_and_names_are_refused(file, name, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        made("constant").export(tmp_path / file, name)
    assert not list(tmp_path.iterdir())
