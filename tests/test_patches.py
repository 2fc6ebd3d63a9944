"""Long tables, fitted by patches."""

import pickle

import numpy as np
import pytest

import pounet


def waves(x):
    return np.sin(31 * x[:, 0] * x[:, 1]) + np.tanh(25 * (x[:, 0] - x[:, 1] ** 2))


def error(model, x, y):
    return np.sqrt(np.mean((model(x) - y) ** 2)) / y.std()


@pytest.fixture(scope="module")
def model():
    x = np.random.default_rng(0).random((200_000, 2))
    y = np.column_stack([waves(x), 50 * np.cos(40 * x[:, 0]) * x[:, 1]])
    return pounet.fit(x, y, tol=1e-6, domain=[(0, 1), (0, 1)])


def test_a_long_hard_table_gets_patches_unasked(model, rng):
    x = rng.random((100_000, 2))
    assert (model.kind, model.report.converged) == ("patches", True)
    assert np.sqrt(np.mean((model(x)[:, 0] - waves(x)) ** 2)) < 1e-6 * waves(x).std()


def test_a_long_easy_table_gets_one_small_net(rng):
    x = rng.random((80_000, 2))
    model = pounet.fit(x, np.exp(x[:, 0] * x[:, 1]), tol=1e-8)
    assert (model.kind, model.report.converged) == ("rbf", True)
    assert model.n_params < 100


def test_the_patches_are_a_partition_of_unity(model, rng):
    weights = model.partition(rng.random((3000, 2)))
    assert weights.min() >= 0
    assert (weights > 0).sum(axis=1).max() > 2
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-14)


def test_one_point_agrees_with_a_sorted_batch(model, rng):
    x = np.vstack([rng.uniform(-0.1, 1.1, (20_000, 2)), [[0, 0], [1, 1], [0.5, 0.5]]])
    for call in [model, model.gradient, model.hessian]:
        batch = call(x)
        single = np.array([call(point) for point in x[-300:]])
        np.testing.assert_allclose(single, batch[-300:], atol=1e-11 * abs(batch).max())


def test_no_seam_shows_in_values_or_derivatives(model):
    t = np.linspace(0.01, 0.99, 400_001)
    x, direction = np.column_stack([t, 0.2 + 0.6 * t]), np.array([1, 0.6])
    slopes = model.gradient(x)[:, 0] @ direction
    for values, derivative in [
        (model(x)[:, 0], slopes),
        (slopes, model.hessian(x)[:, 0] @ direction @ direction),
    ]:
        differences = (values[2:] - values[:-2]) / (t[2:] - t[:-2])
        np.testing.assert_allclose(differences, derivative[1:-1], atol=1e-5 * abs(derivative).max())


def test_integrals_and_uncertainty(model, rng):
    assert model.integral()[1] == pytest.approx(25 * np.sin(40) / 40, abs=1e-5)
    assert 0 < model.std(rng.random((100, 2)))[:, 0].max() < 1e-4


@pytest.mark.parametrize("name", ["m.pounet", "m.json"])
def test_files_keep_every_bit(model, name, tmp_path, rng):
    x = rng.random((5000, 2))
    model.save(tmp_path / name)
    for copy in [pounet.load(tmp_path / name), pickle.loads(pickle.dumps(model))]:
        np.testing.assert_array_equal(copy(x), model(x))


def test_the_binary_file_is_compact_and_refused_when_cut_short(model, tmp_path):
    path = tmp_path / "m.pounet"
    model.save(path)
    assert path.stat().st_size < 14 * model.n_params + 100_000
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(ValueError, match=r"m\.pounet"):
        pounet.load(path)


def clusters(rng, rows):
    centres = np.array([[0.2, 0.3], [0.7, 0.8], [0.9, 0.1]])
    which = rng.integers(3, size=rows)
    return centres[which] + np.array([[0.1], [0.02], [0.001]])[which] * rng.uniform(-1, 1, (rows, 2))


def ring(rng, rows):
    radius, angle = rng.uniform(0.3, 0.5, rows), rng.uniform(0, 2 * np.pi, rows)
    return 0.5 + np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def sheet(rng, rows):
    x = rng.random((rows, 2))
    return np.column_stack([x, x.sum(axis=1) + 1e-4 * rng.random(rows)])


def repeats(rng, rows):
    return np.tile(rng.random((rows // 4, 2)), (4, 1))


@pytest.mark.parametrize("sample", [clusters, ring, sheet, repeats])
def test_uneven_samples(sample, rng):
    x, fresh = sample(rng, 60_000), sample(rng, 60_000)
    model = pounet.fit(x, waves(x), tol=1e-4, partition="patches")
    assert model.report.converged
    assert error(model, fresh, waves(fresh)) < 1e-4


@pytest.mark.filterwarnings("ignore::pounet.ToleranceWarning")
def test_a_hole_holds_no_huge_values(rng):
    x, fresh = ring(rng, 300_000), rng.random((50_000, 2))
    model = pounet.fit(x, np.sin(150 * x.prod(axis=1)), tol=1e-5)
    misses = (model(fresh) - np.sin(150 * fresh.prod(axis=1)))[model.inside(fresh)]
    assert np.abs(model(fresh)).max() < 3
    assert error(model, x[:50_000], np.sin(150 * x[:50_000].prod(axis=1))) < 1e-5
    # The region reaches a little way into the hole, and the report covers that.
    assert model.report.outputs[0].error_near_rows < 1e-5
    assert misses.std() < 3 * model.report.outputs[0].abs_error


def test_a_sheet_costs_little_more_than_a_plane(rng):
    x = sheet(rng, 60_000)
    sizes = [pounet.fit(own, waves(x), tol=1e-4, partition="patches").n_params for own in [x, x[:, :2]]]
    assert sizes[0] < 3 * sizes[1]


def test_every_row_helps_to_average_noise(rng):
    x = rng.random((400_000, 2))
    truth = np.sin(3 * x[:, 0]) * x[:, 1]
    assert np.std(pounet.fit(x, truth + rng.normal(0, 0.1, len(x)))(x) - truth) < 3e-3


def hills(x):
    """A surface with detail at every scale."""
    rng = np.random.default_rng(1)
    rates = np.geomspace(3, 900, 200)[:, None] * rng.normal(size=(200, x.shape[1]))
    return np.sin(x @ rates.T + 7 * rng.random(200)) @ np.linalg.norm(rates, axis=1) ** -1.2


def test_a_rough_surface_is_as_good_as_with_a_thin_plate_spline(rng):
    from scipy.interpolate import RBFInterpolator

    x, fresh = rng.random((20_000, 2)), rng.random((10_000, 2))
    model = pounet.fit(x, np.column_stack([hills(x), 9 - hills(x[:, ::-1])]))
    ours = np.std(model(fresh)[:, 0] - hills(fresh))
    assert ours < 1.05 * np.std(RBFInterpolator(x, hills(x), neighbors=30)(fresh) - hills(fresh))
    assert model.report.outputs[0].abs_error == pytest.approx(ours, rel=0.2)


def test_scan_lines_do_not_flatter_the_report(rng):
    x, fresh = (
        np.column_stack([rng.random(40_000), rng.integers(40, size=40_000) / 39]),
        rng.random((9000, 2)),
    )
    model = pounet.fit(x, hills(x), partition="patches")
    assert error(model, fresh, hills(fresh)) < 2 * model.report.error


def test_too_few_rows_are_reported_honestly(rng):
    x, fresh = np.tile(rng.random((5000, 2)), (2, 1)), rng.random((50_000, 2))
    with pytest.warns(Warning):
        model = pounet.fit(x, waves(x), tol=1e-10, partition="patches")
    assert not model.report.converged
    assert error(model, fresh, waves(fresh)) < 3 * model.report.error


def test_noise_is_averaged_away(rng):
    x, fresh = rng.random((200_000, 2)), rng.random((20_000, 2))
    model = pounet.fit(x, waves(x) + rng.normal(0, 0.1, len(x)))
    assert model.report.stop_reason == "noise_floor"
    assert error(model, fresh, waves(fresh)) < 0.015


def test_a_limit_on_parameters_is_kept_and_used(rng):
    x, fresh = rng.random((30_000, 2)), rng.random((20_000, 2))
    model = pounet.fit(x, waves(x), max_params=700, partition="patches")
    assert 500 < model.n_params <= 700
    assert error(model, fresh, waves(fresh)) < 1.5 * model.report.error < 0.01


def test_threads_do_not_change_the_model(rng):
    x = rng.random((20_000, 2))
    one, three = (pounet.fit(x, waves(x), tol=1e-4, partition="patches", threads=count) for count in [1, 3])
    np.testing.assert_array_equal(one(x), three(x))


def test_a_nan_far_down_is_named(rng):
    x = rng.random((900_001, 2))
    x[900_000, 1] = np.nan
    with pytest.raises(ValueError, match="900000"):
        pounet.fit(x, x[:, 0])


def test_what_patches_cannot_do_is_refused(rng):
    with pytest.raises(ValueError, match="at most 6 inputs"):
        pounet.fit(rng.random((99, 7)), rng.random(99), partition="patches")
    with pytest.raises(ValueError, match="choose their own"):
        pounet.fit(rng.random((99, 2)), rng.random(99), partition="patches", degree=2)


def test_approximate_moves_to_patches_when_calls_are_cheap(rng):
    model = pounet.approximate(lambda *x: waves(np.column_stack(x)), [(0, 1), (0, 1)], max_calls=10**6)
    x = rng.random((50_000, 2))
    assert (model.kind, model.report.converged) == ("patches", True)
    assert error(model, x, waves(x)) < 1e-10
