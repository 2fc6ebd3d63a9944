"""Kriging in several inputs."""

import pickle

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

import pounet

pytestmark = pytest.mark.filterwarnings("ignore::pounet.ToleranceWarning")


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def hill(x):
    return np.sin(5 * x[:, 0]) / (1 + 3 * (x[:, 1:] ** 2).sum(axis=1))


@pytest.mark.parametrize(("inputs", "rows"), [(2, 15), (2, 40), (3, 30), (3, 120), (6, 80)])
def test_a_few_rows_do_as_well_as_the_plain_radial_bases(inputs, rows):
    ratios = []
    for seed in range(5):
        rng = np.random.default_rng([inputs, rows, seed])
        x, fresh = rng.random((rows, inputs)), rng.random((2000, inputs))
        plain = [RBFInterpolator(x, hill(x), kernel=own) for own in ("linear", "thin_plate_spline", "cubic")]
        ours, *theirs = (rms(model(fresh) - hill(fresh)) for model in [pounet.fit(x, hill(x)), *plain])
        ratios.append(ours / min(theirs))
    assert max(ratios) < 1.25


@pytest.mark.parametrize(
    "outputs", [lambda x: np.exp(6 * hill(x)), lambda x: np.column_stack([hill(x), x[:, 0] ** 2])]
)
def test_derivatives_and_files_are_right(rng, outputs):
    x, points, step = rng.random((60, 3)), rng.uniform(0.1, 0.9, (300, 3)), 1e-5 * np.eye(3)
    model = pounet.fit(x, outputs(x), partition="kriging")
    assert model.kind == "kriging"
    for of, derivative in [(model, model.gradient(points)), (model.gradient, model.hessian(points))]:
        differences = np.stack([(of(points + own) - of(points - own)) / 2e-5 for own in step], axis=-1)
        assert np.abs(differences - derivative).max() < 1e-4 * np.abs(derivative).max()
    assert np.array_equal(pickle.loads(pickle.dumps(model))(points), model(points))
    assert np.array_equal(model(points[7]), model(points)[7])
    assert np.array_equal(pounet.fit(x, outputs(x), partition="kriging", threads=1)(points), model(points))


def test_rows_with_no_noise_are_passed_through(rng):
    x, y = rng.random((80, 3)), rng.normal(size=80)
    assert np.abs(pounet.fit(x, y, noise=0)(x) - y).max() < 1e-6
    assert rms(pounet.fit(x, y, noise=1)(x)) < 0.6


def test_a_smooth_process_keeps_few_of_its_rows(rng):
    x, fresh = rng.random((1500, 2)), rng.random((2000, 2))
    model = pounet.fit(x, hill(x), partition="kriging", tol=1e-4)
    assert model.report.converged
    assert model.n_params < 600
    assert rms(model(fresh) - hill(fresh)) < 1e-4 * hill(x).std()


def test_an_output_over_many_decades_stays_positive(rng):
    x, fresh = rng.random((150, 3)), rng.random((20_000, 3))
    assert pounet.fit(x, np.exp(-25 * np.abs(x - 0.4).mean(axis=1)))(fresh).min() >= 0


def test_too_many_rows_are_refused(rng):
    with pytest.raises(ValueError, match="kriging takes at most 5000 distinct rows, not 5001"):
        pounet.fit(rng.random((5001, 2)), np.zeros(5001), partition="kriging")
