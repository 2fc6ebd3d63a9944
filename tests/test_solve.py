"""Boundary value problems."""

import json
from pathlib import Path

import numpy as np
import pytest

import pounet

EXAMPLES = Path(__file__).parents[1] / "examples"
LINE, SQUARE, CUBE = ({name: [0, 1] for name in names} for names in ["x", "xy", "xyz"])


def held(value, **on):
    return {"on": on or "all", "dirichlet": value}


def problem(domain, *boundary, **equation):
    return {"domain": domain, "equation": equation, "boundary": list(boundary)}


def test_v1_is_exact_by_default_and_the_penalty_is_a_floor():
    v1, x = problem(LINE, held(0), source=2), np.linspace(0, 1, 101)
    model = pounet.solve(v1)
    np.testing.assert_allclose(model(x), x * (1 - x), atol=1e-14)
    assert (model.report.energy, *model.report.fluxes) == pytest.approx((-1 / 6, -2), abs=1e-13)
    assert model.roots(0.21) == pytest.approx([0.3, 0.7])
    for penalty in [10, 1e4]:
        floor = pounet.solve(v1, penalty=penalty, epochs=5)(x) - x * (1 - x)
        np.testing.assert_allclose(floor, 1 / (2 * penalty), rtol=1e-5)


@pytest.mark.parametrize("name", ["slit", "l_shape", "layer"])
@pytest.mark.parametrize("tol", [1e-3, 1e-7])
def test_the_estimate_is_near_the_true_error(name, tol):
    report = pounet.solve(EXAMPLES / f"{name}.toml", tol=tol).report
    assert report.converged
    assert report.true_error < tol
    assert 0.5 < report.error / report.true_error < 2


@pytest.mark.parametrize("seed", range(12))
def test_random_manufactured_problems_are_recovered(seed):
    rng, inputs = np.random.default_rng(seed), seed % 3 + 1
    names, (a, k, low) = "xyz"[:inputs], rng.uniform([[-3], [0.5], [-2]], [[3], [5], [2]], (3, inputs))
    high, alpha = low + rng.uniform(0.5, 1.5, inputs), rng.uniform(0.1, 9)

    def phase(x):
        return sum(a * x for a, x in zip(a, x, strict=True))

    def source(*x):
        return (np.dot(k, a * a) + 1 + x[0] ** 2) * np.sin(phase(x))

    def robin(*x):
        return k[0] * a[0] * np.cos(phase(x)) + alpha * np.sin(phase(x))

    entries = [
        held(lambda *x: np.sin(phase(x))),
        {"on": {"x": high[0]}, "robin": {"alpha": alpha, "value": robin}},
        {"on": {names[-1]: low[-1]}, "neumann": lambda *x: -k[-1] * a[-1] * np.cos(phase(x))},
    ]
    domain = dict(zip(names, zip(low, high, strict=True), strict=True))
    stated = problem(domain, *entries, diffusion=k, reaction="1 + x^2", source=source)
    model, x = pounet.solve(stated, tol=1e-7), rng.uniform(low, high, (2000, inputs))
    assert np.std(model(x) - np.sin(x @ a)) < 1.5e-7 * np.std(np.sin(x @ a))
    np.testing.assert_allclose(model.gradient(x), np.outer(np.cos(x @ a), a), atol=2e-4)


@pytest.mark.parametrize("length", [1e-6, 1, 100, 1e6])
def test_p1_any_length(length):
    model = pounet.solve(problem({"x": [0, length]}, held(0, x=0), held(1, x=length)))
    np.testing.assert_allclose(model(np.linspace(0, length, 50)), np.linspace(0, 1, 50), atol=1e-13)


@pytest.mark.parametrize("diffusion", ["if(x < 0.3, 1, 1000)", lambda x: np.where(x < 0.3, 1, 1000)])
def test_p2_an_interface_is_found(diffusion):
    model = pounet.solve(problem(LINE, held(0, x=0), held(1, x=1), diffusion=diffusion))
    assert (model(0.3), *model.report.fluxes) == pytest.approx((0.9976721, -3.3255737, 3.3255737), abs=1e-7)
    assert model.gradient([0.1, 0.9])[:, 0] * [1, 1000] == pytest.approx(3.3255737, abs=1e-7)
    assert model.knots[0].tolist() == [0.3]


def test_p3_zero_flux_everywhere():
    model, x = pounet.solve(problem(LINE, source="pi^2 * cos(pi*x)")), np.linspace(0, 1, 50)
    np.testing.assert_allclose(model(x), np.cos(np.pi * x), atol=2e-6)
    assert model.report.zero_mean
    assert "zero mean" in str(model.report)
    for source in [1, "pi^2 * cos(pi*x) + 1e-3"]:
        with pytest.raises(ValueError, match="there is no solution"):
            pounet.solve(problem(LINE, source=source))


def test_p4_layers_are_resolved_without_overshoot():
    x = np.geomspace(1e-8, 0.5, 5000)
    values = pounet.solve(EXAMPLES / "layer.toml")(np.concatenate([x, 1 - x]))
    assert values.max() < 1 + 1e-6
    np.testing.assert_allclose(values, np.tile(1 - np.exp(-1e4 * x), 2), atol=1e-5)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        (problem(LINE, held(0), diffusion=0), "diffusion must be positive, but is 0"),
        (problem(SQUARE, held(0), diffusion="x + y - 0.2"), "diffusion must be positive.* at x = "),
        (problem(LINE, held(0), diffusion="x"), "diffusion must be positive.* at x = 0"),
        (problem(LINE, held(0), difusion=1), '"difusion" is not a key here; there are diffusion'),
        (problem(SQUARE, held(0), held(1, x=2)), "boundary 2 touches no part"),
        (problem(SQUARE, held(1, x=0, y=0)), "flat in exactly one"),
        (problem(SQUARE, held(1, t=0)), '"t" is not a key'),
        (problem(LINE, held(0), source="sqrt(x - 0.5)"), "source must be finite.* NaN at x = "),
        (problem(LINE, held("sin(")), "boundary 1, dirichlet: formula, character 5"),
        (problem(LINE, held(0), source=np.nan), "source must be finite"),
        (problem(LINE, held(0), source=lambda x: [1, 2]), "one value for each point"),
        (problem(LINE, held(0), reaction=-20), "no minimum"),
        (problem(LINE, {"on": "all"}), "exactly one of dirichlet"),
        (problem({"x": [1, 0]}), "lower bound"),
        (problem(LINE | {"remove": LINE}), "leave nothing"),
        (problem(CUBE | {"t": [0, 1]}), "from 1 to 3 inputs"),
        (problem(LINE | {"remove": {"x": [0.4, 0.6]}}, held(0, x=0)), "around x = 0.8 is cut off"),
        (problem(SQUARE, held(0, x=0), {"on": {"x": 0.5}, "neumann": 0}), "is cut off"),
        ({}, "no domain"),
    ],
)
def test_p5_a_bad_problem_names_its_cause(stated, message):
    with pytest.raises(ValueError, match=message):
        pounet.solve(stated)


def test_a_functions_own_exception_comes_through():
    with pytest.raises(ZeroDivisionError):
        pounet.solve(problem(LINE, held(0), source=lambda x: 1 / 0))


def test_cut_outs_are_outside_and_left_out_of_integrals(tmp_path):
    domain = SQUARE | {"remove": [{"x": [0.25, 0.5], "y": [0.5, 0.75]}]}
    pounet.solve(problem(domain, held("x + 2*y"))).save(tmp_path / "m.json")
    model = pounet.load(tmp_path / "m.json")
    rim = np.array([[0.25, 0.6], [0.5, 0.6], [0.3, 0.5], [0.3, 0.75], [0.25, 0.5], [1, 1]] * 4)
    assert model.inside(rim).all()
    assert not model.inside([0.3, 0.6])
    np.testing.assert_allclose(model.with_outside("error")(rim), rim @ [1, 2], atol=1e-12)
    assert model([0.3, 0.6]) == pytest.approx(1.5)
    assert model.with_outside("clamp")([0.3, 0.6]) == pytest.approx(1.45)
    assert np.isnan(model.with_outside("nan")([0.3, 0.6]))
    with pytest.raises(ValueError, match="cut out"):
        model.with_outside("error")([0.3, 0.6])
    assert model.integral() == pytest.approx(1.5 - (0.375 + 1.25) / 16)
    assert model.inner(model, "h1") - model.inner(model) == pytest.approx(5 * 15 / 16)
    np.testing.assert_array_equal(model.partition(rim).sum(axis=1), 1)


def test_u_jumps_across_a_crack_and_fluxes_balance():
    crack = {"on": {"x": 0.5, "y": [0.2, 0.8]}, "neumann": 0}
    cooled = {"on": {"y": 1}, "robin": {"alpha": 2, "value": 0}}
    model = pounet.solve(problem(SQUARE, held(0, x=0), held(1, x=1), crack, cooled, source=3), tol=1e-4)
    assert model([0.5 + 1e-9, 0.5]) - model([0.5 - 1e-9, 0.5]) > 0.3
    assert model([0.5 + 1e-9, 0.1]) - model([0.5 - 1e-9, 0.1]) < 1e-7
    assert sum(model.report.fluxes) == pytest.approx(-3, abs=1e-9)


def test_sides_that_meet_share_their_flux_rightly():
    sides = [held("exp(x) * sin(y)", **on) for on in [{"x": 0}, {"x": 1}, {"y": 0}, {"y": 1}]]
    rise, run = 1 - np.cos(1), np.e - 1
    expected = [-rise, np.e * rise, -run, run * np.cos(1)]
    assert pounet.solve(problem(SQUARE, *sides)).report.fluxes == pytest.approx(expected, abs=1e-7)


def test_data_that_disagree_at_a_corner_and_a_narrow_source():
    assert pounet.solve(problem(SQUARE, held(0), held(1, y=1)), tol=1e-4)([0.5, 0.5]) == pytest.approx(
        0.25, abs=1e-5
    )
    narrow = "1 + exp(-2e4 * ((x - 0.41)^2 + (y - 0.67)^2)) * 2e4 / pi"
    assert pounet.solve(problem(SQUARE, held(0), source=narrow), tol=1e-3).report.fluxes[0] == pytest.approx(
        -2, abs=1e-3
    )


def test_a_curved_interface_is_not_claimed_beyond_its_accuracy():
    exact = "if(x^2 + y^2 < 0.25, (x^2 + y^2)/10 + 0.225, x^2 + y^2)"
    stated = problem(SQUARE, held(exact), diffusion="if(x^2 + y^2 < 0.25, 10, 1)", source=-4, exact=exact)
    report = pounet.solve(stated, tol=3e-3).report
    assert report.true_error < min(3e-3, 2 * report.error)


def test_a_budget_that_runs_out_says_so():
    with pytest.warns(pounet.ToleranceWarning, match="largest allowed size"):
        report = pounet.solve(EXAMPLES / "l_shape.toml", max_unknowns=48).report
    assert (report.converged, report.unknowns <= 48, report.true_error < 0.02) == (False, True, True)
    with pytest.warns(pounet.ToleranceWarning, match="rounding"):
        assert pounet.solve(problem(LINE, held(0), source="sin(x)"), tol=1e-18).report.error < 1e-13


@pytest.mark.parametrize(("trainer", "bound"), [("lsgd", 0.02), ("varpro", 0.03), ("adam", 0.3)])
def test_the_slides_method_with_each_trainer(trainer, bound):
    exact = "sqrt(hypot(x, y)) * sin(atan2(y, x)/2)"
    free = {"on": {"x": [-1, 0], "y": 0}, "neumann": 0}
    half = problem({"x": [-1, 1], "y": [0, 1]}, held(exact), free, exact=exact)
    options = {"penalty": 30, "learning_rate": 0.1} if trainer == "adam" else {}
    report = pounet.solve(half, cells=16, trainer=trainer, epochs=300, **options).report
    assert (report.unknowns, report.converged) == (48, False)
    assert report.true_error < bound
    assert report.error == pytest.approx(report.true_error, rel=0.15)
    assert report.energy == pytest.approx(min(report.history.validation))


def test_the_command_and_every_thread_count_agree(command, tmp_path):
    text = (EXAMPLES / "wall.toml").read_text("utf-8").replace("[equation]", "[Equation]")
    (tmp_path / "wall.toml").write_text(text, "utf-16", newline="\r\n")
    report = json.loads(command("solve", "wall.toml", "--json").stdout)
    assert report["fluxes"][0] == pytest.approx(25 / (1 / 8 + 0.25 + 2.5 + 1 / 25))
    assert (
        command("solve", EXAMPLES / "slit.toml", "--tol", 1e-4, "--threads", 1, "-o", "u.json").returncode
        == 0
    )
    x = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    expected = pounet.solve(EXAMPLES / "slit.toml", tol=1e-4, threads=2)(x)
    np.testing.assert_array_equal(pounet.load(tmp_path / "u.json")(x), expected)
    assert command("solve", EXAMPLES / "slit.toml", "--tol", 1e-6, "--max-unknowns", 200).returncode == 3
