"""Approximating functions and formulas."""

import math
import pickle
import sys

import numpy as np
import pytest

import pounet

FRESH = np.random.default_rng(4).random((50_000, 3))
X = FRESH[:, 0]


def test_f1_a_kink_and_a_step_take_two_pieces():
    kink, step = (pounet.approximate(text, (0, 1)) for text in ("abs(x - 1/3)", "x > 1/pi"))
    assert kink.cells == step.cells == 2
    assert kink.report.kinks == pytest.approx([1 / 3], abs=1e-14)
    assert step.report.jumps == pytest.approx([1 / np.pi], abs=1e-14)
    assert step(X) == pytest.approx(1.0 * (1 / np.pi < X), abs=1e-14)
    assert (kink.integral(), step.integral()) == pytest.approx((5 / 18, 1 - 1 / np.pi), abs=1e-14)


def test_f2_a_narrow_peak_is_found():
    model = pounet.approximate("sech(10*(x-0.2))^2 + sech(100*(x-0.4))^4 + sech(1000*(x-0.6))^6", (0, 1))
    assert model.integral() == pytest.approx(0.210802735500549, abs=1e-11)


def test_f3_the_budget_is_obeyed():
    with pytest.warns(pounet.ToleranceWarning):
        model = pounet.approximate("sin(1/x)", (1e-9, 1), tol=1e-10, max_calls=3000)
    assert model.report.stop_reason == "max_calls" and model.report.calls <= 3000


def test_f3_nan_names_the_point():
    with pytest.raises(ValueError, match=r"NaN.*x = 0\.[5-9]"):
        pounet.approximate(lambda x: np.where(x > 0.5, np.nan, x), (0, 1))


@pytest.mark.parametrize("failure", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("inputs", [1, 2])
def test_f3_a_failure_keeps_its_samples_and_a_run_resumes(failure, inputs):
    seen, limit = [], 200

    def function(*point):
        if len(seen) == limit:
            raise failure
        seen.append(point)
        return math.exp(sum(point))

    with pytest.raises(failure) as caught:
        pounet.approximate(function, [(0, 1)] * inputs, vectorized=False)
    samples, limit = pickle.loads(pickle.dumps(caught.value.samples)), None
    assert len(samples) == 200
    model = pounet.approximate(function, [(0, 1)] * inputs, vectorized=False, samples=samples)
    assert model.report.converged and model.report.calls == len(seen) - 200
    assert len(set(seen)) == len(seen) == len(samples)


@pytest.mark.parametrize(
    "function", [np.sqrt, np.log, lambda x: np.sqrt(np.abs(x - 1 / np.e)), lambda x: np.sin(300 * x**2)]
)
def test_singular_ends_cusps_and_chirps(function):
    samples = pounet.Samples()
    model = pounet.approximate(function, (0, 1), tol=1e-8, samples=samples)
    assert np.std(model(X) - function(X)) < 1e-8 * function(X).std()
    assert samples.x.min() > 0 and samples.x.max() < 1


@pytest.mark.parametrize("inputs", [2, 3, 6])
def test_boxes(inputs, rng):
    def function(*x):
        assert all(((column >= 1) & (column <= 2)).all() for column in x)
        return np.exp(x[0] * x[1] / 4) + x[-1], np.sin(x[0])

    model = pounet.approximate(function, [(1, 2)] * inputs, tol=1e-5)
    fresh = rng.uniform(1, 2, (9999, inputs))
    truth = np.column_stack(function(*fresh.T))
    assert (np.std(model(fresh) - truth, axis=0) < 1e-5 * truth.std(axis=0)).all()


@pytest.mark.parametrize("bad", [(1, 1), (2, 1), (0, np.inf), (np.nan, 1)])
def test_a_bad_domain_names_its_input(bad):
    with pytest.raises(ValueError, match="speed"):
        pounet.approximate("a * speed", {"a": (0, 1), "speed": bad})


@pytest.mark.parametrize(
    ("text", "value"),
    [("-x^2", -9), ("2^3^2", 512), ("x**2", 9), ("1e-3*x", 0.003), ("if(x > 1 and x < 5, max(x, 7), 0)", 7)],
)
def test_f7_formulas(text, value):
    assert pounet.approximate(text, (2, 4))(3.0) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sin(x", r"character \d"),
        ("1 + foo(x)", r"(?s)(?=.*foo)(?=.*character 5)"),
        ("(" * 999 + "x" + ")" * 999, "200"),
        ("x+" * 60_000 + "x", "100000"),
    ],
    ids=["open bracket", "unknown function", "deep", "long"],
)
def test_f7_faults_in_formulas(text, message):
    with pytest.raises(ValueError, match=message):
        pounet.approximate(text, (0, 1))


@pytest.mark.skipif(sys.version_info < (3, 11), reason="exceptions have no notes")
def test_a_function_of_numbers_gets_a_hint():
    with pytest.raises(TypeError, match="vectorized=False"):
        pounet.approximate(lambda x: float(x), (0, 1))
