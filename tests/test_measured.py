"""Noise, uncertainty, outliers, constraints and scales."""

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

import pounet


def rms(values):
    return np.sqrt(np.mean(values**2))


def reloaded(model, tmp_path):
    model.save(tmp_path / "m.json")
    return pounet.load(tmp_path / "m.json")


def assert_derivatives_match_differences(model, x):
    step = 1e-6 * np.ptp(model.domain, axis=1)
    for lower, higher in [(model, model.gradient), (model.gradient, model.hessian)]:
        slopes = np.stack([(lower(x + h) - lower(x - h)) / (2 * h.sum()) for h in np.diag(step)], axis=-1)
        np.testing.assert_allclose(higher(x), slopes, rtol=2e-3, atol=1e-5 * np.abs(slopes).max())


def test_d8_noise_is_averaged_away_and_measured(rng):
    def wave(x):
        return 2 * np.abs(8 * x - np.floor(8 * x + 0.5)) - 1

    x, fresh = rng.random(5000), rng.random(20_000)
    model = pounet.fit(x, wave(x) + 0.01 * rng.normal(size=5000))
    assert rms(model(fresh) - wave(fresh)) < 0.0015
    assert model.report.noise == pytest.approx(0.01, rel=0.06)
    assert np.median(model.std(fresh)) < 0.003
    for inputs in [1, 3]:
        x = rng.random((1000, inputs))
        assert np.std(pounet.fit(x, rng.normal(size=1000))(x)) < 0.15


@pytest.mark.parametrize("seed", range(5))
def test_d11_a_gap_is_bridged_and_owned_up_to(seed):
    rng, gap = np.random.default_rng(seed), np.linspace(0.36, 0.64, 57)
    x = np.concatenate([rng.uniform(0, 0.35, 200), rng.uniform(0.65, 1, 200)])
    model = pounet.fit(x, np.sin(2 * np.pi * x) + 0.01 * rng.normal(size=400))
    assert np.abs(model(gap)).max() < 2
    assert np.all(np.abs(model(gap) - np.sin(2 * np.pi * gap)) < 3 * model.std(gap))
    assert 5 * model.std(0.2) < model.std(0.5) < model.std(2.0)


@pytest.mark.parametrize("inputs", [1, 2])
def test_intervals_follow_noise_that_varies(inputs, rng, tmp_path):
    x = rng.random((24_000, inputs))
    y = np.sin(3 * x.sum(axis=1)) + (0.01 + 0.2 * x[:, 0]) * rng.normal(size=len(x))
    low, high = reloaded(pounet.fit(x[:4000], y[:4000]), tmp_path).interval(x, level=0.9)
    for part in [x[:, 0] < 0.3, x[:, 0] > 0.7]:
        assert np.mean(((low < y) & (y < high))[part]) == pytest.approx(0.9, abs=0.05)


def test_std_widens_in_a_round_hole(rng):
    x = rng.random((6000, 2))
    radius, y = np.linalg.norm(x - 0.5, axis=1), np.sin(9 * x[:, 0] * x[:, 1]) + rng.normal(0, 0.01, len(x))
    std = pounet.fit(x[radius > 0.3], y[radius > 0.3]).std(x)
    assert np.median(std[radius < 0.15]) > 10 * np.quantile(std[radius > 0.3], 0.9)


def test_a_rough_table_gets_an_ensemble_on_log_scales(rng, tmp_path):
    x = np.column_stack([np.exp(rng.uniform(0, 7, 5000)), rng.random((5000, 2))])
    truth = np.abs(np.sin(np.log(x[:, 0]) + 4 * x[:, 1])) + np.floor(3 * x[:, 2]) * x[:, 1]
    model = reloaded(pounet.fit(x[:600], truth[:600] + 0.05 * rng.normal(size=600)), tmp_path)
    assert (model.report.log_inputs, model.cells > 100) == (("x0",), True)
    assert rms(model(x) - truth) < min(0.15, 1.2 * model.report.outputs[0].abs_error)
    np.testing.assert_allclose(model.partition(x[:50]).sum(axis=1), 1)
    assert model(x[3]) == model(x)[3]
    assert_derivatives_match_differences(model, x[:40] * [0, 0.8, 0.8] + [200, 0.1, 0.1])


@pytest.mark.parametrize("options", [{}, {"log": 0}])
def test_a_log_scale_keeps_every_digit_over_thirty_decades(options, rng, tmp_path):
    x = np.column_stack([10 ** rng.uniform(-20, 10, 3000), rng.random(3000)])
    y = np.sin(0.1 * np.log(x[:, 0])) * (1 + x[:, 1])
    model = reloaded(pounet.fit(x[:2000], y[:2000], tol=1e-8, **options), tmp_path)
    assert rms(model(x) - y) < 1e-8
    assert np.median(model.std(x)) < 1e-7
    assert np.isfinite(model.hessian([0, 0.5])).all()


@pytest.mark.parametrize("options", [{}, {"log": True, "tol": 1e-7}, {"log": 1, "rtol": 3e-7}])
def test_f5_derivatives_are_in_the_users_units(options, rng, tmp_path):
    x = np.vstack([rng.uniform([0.1, 1], [1, 100], (4000, 2)), rng.uniform([0.1, 1], [1, 5], (1000, 2))])
    model = reloaded(pounet.fit(x, np.exp(2 * x[:, 0]) * np.sin(0.03 * x[:, 1]), **options), tmp_path)
    assert model.gradient([0.5, 50]) == pytest.approx([5.422945, 0.00576851], rel=1e-5 if options else 1e-3)
    assert model.hessian([0.5, 50])[0, 1] == pytest.approx(0.01153702, rel=1e-5 if options else 1e-2)
    assert model.integral([(0.2, 0.9), (9, 90)]) == pytest.approx(
        (np.exp(1.8) - np.exp(0.4)) / 0.06 * (np.cos(0.27) - np.cos(2.7))
    )


@pytest.mark.parametrize("inputs", [1, 2])
def test_rtol_holds_for_the_smallest_values_too(inputs, rng):
    x, fresh = rng.random((3000, inputs)), rng.uniform(0.01, 0.99, (5000, inputs))
    model = pounet.fit(x, -np.exp(30 * np.sin(2 * x.sum(axis=1))), rtol=1e-6)
    misses = model(fresh) / -np.exp(30 * np.sin(2 * fresh.sum(axis=1))) - 1
    assert model.report.converged
    assert rms(misses) < 1e-6
    assert np.all(model.std(fresh) < -1e-4 * model(fresh))
    assert model(np.full((1, inputs), 50))[0] <= 0


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("inputs", [1, 2])
def test_a_robust_fit_lists_its_outliers(inputs, noise, rng):
    x, wrong = rng.random((1000, inputs)), np.sort(rng.choice(1000, 50, replace=False))
    truth = np.cos(5 * x.sum(axis=1))
    y = truth + noise * rng.normal(size=1000)
    clean = rms(pounet.fit(x, y)(x) - truth)
    y[wrong] += rng.uniform(1, 9, 50) * rng.choice([-1, 1], 50)
    model = pounet.fit(x, y, robust=True)
    assert model.report.outliers == tuple(wrong)
    assert rms(model(x) - truth) < max(1.5 * clean, 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_d13_constraints_hold_everywhere(seed):
    rng, x, fine = np.random.default_rng(seed), np.linspace(0, 1, 60), np.linspace(-1, 2, 300_001)
    model = pounet.fit(x, np.tanh(30 * (x - 0.5)) + 0.05 * rng.normal(size=60), increasing=True)
    assert np.diff(model(fine)).min() >= 0
    assert rms(model(x) - np.tanh(30 * (x - 0.5))) < 0.04
    x = np.sort(rng.random(40)) if seed else np.linspace(0, 1, 40)
    model, inner = (
        pounet.fit(x, np.exp(-200 * (x - 0.5) ** 2), bounds=(0, None)),
        np.linspace(x[0], x[-1], 400_001),
    )
    assert model(fine).min() >= 0
    assert model.integral() == pytest.approx(model(inner).mean() * np.ptp(x), rel=1e-4)


def test_constraints_in_several_inputs(rng):
    x, a = rng.random((600, 2)), np.linspace(-0.5, 1.5, 201)
    y = np.maximum(x[:, 0] - x[:, 1], 0) + 0.05 * rng.normal(size=600)
    model = pounet.fit({"a": x[:, 0], "b": x[:, 1]}, y, increasing="a", decreasing="b", bounds=(0, 0.7))
    values = model(np.stack(np.meshgrid(a, a, indexing="ij"), axis=-1).reshape(-1, 2)).reshape(201, 201)
    assert (np.diff(values, axis=0).min(), -np.diff(values, axis=1).max(), values.min(), values.max()) == (
        0,
        0,
        0,
        0.7,
    )
    assert model.gradient([1, 0]).tolist() == [0, 0]
    assert rms(model(x) - np.clip(x[:, 0] - x[:, 1], 0, 0.7)) < 0.025
    assert pounet.fit(a, np.exp(a), increasing=True, tol=1e-8).report.converged


def test_d14_a_periodic_input_wraps_smoothly(rng, tmp_path):
    t, far = rng.uniform(0, 2 * np.pi, 200), np.linspace(-20, 20, 999)
    model = reloaded(pounet.fit(t, 1 + np.sin(t) + 0.3 * np.cos(3 * t), periodic=2 * np.pi), tmp_path)
    np.testing.assert_allclose(model(far), 1 + np.sin(far) + 0.3 * np.cos(3 * far), atol=1e-6)
    np.testing.assert_allclose(model.hessian(far)[:, 0, 0], -np.sin(far) - 2.7 * np.cos(3 * far), atol=1e-5)
    assert model.integral() == pytest.approx(2 * np.pi)
    assert model.std(1.0) == pytest.approx(model.std(1 + 4 * np.pi))
    x = rng.uniform([-180, 0], [180, 1], (3000, 2))
    model = pounet.fit(x, np.exp(np.sin(np.radians(x[:, 0])) * x[:, 1]), periodic={0: 360}, tol=1e-6)
    assert model([30 + 720, 0.5]) == pytest.approx(np.exp(0.25), abs=1e-5)


@pytest.mark.parametrize("inputs", [1, 3])
def test_gradient_samples_buy_accuracy(inputs, rng):
    scale = np.array([1, 100, 0.01])[:inputs]
    x, fresh = rng.random((10 * inputs**2, inputs)) * scale, rng.uniform(0.1, 0.9, (2000, inputs)) * scale
    x[:2] = [0 * scale, scale]
    phase, truth = 2 * (x / scale).sum(axis=1), np.sin(2 * (fresh / scale).sum(axis=1))
    model = pounet.fit(x, np.sin(phase), gradients=np.outer(2 * np.cos(phase), 1 / scale))
    without = pounet.fit(x, np.sin(phase), partition="rbf")
    assert rms(model(fresh) - truth) < min(
        0.2 * rms(without(fresh) - truth), 2 * model.report.outputs[0].abs_error
    )


def test_a_lookup_table_with_short_axes(rng):
    axes = {"mach": np.linspace(0.9, 0, 14), "flap": np.array([0, 20.0]), "height": np.array([0, 3e3, 1e4])}

    def lift(mach, flap, height):
        return np.stack([np.sin(3 * mach) * (1 + flap / 9) - (height / 1e4) ** 2, mach + flap], axis=-1)

    values = lift(*np.meshgrid(*axes.values(), indexing="ij"))
    model, x = pounet.fit_grid(axes, values), rng.uniform(0, [0.9, 20, 1e4], (2000, 3))
    linear = RegularGridInterpolator(tuple(axes.values()), values)(x)
    assert model.input_names == list(axes)
    assert rms(model(x) - lift(*x.T)) < min(1e-5, rms(linear - lift(*x.T)))
    assert pounet.fit_grid([[0, 1], [0, 1]], [[0, 1], [2, 5]])([0.5, 0.5]) == pytest.approx(2)
    for bad, message in [([[0, 1, 1], [0, 1]], "strictly rise"), ([[0, 1], [0, 1]], "values has shape")]:
        with pytest.raises(ValueError, match=message):
            pounet.fit_grid(bad, np.ones((3, 2)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"increasing": 0}, "at most 3 inputs"),
        ({"increasing": 7}, "numbered from 0 to 3"),
        ({"increasing": 1, "decreasing": 1}, "cannot be both"),
        ({"bounds": (1, 0)}, "from a lower number"),
        ({"periodic": 3}, "map inputs to their periods"),
        ({"periodic": {0: -1}}, "period must be a positive"),
        ({"log": 0}, "cannot be on a log scale"),
        ({"rtol": 1e-3}, "row .*keep one sign"),
        ({"rtol": 1e-3, "tol": 1e-3}, "takes the place"),
        ({"gradients": np.ones((50, 3))}, "gradients has shape"),
        ({"gradients": np.full((50, 4), np.nan)}, "row 0.*gradients"),
    ],
)
def test_what_cannot_be_held_is_refused(options, message, rng):
    with pytest.raises(ValueError, match=message):
        pounet.fit(rng.normal(size=(50, 4)), rng.normal(size=50), **options)
