"""A fit ends when it has nothing left to gain, or when it is told to, and gives the true reason.

How long these take is measured by the `ending` benchmark.
"""

import numpy as np
import pytest

import pounet

pytestmark = pytest.mark.filterwarnings("ignore::pounet.ToleranceWarning")


def many_outputs(rng):
    x = rng.random(3000)
    return x, np.sin(9 * np.outer(x, np.linspace(0, 1, 1500)) + 1), {}


def large_spline(rng):
    x = rng.random((50_000, 3))
    return x, np.sin(5 * x.prod(axis=1)), {"knots": 12, "spline_degree": 3}


@pytest.mark.parametrize("table", [many_outputs, large_spline])
def test_m3_a_large_fit_can_be_ended(table, rng):
    x, y, options = table(rng)
    for end, reason in [({"time_limit": 0.05}, "time_limit"), ({"progress": lambda _: True}, "stopped")]:
        model = pounet.fit(x, y, tol=1e-13, **options, **end)
        true = np.sqrt(np.mean((model(x) - y) ** 2, axis=0)) / np.maximum(y.std(axis=0), 1e-9)
        assert (model.report.stop_reason, model.report.error >= 0.9 * true.max()) == (reason, True)


def test_m7_many_noisy_outputs_end_at_the_noise(rng):
    x = rng.random((20_000, 3))
    truth = np.sin(np.outer(x[:, 0] + x[:, 1] * x[:, 2], np.linspace(1, 3, 50)))
    model = pounet.fit(x, truth + rng.normal(0, 0.01, truth.shape))
    assert model.report.stop_reason == "noise_floor"
    assert np.std(model(x) - truth, axis=0).max() < 0.002


def test_m7_a_rounded_grid_ends_at_the_rounding():
    axes = [np.linspace(0, 1, levels) for levels in (200, 200, 50)]
    a, b, c = np.meshgrid(*axes, indexing="ij", sparse=True)
    truth = np.sin(3 * a + b) * np.exp(-b * c)
    model = pounet.fit_grid(axes, truth.round(4))
    assert model.report.stop_reason == "noise_floor"
    assert model.report.noise == pytest.approx(1e-4 / np.sqrt(12), rel=0.1)
    assert model.n_params < 1000


@pytest.mark.parametrize("seed", range(3))
def test_m8_peaks_converges_from_any_sampling(seed):
    def peaks(x, y):
        return (
            3 * (1 - x) ** 2 * np.exp(-(x**2) - (y + 1) ** 2)
            - 10 * (x / 5 - x**3 - y**5) * np.exp(-(x**2) - y**2)
            - np.exp(-((x + 1) ** 2) - y**2) / 3
        )

    x, fresh = np.random.default_rng(seed).uniform(-3, 3, (2, 8000, 2))
    model = pounet.fit(x, peaks(*x.T), tol=2e-7)
    assert model.report.converged
    assert np.std(model(fresh) - peaks(*fresh.T)) < 2e-7 * peaks(*x.T).std()


@pytest.mark.parametrize(("rows", "inputs"), [(12, 1), (30, 3), (300, 6), (2000, 8), (5000, 2)])
def test_a_clean_table_is_never_called_noise(rows, inputs, rng):
    x = rng.random((rows, inputs))
    model = pounet.fit(x, np.abs(np.sin(7 * x.sum(axis=1) / np.sqrt(inputs))) + (x[:, 0] > 0.6))
    assert model.report.stop_reason == "too_few_rows"


@pytest.mark.parametrize(("rows", "inputs"), [(200, 1), (1000, 2), (3000, 5), (100_000, 2)])
def test_noise_is_named_and_measured(rows, inputs, rng):
    x = rng.random((rows, inputs))
    report = pounet.fit(x, np.sin(2 * x.sum(axis=1)) + rng.normal(0, 0.03, rows)).report
    assert (report.stop_reason, report.noise) == ("noise_floor", pytest.approx(0.03, rel=0.25))


def test_no_net_converges_on_a_sample_that_misses_a_bad_row(rng):
    x = rng.random((2_000_000, 2))
    y = x[:, 0] * x[:, 1]
    y[1234] += 1
    assert not pounet.fit(x, y, tol=1e-5, partition="rbf", max_params=10).report.converged


def test_no_large_net_is_grown_behind_patches_that_have_rows_enough(rng):
    x, rates = rng.random((40_000, 2)), np.geomspace(8, 400, 40)
    y = np.sin(x @ (rates * rng.normal(size=(2, 40))) + rng.uniform(0, 7, 40)) @ rates**-0.8
    model = pounet.fit(x, y, max_params=10_000, time_limit=60)
    assert (model.kind, model.report.stop_reason) == ("patches", "max_params")
