"""Tables in runs, on tracks and with holes: rows U6 to U11, U13 and U14 of the awkward cases."""

import json
import pickle

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

import pounet

pytestmark = pytest.mark.filterwarnings("ignore::pounet.ToleranceWarning")


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def bump(x):
    return 1 / (1 + 4 * ((x - 0.4) ** 2).sum(axis=1))


def keeps_the_promise(model, function, x, rng):
    """Tame in the whole box, with a report that holds where it is inside and a std that covers the truth."""
    y, box = function(x), rng.uniform(x.min(axis=0), x.max(axis=0), (40_000, x.shape[1]))
    values, inside = model(box), model.inside(box)
    misses = values - function(box)
    assert model.inside(x).all()
    assert np.abs(values - (y.min() + y.max()) / 2).max() < 1.5 * np.ptp(y)
    assert not inside.any() or rms(misses[inside]) < 2 * max(
        model.report.outputs[0].abs_error, 1e-6 * y.std()
    )
    assert np.mean(np.abs(misses) < 3 * model.std(box)) > 0.9
    return inside.mean()


def oscillator(x):
    t, damping, frequency, amplitude = x.T
    return amplitude * np.exp(-damping * t) * np.cos(frequency * t)


def runs(rng, count):
    parameters = rng.uniform([0.1, 2, 1], [0.6, 5, 2], (count, 3))
    return np.column_stack([np.tile(np.linspace(0, 4, 200), count), parameters.repeat(200, axis=0)])


@pytest.mark.parametrize("named", [False, True])
def test_the_report_holds_for_fresh_runs(rng, named):
    x, fresh = runs(rng, 15), runs(rng, 100)
    groups = [f"run {run}" for run in np.arange(15).repeat(200)] if named else None
    model = pounet.fit(x, oscillator(x), tol=1e-2, groups=groups)
    inside = model.inside(fresh)
    true = rms((model(fresh) - oscillator(fresh))[inside]) / oscillator(x).std()
    assert inside.mean() > 0.8
    assert true < 2 * model.report.error
    width = np.ptp(x, axis=0)
    assert (
        true
        < rms(RBFInterpolator(x[::3] / width, oscillator(x[::3]))(fresh / width) - oscillator(fresh))
        / oscillator(x).std()
    )


def test_named_groups_are_held_out_together(rng):
    x, batch = rng.random((600, 2)), np.arange(600) // 60
    x[:, 0] = (batch + x[:, 0]) / 10
    y = x.sum(axis=1) + rng.normal(0, 0.3, 10)[batch]
    assert pounet.fit(x, y, groups=batch).report.outputs[0].abs_error > 0.2


def test_the_report_and_std_hold_between_tracks(rng):
    vectors, phases = rng.normal(0, 9, (12, 2)), rng.uniform(0, 7, 12)

    def waves(x):
        return np.sin(x @ vectors.T + phases).sum(axis=1)

    along, track = rng.random(4000), np.arange(8).repeat(500)
    x = np.column_stack([along, (track + 0.5) / 8 + 0.04 * np.sin(9 * along + rng.uniform(0, 7, 8)[track])])
    model = pounet.fit(x, waves(x))
    keeps_the_promise(model, waves, x, rng)
    assert model.inside(rng.uniform([0.01, 0.11], [0.99, 0.89], (5000, 2))).all()


def lissajous(rng, rows):
    t = rng.uniform(0, 2 * np.pi, rows)
    return 0.5 + 0.5 * np.column_stack([np.sin(3 * t + 0.5), np.sin(2 * t)])


@pytest.mark.parametrize(("seed", "rows"), [(2027, 2000), (1, 1000), (2, 6000), (3, 2000)])
def test_a_curve_that_crosses_itself_keeps_the_promise(seed, rows):
    rng = np.random.default_rng(seed)
    x = lissajous(rng, rows)
    keeps_the_promise(pounet.fit(x, bump(x)), bump, x, rng)


def arc(rng, rows):
    t = rng.random(rows)
    return np.column_stack([t, 0.3 + 0.5 * np.sin(5 * t) * t])


def triangle(rng, rows):
    return np.sort(rng.random((rows, 2)), axis=1)


def clusters(rng, rows):
    centers = np.array([[0.1, 0.1], [0.9, 0.15], [0.5, 0.5], [0.15, 0.85], [0.85, 0.9]])
    return centers[rng.integers(5, size=rows)] + rng.normal(0, 0.025, (rows, 2))


def ring(rng, rows):
    x = rng.random((3 * rows, 2))
    return x[np.hypot(*(x - 0.5).T) > 0.3][:rows]


def sheet(rng, rows):
    x = rng.random((rows, 2))
    return np.column_stack([x, 0.5 + 0.4 * np.sin(3 * x[:, 0]) * x[:, 1]])


def normal(rng, rows):
    return rng.normal(0.4, 0.15, (rows, 3))


@pytest.mark.parametrize(
    ("sampling", "most_inside", "hole"),
    [
        (arc, 0.05, [0.5, 0.3]),
        (triangle, 0.6, [0.6, 0.4]),
        (clusters, 0.3, [0.5, 0.2]),
        (ring, 0.85, [0.5, 0.5]),
        (sheet, 0.1, [0.5, 0.5, 0.6]),
        (normal, 0.8, [0.85, 0.85, 0.85]),
    ],
)
def test_a_model_knows_where_it_has_data(rng, sampling, most_inside, hole):
    x = sampling(rng, 2000)
    model = pounet.fit(x, bump(x))
    assert keeps_the_promise(model, bump, x, rng) < most_inside
    assert model.inside(sampling(rng, 20_000)).mean() > 0.98
    assert not model.inside(hole)
    assert not pickle.loads(pickle.dumps(model)).inside(hole)
    assert np.isnan(model.with_outside("nan")(np.vstack([x[:40], hole]))).tolist() == [False] * 40 + [True]
    with pytest.raises(ValueError, match="a part of the domain that the table has no rows in"):
        model.with_outside("error")(hole)


@pytest.mark.parametrize("inputs", [1, 2, 3, 6])
def test_even_rows_have_no_holes(inputs):
    for seed, rows in enumerate([12, 30, 100, 400, 3000] * 3):
        rng = np.random.default_rng([inputs, seed])
        x = rng.random((rows, inputs))
        model = pounet.fit(x, x.sum(axis=1))
        assert model.inside(rng.uniform(x.min(axis=0), x.max(axis=0), (5000, inputs))).all()


def test_a_given_domain_is_all_inside_and_its_empty_part_is_named(rng):
    x = rng.random((3000, 2))
    model = pounet.fit({"a": x[:, 0], "b": x[:, 1]}, bump(x), domain=[(0, 2), (0, 2)])
    box = 2 * rng.random((20_000, 2))
    assert model.inside(box).all()
    assert (model.report.converged, model.report.stop_reason) == (False, "empty_domain")
    assert "a above" in str(model.report)
    assert "b above" in model.report.empty_part
    assert rms(model(box) - bump(box)) < 2 * model.report.outputs[0].abs_error
    assert pounet.fit(x, bump(x), domain=[(0, 1), (0, 1)]).report.converged


@pytest.mark.parametrize("seed", range(3))
def test_a_long_table_with_a_phase_boundary_has_no_wild_value(seed):
    def density(x):
        pressure, enthalpy = x.T
        width = 0.33 * np.sqrt(np.maximum(0.5 - pressure, 0))
        quality = np.clip((enthalpy - 0.45 + width) / np.maximum(2 * width, 1e-9), 0, 1)
        return 1 / (
            1e-3 * (1 + 4 * enthalpy**2 / (0.3 + pressure)) + quality * width**2 / (0.3 + 9 * pressure)
        )

    rng = np.random.default_rng(seed)
    x, fresh = rng.random((100_000, 2)), np.clip(rng.uniform(-0.2, 1.2, (400_000, 2)), 0, 1)
    assert np.abs(pounet.fit(x, density(x))(fresh) - density(fresh)).max() < 0.25 * np.ptp(density(x))


@pytest.mark.parametrize("sentinel", [-9999, 9999])
def test_a_sentinel_input_does_not_spoil_the_other_rows(rng, sentinel):
    x, fresh = rng.random((3000, 2)), rng.random((5000, 2))
    y = bump(x)
    x[17, 1] = sentinel
    model = pounet.fit(x, y)
    assert model.report.outliers == (17,)
    assert rms(model(fresh) - bump(fresh)) < 2e-6 * y.std()
    assert not model.inside(x[17])


def test_a_ragged_deck_is_inside_only_within_its_envelope():
    def envelope(mach):
        return 40_000 * np.maximum(mach - 0.45, 0), 10_000 + 36_000 * mach

    decks = [(mach, np.arange(0, 45_000, 2000)) for mach in np.linspace(0, 0.9, 10)]
    x = np.array(
        [(mach, h, throttle) for mach, heights in decks for h in heights for throttle in np.linspace(0, 1, 6)]
    )
    low, high = envelope(x[:, 0])
    x = x[(low <= x[:, 1]) & (x[:, 1] <= high)]
    model = pounet.fit(x, x[:, 2] * np.exp(-x[:, 1] / 30_000) * (1 - 0.3 * x[:, 0]))
    assert model.inside([[0.25, 9000, 0.5], [0.55, 21_000, 0.1], [0.85, 33_000, 0.9], [0.05, 1000, 1]]).all()
    assert not model.inside([[0.05, 30_000, 0.5], [0.3, 36_000, 0.5], [0.88, 3000, 0.5]]).any()


def test_a_tamed_model_is_smooth_and_its_derivatives_are_right(rng):
    x = clusters(rng, 3000)
    model = pounet.fit(x, np.sin(40 * x[:, 0]) * np.cos(30 * x[:, 1]), degree=14, cells=1)
    box, step = rng.uniform(0.05, 0.95, (3000, 2)), 1e-6 * np.eye(2)
    assert np.abs(model(box)).max() < 3
    for of, derivative in [(model, model.gradient(box)), (model.gradient, model.hessian(box))]:
        differences = np.stack([(of(box + own) - of(box - own)) / 2e-6 for own in step], axis=-1)
        assert np.abs(differences - derivative).max() < 1e-3 * np.abs(derivative).max()


def test_the_command_takes_groups_of_text_and_counts_rows_in_holes(command, tmp_path, rng):
    x, batch = triangle(rng, 400), np.arange(400) % 8
    y = x.sum(axis=1) + 0.1 * np.sin(5.0 * batch)
    lines = [
        f"{a!r},{b!r},batch {own},{value!r}"
        for (a, b), own, value in zip(x.tolist(), batch, y.tolist(), strict=True)
    ]
    (tmp_path / "table.csv").write_text("\n".join(["a,b,run,y", *lines]))
    (tmp_path / "points.csv").write_text("a,b\n0.2,0.7\n0.8,0.2\n")
    assert (
        command("fit", "table.csv", "--group", "run", "--noise", "0.07", "-o", "model.json").returncode == 0
    )
    model = pounet.load(tmp_path / "model.json")
    assert (model.input_names, model.report.noise) == (["a", "b"], pytest.approx(0.07))
    assert "1 " in command("eval", "model.json", "points.csv").stderr
    refusal = command("fit", "table.csv", "--group", "run", "--checkpoint", "tiles", "-o", "other.json")
    assert (refusal.returncode, "cannot hold out whole groups" in refusal.stderr) == (2, True)


def test_a_damaged_region_is_refused(rng, tmp_path):
    x, path = triangle(rng, 500), tmp_path / "model.json"
    pounet.fit(x, x.sum(axis=1)).save(path)
    stored = json.loads(path.read_text())
    stored["region"]["cells"][0][0]["forms"][0][0] = [[7, 1.0]]
    path.write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="its region does not match its inputs"):
        pounet.load(path)


def test_long_rough_tracks_are_spanned_patch_by_patch(rng):
    rates = np.geomspace(4, 600, 50)
    vectors, phases = rates[:, None] * rng.normal(size=(50, 2)), rng.uniform(0, 7, 50)

    def hills(x):
        return np.sin(x @ vectors.T + phases) @ rates**-0.9

    along, track = rng.random(60_000), rng.integers(40, size=60_000)
    x = np.column_stack([along, (track + 0.5) / 40 + 0.003 * np.sin(20 * along + track)])
    model, fresh = pounet.fit(x, hills(x)), rng.uniform(0.02, 0.98, (2000, 2))
    keeps_the_promise(model, hills, x, rng)
    plain = RBFInterpolator(x[::10], hills(x[::10]), neighbors=100, kernel="linear")
    assert rms(model(fresh) - hills(fresh)) < 1.1 * rms(plain(fresh) - hills(fresh))


@pytest.mark.parametrize(("steps", "runs"), [(200, 50), (34, 8), (50, 20), (100, 12)])
def test_runs_of_one_random_parameter_are_inside_between_them(steps, runs):
    shares = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        rates = rng.random(runs)
        x = np.column_stack([np.tile(np.linspace(0, 1, steps), runs), rates.repeat(steps)])
        fresh = rng.uniform(x.min(axis=0), x.max(axis=0), (2000, 2))
        shares.append(pounet.fit(x, x.sum(axis=1)).inside(fresh).mean())
    assert min(shares) >= 0.98


def test_a_wide_gap_among_even_runs_is_a_hole():
    rates = np.r_[np.linspace(0, 0.3, 10), np.linspace(0.7, 1, 10)]
    x = np.column_stack([np.tile(np.linspace(0, 1, 100), 20), rates.repeat(100)])
    inside = pounet.fit(x, x.sum(axis=1)).inside([[0.5, 0.15], [0.5, 0.5], [0.5, 0.85]])
    assert inside.tolist() == [True, False, True]
