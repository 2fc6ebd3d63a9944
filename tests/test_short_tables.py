"""Short tables in one input: rows U1 to U5 and U12 of the awkward cases, and what they stand for."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline, PchipInterpolator

import pounet

pytestmark = pytest.mark.filterwarnings("ignore::pounet.ToleranceWarning")


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_a_handbook_curve_is_passed_through_without_overshoot():
    x = np.array([20, *range(100, 1300, 100)], float)
    y = np.array([1, 1, 1, 1, 1, 0.78, 0.47, 0.23, 0.11, 0.06, 0.04, 0.02, 0])
    model, t = pounet.fit(x, y), np.linspace(20, 1200, 5000)
    assert np.abs(model(x) - y).max() < 1e-12
    assert np.diff(model(t)).max() < 1e-12
    assert np.abs(model(t[t <= 400]) - 1).max() < 1e-12
    assert (model.report.stop_reason, model.report.noise) == ("too_few_rows", 0)


def test_a_power_curve_stays_at_zero_beyond_its_cut_out():
    x = np.array([0, 2.9, *np.arange(3, 11.1, 0.5), *range(12, 26), 25.1, 50])
    model = pounet.fit(x, np.where((x >= 3) & (x <= 25), 4000 * np.minimum(x / 11, 1) ** 3, 0))
    assert np.abs(model(np.linspace(25.1, 50, 500))).max() < 1e-6
    assert model.integral((24, 26)) / 2 == pytest.approx(2100, abs=10)


def test_two_values_at_one_place_mark_a_jump(rng):
    parts = [np.arange(low, high + 0.1, 0.5) for low, high in [(0, 4), (4, 7), (7, 10)]]
    x, y = np.concatenate(parts), np.concatenate([parts[0] / 2, 0 * parts[1] + 5, 10 - parts[2]])
    order = rng.permutation(len(x))
    for options in [{}, {"noise": 0}]:
        model = pounet.fit(x[order], y[order], **options)
        assert model.report.jumps == (4, 7)
        assert model.integral() == pytest.approx(23.5, abs=1e-9)


def test_a_curve_over_many_decades_is_drawn_on_log_scales():
    def rate(t):
        return 1e8 * t ** (-2 / 3) * np.exp(-35 / np.cbrt(t))

    t, fresh = np.geomspace(0.01, 10, 40), np.geomspace(0.01, 10, 3000)
    assert np.abs(pounet.fit(t, rate(t), rtol=1e-3)(fresh) / rate(fresh) - 1).max() < 1e-3
    assert pounet.fit(t, rate(t))(fresh).min() >= 0
    few = np.geomspace(0.01, 10, 7)
    assert np.abs(pounet.fit(few, 3 * few**-1.3)(fresh) / (3 * fresh**-1.3) - 1).max() < 1e-4


def test_a_rounded_signal_is_smooth_and_a_true_staircase_is_not():
    t = np.linspace(0, 1, 600)
    signal, slope = 60 + 90 * t * np.exp(1 - 3 * t), 90 * (1 - 3 * t) * np.exp(1 - 3 * t)
    model = pounet.fit(t, 4 * np.round(signal / 4))
    assert rms(model.gradient(t).ravel() - slope) < 0.1 * rms(slope)
    assert rms(model(t) - signal) < 0.5
    assert model.report.noise == pytest.approx(4 / np.sqrt(12), rel=0.2)
    assert model.report.stop_reason == "noise_floor"
    steps = np.searchsorted([0.1, 0.13, 0.4, 0.47, 0.5, 0.8, 0.86], t)
    for stairs in [steps, np.array([0, 1, 3.5, 4, 7, 7.4, 9, 12])[steps]]:
        assert len(pounet.fit(t, stairs).report.jumps) == 7


@pytest.mark.parametrize("seed", range(12))
def test_a_sparse_tail_stays_within_the_range_of_the_data(seed):
    x = np.random.default_rng(seed).beta(1, 4, 1000)
    y = np.where(x < 0.7, np.exp(3 * x), 0)
    values = pounet.fit(x, y)(np.linspace(x.min(), x.max(), 5000))
    assert y.min() - 0.02 * np.ptp(y) <= values.min() <= values.max() <= y.max() + 0.1 * np.ptp(y)


@pytest.mark.parametrize("rows", [2, 3, 4, 5, 8, 13, 30, 100])
def test_exact_monotone_rows_give_a_monotone_curve_through_them(rows):
    for seed in range(6):
        rng = np.random.default_rng([rows, seed])
        x, y = (
            np.cumsum(rng.uniform(0.1, 2, rows)),
            np.cumsum(rng.exponential(1, rows) ** 3 * (rng.random(rows) < 0.8)),
        )
        model = pounet.fit(x, y, noise=0)
        assert np.abs(model(x) - y).max() <= 1e-6 * max(y.std(), 1e-6)
        assert np.diff(model(np.linspace(x[0], x[-1], 4000))).min() > -1e-9 * max(y.max(), 1)


def test_smooth_rows_beat_the_plain_interpolants(rng):
    ratios = []
    for rows in [6, 9, 14, 20, 35, 60]:
        for function in [
            lambda x: np.exp(np.sin(4 * x)),
            lambda x: 1 / (1 + 9 * x * x),
            lambda x: np.abs(x - 0.43),
        ]:
            x = np.cumsum(rng.uniform(0.3, 1.7, rows)) / rows
            t = np.linspace(x[0], x[-1], 2000)
            ours, pchip, cubic = (
                rms(tool(x, function(x))(t) - function(t))
                for tool in (pounet.fit, PchipInterpolator, CubicSpline)
            )
            assert ours < 4 * pchip
            ratios.append(ours / min(pchip, cubic))
    assert np.exp(np.log(ratios).mean()) < 0.5


def test_noisy_rows_are_smoothed_and_noise_settles_a_doubt(rng):
    x = np.linspace(0, 1, 25)
    y = np.sin(4 * x) + 0.1 * rng.normal(size=25)
    for options in [{}, {"noise": 0.1}]:
        model = pounet.fit(x, y, **options)
        assert rms(model(x) - np.sin(4 * x)) < 0.06
        assert 0.05 < model.report.noise < 0.15
    assert np.abs(pounet.fit(x, y, noise=0)(x) - y).max() < 1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": -1}, "noise must be zero or a positive number, not -1"),
        ({"noise": [1, 2]}, "noise has 2 values for 1 outputs"),
        ({"noise": 0}, "row 3.*noise is 0, but an earlier row has the same inputs"),
        ({"groups": [1, 2]}, "groups has 2 labels for 5 rows"),
        ({"groups": ["a"] * 5}, "all rows are in one group"),
        ({"groups": ["a", None, "b", "b", "c"]}, "groups has no label for row 1"),
    ],
)
def test_bad_noise_and_groups_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        pounet.fit([0, 1, 2, 2, 3], [0, 1, 2, 2.1, 3], **options)


@pytest.mark.parametrize("rows", [2, 3, 5, 9, 40, 90])
def test_any_exact_rows_are_passed_through_tamely(rows):
    for seed, outputs in enumerate([1, 2, 6] * 2):
        rng = np.random.default_rng([rows, seed])
        x, y = (
            rng.random(rows),
            np.exp(3 * rng.normal(size=(rows, outputs))) ** (seed % 2) + rng.normal(size=(rows, outputs)),
        )
        model = pounet.fit(x, y, noise=0)
        assert np.abs(model(x) - y).max() < 1e-5 * np.abs(y).max()
        values = model(np.linspace(x.min(), x.max(), 3000))
        assert (np.abs(values - (y.min(axis=0) + y.max(axis=0)) / 2) < 1.5 * np.ptp(y, axis=0)).all()
