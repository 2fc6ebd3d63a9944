"""Evaluating, saving and loading."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import pounet

STEPS = np.diag([1e-5, 2e-4])


def differences(function, x):
    return np.stack([(function(x + step) - function(x - step)) / (2 * step.sum()) for step in STEPS], axis=-1)


@pytest.mark.parametrize("outputs", [(), (1,), (3,)])
@pytest.mark.parametrize("inputs", [1, 2])
def test_shapes_follow_y_and_survive_pickling(rng, inputs, outputs):
    x = rng.random((40, inputs))
    model = pickle.loads(pickle.dumps(pounet.fit(x, np.multiply.outer(x.sum(axis=1), np.ones(outputs)))))
    batches = [(x, (40,)), (x[:0], (0,)), (x[:1], (1,))]
    points = [0.5, np.float32(0.5), np.array(0.5)] if inputs == 1 else [x[0], [0, 1], (0.5, np.float32(1))]
    for given, rows in batches + [(point, ()) for point in points]:
        assert np.shape(model(given)) == rows + outputs
        assert model.gradient(given).shape == rows + outputs + (inputs,)
        assert model.hessian(given).shape == rows + outputs + (inputs, inputs)
        assert model.partition(given).shape == rows + (model.cells,)
        assert np.shape(model.inside(given)) == rows


@pytest.mark.parametrize("outside", ["linear", "clamp"])
def test_derivatives_match_differences_inside_and_outside(surface, rng, outside):
    model, x = surface.with_outside(outside), rng.uniform([-0.3, 4], [1.3, 36], (300, 2))
    for function, derivative in [(model, model.gradient), (model.gradient, model.hessian)]:
        expected = differences(function, x)
        np.testing.assert_allclose(derivative(x), expected, rtol=1e-4, atol=1e-6 * np.abs(expected).max())


def test_a_row_gives_the_same_bits_alone_and_in_any_batch(surface, rng):
    x = rng.uniform([-0.1, 9], [1.1, 31], (20_000, 2))
    for method in [surface, surface.gradient, surface.hessian, surface.partition]:
        batch = method(x)
        np.testing.assert_array_equal(batch, method(x, threads=1))
        np.testing.assert_array_equal(batch[-40:], [method(point) for point in x[-40:]])


def test_the_partition_sums_to_one(surface, rng):
    weights = surface.partition(rng.uniform([-5, -100], [5, 100], (1000, 2)))
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-14)


def test_outside_rules():
    x = np.linspace(0, 1, 50)
    model, points = pounet.fit(x, x), [1, np.nextafter(1, 2), 2, 1e6, np.nan]
    np.testing.assert_allclose(model(points), [1, 1, 2, 1e6, np.nan], rtol=1e-12)
    np.testing.assert_allclose(model.with_outside("clamp")(points), [1, 1, 1, 1, np.nan], rtol=1e-12)
    assert np.isnan(pounet.fit(x, x, outside="nan")([0.5, 2])).tolist() == [False, True]
    with pytest.raises(ValueError, match=r'row 1, column "x": 2.0 is outside the domain \[0.0, 1.0\]'):
        model.with_outside("error")([0.5, 2])


def test_random_samples_leave_a_margin(rng):
    x = rng.random(2000)
    model = pounet.fit(x, np.sin(x), outside="error")
    assert model.domain == [(x.min(), x.max())]
    assert model.inside([-0.1, 0, 1, 1.1]).tolist() == [False, True, True, False]


def test_columns_are_matched_by_name(rng):
    frame = pd.DataFrame(rng.random((60, 2)), columns=["a", "b"])
    model = pounet.fit(frame, (frame["a"] - 2 * frame["b"]).rename("c"))
    assert (model.input_names, model.output_names) == (["a", "b"], ["c"])
    shuffled = frame.assign(note="text")[["note", "b", "a"]]
    np.testing.assert_array_equal(model(shuffled), model(frame.to_numpy()))
    assert model(shuffled.iloc[3]) == model(dict(frame.iloc[3])) == model(frame)[3]
    with pytest.raises(ValueError, match="no column 'b'"):
        model(frame.rename(columns={"b": "z"}))
    with pytest.raises(ValueError, match=r"shape \(5, 3\)"):
        model(np.zeros((5, 3)))


def test_a_file_reloads_bit_for_bit(surface, rng, tmp_path):
    surface.save(tmp_path / "a.json")
    loaded, x = pounet.load(tmp_path / "a.json"), rng.uniform([0, 10], [1, 30], (500, 2))
    loaded.save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    assert loaded.report == surface.report
    np.testing.assert_array_equal(loaded(x), surface(x))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.update(version=99), "version 99.*newer"),
        (lambda file: file.update(format="other"), "format"),
        (lambda file: file["inputs"].pop(), "has length 2, not 1"),
        (lambda file: file["net"]["rbf"]["logits"].pop(), "polynomials for"),
        (lambda file: file["net"]["rbf"]["polynomials"][1]["coefficients"][0].pop(), "polynomial 1.*length"),
        (lambda file: file["net"]["rbf"]["polynomials"][0]["terms"].pop(0), "lower terms"),
    ],
)
def test_a_damaged_file_is_refused(surface, tmp_path, damage, cause):
    path = tmp_path / "model.json"
    surface.save(path)
    file = json.loads(path.read_text())
    damage(file)
    path.write_text(json.dumps(file))
    with pytest.raises(ValueError, match=cause):
        pounet.load(path)


def test_files_that_are_short_or_absent(surface, tmp_path):
    path = tmp_path / "model.json"
    with pytest.raises(FileNotFoundError):
        pounet.load(path)
    surface.save(path)
    path.write_text(path.read_text()[:-100])
    with pytest.raises(ValueError, match="cut short"):
        pounet.load(path)
