"""The default fit in one input."""

import pickle
import warnings

import numpy as np
import pytest

import pounet

EVEN = np.linspace(0, 1, 2048)
FRESH = np.random.default_rng(3).random(50_000)


def triangle(x, p):
    return 2 * np.abs(p * x - np.floor(p * x + 0.5)) - 1


def r2(x):
    return np.abs(np.sin(3 * np.pi * x**2)) + np.abs(np.cos(5 * np.pi * x**2))


def error(model, function):
    return np.linalg.norm(model(FRESH) - function(FRESH)) / np.linalg.norm(function(FRESH))


@pytest.mark.parametrize("p", [1, 2, 3, 4])
@pytest.mark.parametrize(("power", "integral"), [(1, -1 / 2), (2, 1 / 3)])
def test_triangle_waves_and_their_squares(p, power, integral):
    model = pounet.fit(EVEN, triangle(EVEN, p) ** power, tol=1e-12)
    assert error(model, lambda x: triangle(x, p) ** power) < 1e-12
    assert model.cells == 2 * p // power
    assert model.integral() == pytest.approx(integral, abs=1e-13)


def test_the_kinks_of_r2_are_found():
    model = pounet.fit(EVEN, r2(EVEN), tol=1e-12)
    assert error(model, r2) < 1e-12 and model.n_params <= 250
    assert model.report.kinks == pytest.approx(np.sqrt([0.1, 0.3, 1 / 3, 0.5, 2 / 3, 0.7, 0.9]), abs=1e-11)
    assert model.report.jumps == ()
    assert model.integral() == pytest.approx(1.2381963523312577, abs=1e-13)


@pytest.mark.parametrize("seed", range(12))
def test_kinks_anywhere_from_unsorted_samples(seed):
    rng = np.random.default_rng(seed)
    kinks = (np.arange(4) + rng.uniform(0.2, 0.8, 4)) / 4
    slopes = rng.uniform(0.3, 2, 4) * rng.choice([-1, 1], 4)
    x = rng.random(1500)
    model = pounet.fit(x, np.abs(x[:, None] - kinks) @ slopes + np.sin(5 * x), tol=1e-11)
    assert model.report.converged and model.report.jumps == ()
    assert model.report.kinks == pytest.approx(kinks, abs=1e-9)


def test_kinks_close_together():
    model = pounet.fit(EVEN, np.abs(EVEN - 0.4) + np.abs(EVEN - 0.404) * np.cos(EVEN), tol=1e-12)
    assert model.report.kinks == pytest.approx([0.4, 0.404], abs=1e-9)


@pytest.mark.parametrize(
    "function", [lambda x: np.sin(200 * x**2), lambda x: 1 / (1 + 2500 * (x - 0.3) ** 2)]
)
@pytest.mark.parametrize("tol", [1e-4, 1e-9])
def test_smooth_data_stays_smooth(function, tol):
    model = pounet.fit(EVEN, function(EVEN), tol=tol)
    assert error(model, function) < tol
    assert model.report.kinks == model.report.jumps == ()
    for quantity in (model, model.gradient):
        assert quantity(model.breaks - 1e-13) == pytest.approx(quantity(model.breaks + 1e-13), abs=1e-6)


@pytest.mark.parametrize(
    "function", [lambda x: np.sqrt(np.abs(x - 1 / np.pi)), lambda x: np.sin(3 * x) + (x > 1 / np.pi)]
)
def test_what_lies_between_two_samples_is_not_claimed(function):
    with pytest.warns(pounet.ToleranceWarning):
        model = pounet.fit(EVEN, function(EVEN), tol=1e-10)
    away = FRESH[np.abs(FRESH - 1 / np.pi) > 0.02]
    assert np.abs(model(away) - function(away)).max() < 1e-4


def test_a_fast_smooth_wave_is_not_taken_for_noise():
    def chirp(x):
        return x * np.sin(200 * x**2)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pounet.ToleranceWarning)
        assert error(pounet.fit(EVEN, chirp(EVEN), tol=1e-12), chirp) < 1e-11


def test_noise_is_averaged(rng):
    x = rng.random(5000)
    model = pounet.fit(x, triangle(x, 3) + 0.01 * rng.normal(size=5000))
    assert model.report.stop_reason == "noise_floor"
    assert np.std(model(FRESH) - triangle(FRESH, 3)) < 0.002


def test_pieces_reload_exactly(tmp_path):
    model = pounet.fit(EVEN, np.column_stack([r2(EVEN), np.exp(EVEN)]), tol=1e-9)
    model.save(tmp_path / "m.json")
    for copy in (pounet.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy(FRESH), model(FRESH)) and copy.report == model.report
    assert np.array_equal([model(x) for x in FRESH[:200]], model(FRESH[:200]))


@pytest.mark.parametrize(("rate", "noise", "limit"), [(40, 0, 1e-9), (40, 0.1, 3e-3), (3e4, 0, 1e-9)])
def test_a_long_recording_loses_nothing_to_condensing(rate, noise, limit, rng):
    x, fresh = np.linspace(0, 1, 200_000), rng.random(50_000)
    y = np.sin(rate * x) + abs(x - 0.4) + noise * rng.normal(size=len(x))
    model = pounet.fit(x, y, tol=None if noise else limit)
    assert np.std(model(fresh) - np.sin(rate * fresh) - abs(fresh - 0.4)) < limit
    assert model.report.noise == pytest.approx(noise, abs=2e-3)
