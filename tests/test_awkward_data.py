"""Tables that trip other tools."""

import numpy as np
import pandas as pd
import pytest

import pounet


def error(values, truth):
    return np.sqrt(np.mean((values - truth) ** 2, axis=0)) / truth.std(axis=0)


def test_repeated_inputs_give_their_mean(rng):
    x = np.repeat(np.linspace(0, 1, 21), 2)
    y = 2 * x + 1 + np.tile([0.1, -0.1], 21)
    order = rng.permutation(42)
    model = pounet.fit(x[order], y[order])
    t = np.linspace(0, 1, 200)
    np.testing.assert_allclose(model(t), 2 * t + 1, atol=1e-9)
    assert model.report.stop_reason == "noise_floor"
    assert model.report.outputs[0].abs_error == pytest.approx(0.1, rel=0.01)


def test_copies_of_a_row_do_not_validate_each_other(rng):
    x, y = np.repeat(rng.random(60), 5), np.repeat(rng.normal(size=60), 5)
    assert pounet.fit(x, y).report.error > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_units_and_offsets_do_not_change_the_accuracy(seed):
    rng = np.random.default_rng(seed)
    (u, v), (fresh_u, fresh_v) = rng.random((2, 400)), rng.random((2, 20_000))

    def fresh_error(inputs, offset=0.0):
        model = pounet.fit(np.column_stack(inputs(u, v)), np.sin(3 * u) * np.cos(2 * v) + offset)
        values = model(np.column_stack(inputs(fresh_u, fresh_v))) - offset
        return error(values, np.sin(3 * fresh_u) * np.cos(2 * fresh_v))

    errors = [
        fresh_error(lambda u, v: (u, v)),
        fresh_error(lambda u, v: (1e-6 * u, 1e6 * v)),
        fresh_error(lambda u, v: (1.7e9 + 3600 * u, v)),
        fresh_error(lambda u, v: (u, v), offset=1e6),
    ]
    assert max(errors) < min(2 * min(errors), 1e-6)


@pytest.mark.parametrize("scale", [1e-250, 1e250])
def test_extreme_magnitudes(scale):
    x = np.linspace(1, 2, 50)
    np.testing.assert_allclose(pounet.fit(scale * x, scale * x**2)(scale * x) / scale, x**2, rtol=1e-6)


def test_a_constant_input_does_no_harm(rng):
    x = np.column_stack([rng.random(300), np.full(300, 7.0)])
    model = pounet.fit(x, np.exp(x[:, 0]))
    np.testing.assert_allclose(model([[0.5, 7], [0.5, 9]]), np.exp(0.5), rtol=1e-5)
    assert model.gradient([0.5, 7])[1] == 0


@pytest.mark.parametrize("value", [0.0, 0.1, -3e12])
def test_a_constant_output_is_exact(rng, value):
    model = pounet.fit(rng.random((100, 2)), np.full(100, value))
    assert (model([0.3, 5.0]), model.n_params, model.report.converged) == (value, 1, True)


def test_too_few_rows():
    with pytest.raises(ValueError, match="one distinct row"):
        pounet.fit([1.0], [2.0])
    assert pounet.fit([1.0], [2.0], validate=False)(5.0) == 2.0
    with pytest.raises(ValueError, match="cells is 8, but the table has only 5"):
        pounet.fit(np.arange(5), np.arange(5), cells=8)


@pytest.mark.parametrize("rows", [3, 4, 7])
def test_a_few_points_on_a_line_give_the_line(rows):
    x = np.linspace(0, 1, rows)
    assert pounet.fit(x, 3 * x - 1)(0.3) == pytest.approx(-0.1, abs=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
def test_a_missing_value_is_named_or_dropped_and_counted(rng, bad):
    frame = pd.DataFrame(rng.random((50, 2)), columns=["a", "b"]).astype(object)
    y = 2 * frame["a"].astype(float)
    frame.loc[17, "b"] = bad
    with pytest.raises(ValueError, match='row 17, column "b"'):
        pounet.fit(frame, y)
    report = pounet.fit(frame, y, drop_missing=True).report
    assert (report.rows, report.dropped_rows) == (49, 1)


def test_weights():
    x, y, weights = np.repeat(np.linspace(0, 1, 20), 3), np.tile([0, 1, 1e6], 20), np.tile([3, 1, 0], 20)
    np.testing.assert_allclose(pounet.fit(x, y, weights=weights)(np.linspace(0, 1, 99)), 0.25, atol=1e-12)
    with pytest.raises(ValueError, match="row 0.*negative"):
        pounet.fit(x, y, weights=-weights)
    with pytest.raises(ValueError, match="all weights are zero"):
        pounet.fit(x, y, weights=0 * weights)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=0)[::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a[::-1],
        read_only,
        lambda a: a.astype(np.int64),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(">f8"),
        lambda a: a.tolist(),
        lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
    ],
)
def test_every_form_of_the_same_numbers_gives_the_same_model(rng, form):
    x = rng.integers(0, 1000, (200, 2)).astype(float)
    y = np.round(1e4 * np.sin(x[:, 0] / 400) * x[:, 1] / 1000)
    given = form(x), form(y)
    before = [np.array(array) for array in given]
    np.testing.assert_array_equal(pounet.fit(*given)(x), pounet.fit(x, y)(x))
    for array, copy in zip(given, before, strict=True):
        np.testing.assert_array_equal(array, copy)


@pytest.mark.parametrize("seed", range(3))
def test_outputs_of_unlike_size_are_each_fitted_as_if_alone(seed):
    def outputs(x):
        return np.column_stack([1e5 * np.sin(3 * x[:, 0] + x[:, 1]), 1e-4 / (1 + 5 * (x**2).sum(axis=1))])

    rng = np.random.default_rng(seed)
    x, fresh = rng.random((3000, 2)), rng.random((20_000, 2))
    together = error(pounet.fit(x, outputs(x))(fresh), outputs(fresh))
    for column in range(2):
        alone = error(pounet.fit(x, outputs(x)[:, column])(fresh), outputs(fresh)[:, column])
        assert together[column] < 2 * alone


@pytest.mark.parametrize("cells", [2, 4, 8, 16, 32, 64, 128])
def test_more_cells_do_not_hurt(cells):
    x, t = np.linspace(-1, 1, 2000), np.linspace(-1, 1, 9973)
    model = pounet.fit(x, 1 / (1 + 25 * x**2), cells=cells)
    assert model.cells == cells
    assert error(model(t), 1 / (1 + 25 * t**2)) < 2e-6


def test_a_jump_does_not_ring(rng):
    def gap(x):
        return x[:, 1] - 0.3 - 0.4 * x[:, 0] ** 2

    x, fresh = rng.random((20_000, 2)), rng.random((200_000, 2))
    model = pounet.fit(x, np.where(gap(x) < 0, 1000.0, 1.0))
    fresh = fresh[np.abs(gap(fresh)) > 0.02]
    assert np.abs(model(fresh) - np.where(gap(fresh) < 0, 1000, 1)).max() < 9.99
    assert not model.report.converged


@pytest.mark.parametrize("even", [True, False])
def test_a_fast_wave_is_not_taken_for_noise(rng, even):
    x, t = np.linspace(0, 1, 5000) if even else rng.random(5000), rng.random(50_000)
    assert error(pounet.fit(x, np.sin(100 * np.pi * x))(t), np.sin(100 * np.pi * t)) < 1e-6


def test_noise_is_not_taken_for_a_wave(rng):
    x = rng.random((3000, 2))
    model = pounet.fit(x, rng.normal(size=3000))
    assert model(x).std() < 0.1
    assert model.report.stop_reason == "noise_floor"


def test_planes_and_lines_are_exact_with_one_cell(rng):
    x, fresh = rng.random((1000, 30)), rng.random((100, 30))
    plane, line = pounet.fit(x, x.sum(axis=1)), pounet.fit(np.arange(1000), np.arange(1000))
    assert (plane.cells, plane.n_params, line.cells, line.n_params) == (1, 31, 1, 2)
    np.testing.assert_allclose(plane(fresh), fresh.sum(axis=1), rtol=1e-13)
    np.testing.assert_allclose(line(np.arange(999) + 0.5), np.arange(999) + 0.5, atol=1e-11)


def test_a_grid_does_not_hide_the_error_between_its_levels(rng):
    def function(x):
        return np.arctan(9 * (x[:, 0] - 0.47)) * (1 + x[:, 1] + x[:, 2] ** 2)

    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 3), axis=-1).reshape(-1, 3)
    model, fresh = pounet.fit(grid, function(grid)), rng.random((20_000, 3))
    assert error(model(fresh), function(fresh)) < 3 * model.report.error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"x": np.ma.masked_greater(np.arange(9.0), 7)}, "masked"),
        ({"y": np.arange(9) * 1j}, "complex"),
        ({"x": np.zeros((9, 2, 2))}, "axes"),
        ({"x": list("abcdefghi")}, "text"),
        ({"x": [[1, 2], [3]]}, "rectangular"),
        ({"x": pd.DataFrame({"who": list("abcdefghi")})}, "'who'"),
        ({"y": np.arange(8)}, "x has 9 rows but y has 8"),
        ({"x": [], "y": []}, "no rows"),
        ({"weights": np.ones(3)}, "3 weights for 9 rows"),
        ({"domain": [(0, np.nan)]}, "finite bounds"),
        ({"domain": [(9, 0)]}, "reversed"),
        ({"domain": [(0, 5)]}, "row 6.*outside the given domain"),
        ({"domain": [(0, 9), (0, 9)]}, "2 ranges for 1 inputs"),
        ({"tol": 0}, "tol must be"),
        ({"tol": "small"}, "tol must"),
        ({"atol": [1, 2]}, "atol has 2 values"),
        ({"norm": "l1"}, "norm must be rms or max"),
        ({"outside": "wrap"}, "outside must be"),
        ({"metric": "round"}, "metric must be"),
        ({"cells": 0}, "cells must be"),
        ({"cells": 2.5}, "cells must be"),
        ({"degree": -1}, "degree must be"),
        ({"degree": 10**6}, "degree must be"),
        ({"threads": 0}, "threads must be"),
        ({"time_limit": -1}, "time_limit must be"),
        ({"max_params": 0}, "max_params must be"),
        ({"max_params": 5, "cells": 2, "degree": 3}, "max_params is 5"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        pounet.fit(**{"x": np.arange(9.0), "y": np.arange(9.0), **arguments})
