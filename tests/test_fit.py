"""Options of `fit`, and the honesty of its report."""

import multiprocessing
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import pounet


def peak(x):
    return 50 / (1 + 30 * ((x[:, 0] - 0.4) ** 2 + (x[:, 1] - 0.55) ** 2))


@pytest.fixture
def table(rng):
    x = rng.random((4000, 2))
    return x, peak(x)


@pytest.fixture
def fresh(rng):
    return np.random.default_rng(5).random((100_000, 2))


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("tol", [1e-2, 1e-5, 1e-8])
def test_fresh_points_bear_out_the_report(table, fresh, tol):
    model = pounet.fit(*table, tol=tol)
    error = rms(model(fresh) - peak(fresh)) / table[1].std()
    assert (model.report.converged, model.report.stop_reason) == (True, "tolerance")
    assert model.report.validation == "holdout"
    assert error < min(tol, 2 * model.report.error)


def test_tolerances_beyond_the_normal_equations(table, fresh):
    def function(x):
        return np.exp(x[:, 0]) * np.sin(4 * x[:, 1] + x[:, 0] ** 2)

    model = pounet.fit(table[0], function(table[0]), tol=3e-12)
    assert rms(model(fresh) - function(fresh)) < 3e-12


def test_a_small_table_is_cross_validated(table, fresh):
    x, y = table[0][:600], table[1][:600]
    model = pounet.fit(x, y, tol=1e-2)
    assert (model.report.validation, model.report.rows) == ("cross_validation", 600)
    assert rms(model(fresh) - peak(fresh)) < 1e-2 * y.std()


def test_a_worst_case_tolerance_in_units(table, fresh):
    model = pounet.fit(*table, atol=0.01, norm="max")
    assert np.abs(model(fresh) - peak(fresh)).max() < 0.01
    assert model.report.max_error == model.report.outputs[0].abs_max_error


@pytest.mark.parametrize("norm", ["rms", "max"])
def test_compression_meets_the_tolerance_on_the_given_rows(rng, norm):
    x = np.linspace(0, 1, 300)
    y = np.sin(9 * x) + 0.01 * rng.normal(size=300)
    atol = {"rms": 0.008, "max": 0.02}[norm]
    model = pounet.fit(x, y, atol=atol, norm=norm, validate=False)
    assert model.report.validation == "training_rows"
    assert model.report.error == pytest.approx(rms(model(x) - y))
    assert {"rms": model.report.error, "max": np.abs(model(x) - y).max()}[norm] <= atol


def test_only_a_given_tolerance_warns(table, rng):
    x, y = table[0], table[1] + rng.normal(size=4000)
    assert pounet.fit(x, y).report.outputs[0].abs_error == pytest.approx(1, rel=0.1)
    with pytest.warns(pounet.ToleranceWarning, match="noise"):
        assert not pounet.fit(x, y, tol=1e-6).report.converged


@pytest.mark.parametrize("max_params", [1, 7, 60])
def test_max_params(table, max_params):
    report = pounet.fit(*table, max_params=max_params).report
    assert 0.7 * max_params <= report.n_params <= max_params
    assert report.stop_reason == "max_params"


def test_a_time_limit_returns_the_best_so_far(table):
    model = pounet.fit(*table, time_limit=1e-9)
    assert model.report.stop_reason == "time_limit"
    assert np.isfinite(model([0.5, 0.5]))


@pytest.mark.parametrize(("metric", "gate_params"), [("scalar", 4), ("axis", 5), ("full", 6)])
def test_a_fixed_size(table, metric, gate_params):
    model = pounet.fit(*table, cells=5, degree=2, metric=metric)
    assert (model.cells, model.report.degree, model.metric) == (5, 2, metric)
    assert model.n_params == 5 * (6 + gate_params)
    assert model.report.error < 0.01
    assert model.report.stop_reason == "fixed_size"


def test_a_high_degree_stays_accurate():
    x = np.cos(np.linspace(0, np.pi, 3000))
    model = pounet.fit(x, 1 / (1 + 25 * x**2), cells=1, degree=150)
    t = np.linspace(-1, 1, 777)
    np.testing.assert_allclose(model(t), 1 / (1 + 25 * t**2), atol=1e-11)


def test_progress_can_stop_a_fit(table):
    heard = []

    def progress(news):
        heard.append(threading.current_thread())
        return news.error < 0.1

    report = pounet.fit(table[0], np.abs(table[1] - 20), progress=progress).report
    assert (report.stop_reason, report.error < 0.1) == ("stopped", True)
    assert set(heard) == {threading.current_thread()}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_interrupts_a_fit():
    script = (
        # A job in the background inherits a SIGINT that is ignored.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "import numpy as np, pounet; x = np.random.default_rng(0).random((200_000, 3))\n"
        "pounet.fit(x, np.sin(90 * x.prod(axis=1)), progress=lambda _: print(flush=True))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_can_fit_and_return_the_model(table):
    here = pounet.fit(*table, tol=1e-3)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.apply_async(pounet.fit, table, {"tol": 1e-3}).get(timeout=60)
    np.testing.assert_array_equal(here(table[0]), there(table[0]))
