"""The papers' partitions and trainers."""

import json
import pickle

import numpy as np
import pytest

import pounet

X = np.linspace(0, 1, 512)
FRESH = np.random.default_rng(0).random(20_000)
PARTITIONS = {
    "rbf": {"partition": "rbf"},
    "rbf sparsemax": {"partition": "rbf", "gate": "sparsemax"},
    "resnet": {"partition": "resnet", "depth": 4},
    "resnet tanh": {"partition": "resnet", "depth": 3, "width": 5, "activation": "tanh"},
    "resnet sparsemax": {"partition": "resnet", "depth": 4, "gate": "sparsemax"},
    "spline": {"partition": "spline", "knots": 6},
}


def wave(x):
    return np.abs(np.sin(5 * x))


def error(model, function=wave, x=FRESH):
    return np.std(model(x) - function(x)) / np.std(function(x))


@pytest.mark.parametrize(("trainer", "bound"), [("varpro", 0.005), ("lsgd", 0.03), ("adam", 0.12)])
@pytest.mark.parametrize("name", PARTITIONS)
def test_every_trainer_trains_every_partition(name, trainer, bound, tmp_path):
    model = pounet.fit(X, wave(X), trainer=trainer, cells=6, degree=2, epochs=400, **PARTITIONS[name])
    report, weights = model.report, model.partition(FRESH)
    assert model.kind == name.split()[0]
    assert error(model) < min(bound, 2 * report.error)
    assert 0 < len(report.history.training) == len(report.history.validation) <= 400
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-12)
    assert model.integral() == pytest.approx(model((np.arange(200_000) + 0.5) / 200_000).mean(), abs=1e-7)
    slopes = (model(FRESH[:50] + 1e-8) - model(FRESH[:50] - 1e-8)) / 2e-8
    np.testing.assert_allclose(model.gradient(FRESH[:50])[:, 0], slopes, rtol=1e-4, atol=1e-4)
    model.save(tmp_path / "m.json")
    for copy in [pounet.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))]:
        np.testing.assert_array_equal(copy(FRESH), model(FRESH))
        assert copy.report == report
    assert model(FRESH[7]) == model(FRESH)[7]


@pytest.mark.parametrize("trainer", ["varpro", "lsgd", "adam"])
@pytest.mark.parametrize("partition", ["rbf", "resnet", "spline"])
def test_several_inputs_and_outputs_on_any_threads(partition, trainer, rng):
    x = rng.random((1500, 2)) * [1, 1e3]
    y = np.column_stack([np.sin(3 * x[:, 0]) * x[:, 1], 1e-6 * np.hypot(x[:, 0] - 0.5, 0.3)])
    options = {"partition": partition, "trainer": trainer, "cells": 4, "epochs": 60}
    one, two = (pounet.fit(x, y, threads=threads, **options) for threads in [1, 2])
    np.testing.assert_array_equal(one(x), two(x))
    assert np.all(np.std(one(x) - y, axis=0) < 0.2 * np.std(y, axis=0))


@pytest.mark.parametrize("trainer", ["lsgd", "adam"])
def test_batch_normalisation_is_folded_into_the_weights(trainer):
    options = {"partition": "resnet", "trainer": trainer, "epochs": 300, "basis": "taylor"}
    model = pounet.fit(X, wave(X), batch_norm=True, **options)
    assert model.n_params == pounet.fit(X, wave(X), **options).n_params
    assert error(model) < min(0.15, 2 * model.report.error)


def test_the_baseline_is_a_model_too(tmp_path):
    model = pounet.fit(X, wave(X), partition="baseline", depth=3, width=16, epochs=500)
    model.save(tmp_path / "m.json")
    assert (model.kind, model.cells, model.n_params) == ("baseline", 1, 32 + 2 * 272 + 17)
    assert error(pounet.load(tmp_path / "m.json")) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_projection_places_a_kink_between_rows(seed):
    model = pounet.fit(X, np.abs(X - 0.3), partition="resnet", cells=2, degree=1, seed=seed)
    close = np.linspace(0, 1, 2_000_001)
    assert error(model, lambda x: np.abs(x - 0.3), close) < min(1e-5, 2 * model.report.error)


def test_a_jump_between_rows_is_not_claimed_as_fitted():
    options = {"partition": "rbf", "gate": "sparsemax", "cells": 2, "degree": 0, "validation": (X, X > 0.4)}
    for trainer in ["varpro", "lsgd"]:
        model = pounet.fit(X, X > 0.4, trainer=trainer, **options)
        assert error(model, lambda x: x > 0.4) < 3 * model.report.error


def test_steady_runs_agree_and_crisp_ones_drop_cells():
    options = {"partition": "resnet", "trainer": "adam", "epochs": 1500, "batch_size": 32}
    errors = [error(pounet.fit(X, wave(X), steady=True, seed=seed, **options)) for seed in range(4)]
    assert max(errors) < min(0.005, 5 * min(errors))
    plain, crisp = (pounet.fit(X, wave(X), cells=16, crispness=strength, **options) for strength in [0, 1])
    assert crisp.cells < plain.cells == 16
    assert np.mean(crisp.partition(X).max(axis=1)) > np.mean(plain.partition(X).max(axis=1))
    assert error(crisp) < 0.05


@pytest.mark.parametrize("degree", [0, 1])
def test_lsgd_on_splines_converges_at_the_rate_of_theory(degree):
    def sine(x):
        return np.sin(2 * np.pi * x)

    options = {"trainer": "lsgd", "degree": degree, "epochs": 20, "learning_rate": 1e-4}
    coarse, fine = (error(pounet.fit(X, sine(X), knots=count, **options), sine) for count in [15, 31])
    assert np.log2(coarse / fine) == pytest.approx(degree + 2, abs=0.2)


@pytest.mark.parametrize("options", [{}, {"partition": "rbf"}, {"knots": 5}, {"trainer": "lsgd"}])
def test_given_validation_rows_are_the_judges(options):
    report = pounet.fit(X, np.exp(X), validation=(FRESH[:300], np.exp(FRESH[:300]) + 0.1), **options).report
    assert (report.validation, report.rows, report.converged) == ("given_rows", len(X), False)
    assert report.outputs[0].abs_error > 0.07


def test_bad_validation_rows_are_named():
    for pair, message in [
        ((X, np.where(X == 0, np.nan, X)), "validation rows: row 0"),
        ((X, X[:5]), "validation rows: x has 512 rows but y has 5"),
        ((np.ones((4, 2)), np.ones(4)), "columns 2"),
        (X, "must be a pair"),
    ]:
        with pytest.raises(ValueError, match=message):
            pounet.fit(X, X, validation=pair)


@pytest.mark.parametrize("rate", [1e4, 1e300])
def test_a_run_that_diverges_says_so_and_stays_finite(rate):
    with pytest.warns(pounet.ToleranceWarning, match="diverged"):
        model = pounet.fit(X, wave(X), partition="resnet", trainer="adam", learning_rate=rate)
    assert (model.report.stop_reason, model.report.converged) == ("diverged", False)
    assert np.all(np.isfinite(model(FRESH)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 3}, "depth applies to the partition resnet or baseline, not to spline"),
        ({"learning_rate": 0.1}, "learning_rate applies to the trainer lsgd or adam, not to varpro"),
        ({"trainer": "lsgd", "batch_size": 8}, "batch_size applies to the trainer adam"),
        ({"trainer": "adam", "ridge": 1}, "ridge applies to the trainer lsgd"),
        ({"partition": "spline", "gate": "sparsemax"}, "gate applies"),
        ({"partition": "resnet", "metric": "full"}, "metric applies"),
        ({"partition": "resnet", "knots": 3}, "knots and spline_degree apply"),
        ({"partition": "resnet", "batch_norm": True}, "batch_norm applies"),
        ({"partition": "baseline", "cells": 3}, "do not apply to the baseline"),
        ({"partition": "baseline", "trainer": "lsgd"}, "its trainer is adam"),
        ({"partition": "resnet", "width": 4000}, "the limit is"),
        ({"trainer": "adam", "learning_rate": float("nan")}, "must be a positive number"),
        ({"trainer": "adam", "epochs": 0}, "epochs must be from 1"),
        ({"trainer": "sgd"}, "trainer must be varpro, lsgd or adam"),
    ],
)
def test_an_option_that_does_not_apply_is_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        pounet.fit(X, X, **options)


@pytest.mark.parametrize("trainer", ["varpro", "lsgd", "adam"])
@pytest.mark.parametrize("partition", ["rbf", "resnet"])
@pytest.mark.parametrize("rows", [2, 3, 20])
def test_tiny_and_flat_tables_give_finite_models(rows, partition, trainer):
    x = np.column_stack([np.arange(rows), np.ones(rows)])
    for y in [np.ones(rows), x[:, 0] ** 2]:
        model = pounet.fit(x, y, partition=partition, trainer=trainer, epochs=20)
        assert np.all(np.isfinite(model.hessian(x)))


def test_the_command_takes_the_same_knobs(command, tmp_path):
    for name, x in [("t.csv", X), ("v.csv", FRESH[:99])]:
        np.savetxt(tmp_path / name, np.column_stack([x, wave(x)]), delimiter=",", header="x,y", comments="")
    knobs = ["--partition", "resnet", "--trainer", "adam", "--epochs", 30, "--learning-rate", 0.05]
    report = json.loads(command("fit", "t.csv", "--validation", "v.csv", "--json", *knobs).stdout)
    options = {"partition": "resnet", "trainer": "adam", "epochs": 30, "learning_rate": 0.05}
    history = pounet.fit(X, wave(X), validation=(FRESH[:99], wave(FRESH[:99])), **options).report.history
    assert tuple(report["history"]["validation"]) == history.validation


@pytest.mark.parametrize(
    ("experiment", "table"), [("waveforms", "table1"), ("splines", "rates"), ("variational", "v2")]
)
def test_reproductions_write_tables_and_figures(experiment, table, command, tmp_path):
    from xml.etree import ElementTree

    result = command("reproduce", experiment, "--epochs", 3, "--seeds", 1, "-o", "out")
    assert (result.returncode, result.stdout) == (0, (tmp_path / "out/results.md").read_text("utf-8"))
    assert len((tmp_path / f"out/{table}.csv").read_text("utf-8").splitlines()) > 7
    roots = [ElementTree.parse(path).getroot() for path in (tmp_path / "out").glob("*.svg")]
    assert len(roots) >= 2
    assert all(root.tag.endswith("svg") and len(list(root.iter())) > 20 for root in roots)
