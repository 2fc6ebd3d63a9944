"""Several outputs do not spoil each other, and a stack of nets is a model like any other."""

import pickle

import numpy as np
import pytest

import pounet

pytestmark = pytest.mark.filterwarnings("ignore::pounet.ToleranceWarning")


def rms(misses):
    return np.sqrt(np.mean(np.square(misses), axis=0))


def assert_as_good_as_alone(x, y, fresh, truth, columns):
    together = rms(pounet.fit(x, y)(fresh) - truth)
    for column in columns:
        alone = rms(pounet.fit(x, y[:, column])(fresh) - truth[:, column])
        assert together[column] <= max(2 * alone, 1e-6 * y[:, column].std()), column


@pytest.mark.parametrize(("inputs", "noisy"), [(1, 1), (1, 10), (2, 1), (2, 4), (3, 10)])
def test_m1_a_smooth_output_beside_noisy_ones(inputs, noisy, rng):
    def outputs(x):
        waves = [np.sin((2 + k) * x[:, 0] + x[:, -1]) for k in range(noisy)]
        return np.column_stack([1 / (1 + 4 * np.sum((x - 0.4) ** 2, axis=1)), *waves])

    x, fresh = rng.random((2, 3000, inputs))
    y = outputs(x) + np.r_[0, [0.02] * noisy] * rng.normal(size=(len(x), noisy + 1))
    assert_as_good_as_alone(x, y, fresh, outputs(fresh), {0, 1, noisy})


def test_m1_the_modes_of_snapshots(rng):
    def snapshots(x):
        s = np.linspace(0, 1, 120)
        return np.exp(-(((s - 0.3 - 0.4 * x[:, :1]) / (0.05 + 0.1 * x[:, 1:])) ** 2))

    x, fresh = rng.random((200, 2)), rng.uniform(0.05, 0.95, (2000, 2))
    modes = np.linalg.svd(snapshots(x), full_matrices=False)[2][:30].T
    assert_as_good_as_alone(x, snapshots(x) @ modes, fresh, snapshots(fresh) @ modes, [0, 1, 4, 12, 29])


def test_m2_many_noisy_outputs_in_one_input(rng):
    x, fresh, t = rng.random(3000), np.linspace(0.001, 0.999, 2000), np.linspace(0, 1, 100)
    model = pounet.fit(x, np.sin(9 * np.outer(x, t) + 1) + rng.normal(0, 0.01, (3000, 100)))
    assert model.cells <= 5
    assert abs(model(fresh) - np.sin(9 * np.outer(fresh, t) + 1)).max() < 0.01


def test_outputs_that_are_alike_share_a_partition(rng):
    x = rng.random((4000, 2))
    front = np.tanh(12 * (x[:, 0] - x[:, 1] ** 2))
    y = np.column_stack([front * (1 + k * x[:, 0]) for k in range(8)])
    model, alone = pounet.fit(x, y, tol=1e-4), pounet.fit(x, y[:, 7], tol=1e-4)
    assert model.report.converged
    assert model.cells <= 2 * alone.cells


@pytest.fixture(scope="module", params=[1, 2])
def stack(request):
    """A clean output between two noisy ones, and its rows."""
    rng = np.random.default_rng(5)
    x = rng.random((2500, request.param))
    noise = rng.normal(0, 0.05, (2, len(x)))
    clean = np.arctan(9 * (x[:, 0] - 0.5 * x[:, -1] - 0.2))
    model = pounet.fit(x, np.column_stack([x[:, 0] + noise[0], clean, np.cos(5 * x[:, -1]) + noise[1]]))
    return model, x


@pytest.mark.parametrize("name", ["m.json", "m.pounet"])
def test_a_stack_reloads_bit_for_bit(stack, name, tmp_path):
    model, x = stack
    model.save(tmp_path / name)
    assert b"stack" in (tmp_path / name).read_bytes()
    for copy in [pounet.load(tmp_path / name), pickle.loads(pickle.dumps(model))]:
        for call in ["__call__", "gradient", "hessian", "partition", "std"]:
            np.testing.assert_array_equal(getattr(copy, call)(x), getattr(model, call)(x))


def test_a_stack_has_a_partition_derivatives_and_integrals(stack):
    model, x = stack
    weights, step = model.partition(x), 1e-6 * np.eye(x.shape[1])[0]
    assert (weights.shape[1], weights.min() >= 0) == (model.cells, True)
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-12)
    inner = 0.1 + 0.8 * x[:50]
    slopes = (model(inner + step) - model(inner - step)) / 2e-6
    np.testing.assert_allclose(model.gradient(inner)[:, :, 0], slopes, atol=1e-5)
    nodes, shares = np.polynomial.legendre.leggauss(200)
    grid = np.stack(np.meshgrid(*[0.5 + 0.4 * nodes] * x.shape[1]), axis=-1).reshape(-1, x.shape[1])
    shares = np.prod(np.meshgrid(*[0.4 * shares] * x.shape[1]), axis=0).ravel()
    np.testing.assert_allclose(model.integral([(0.1, 0.9)] * x.shape[1]), shares @ model(grid), atol=1e-5)


@pytest.mark.parametrize("stack", [1], indirect=True)
def test_a_stack_of_splines_keeps_its_calculus(stack):
    model, x = stack
    np.testing.assert_allclose(model.derivative()(x), model.gradient(x)[:, :, 0], atol=1e-9)
    np.testing.assert_allclose(model.antiderivative().derivative()(x), model(x), atol=1e-9)
    np.testing.assert_allclose(model.roots(output=1), [0.4], atol=1e-5)
