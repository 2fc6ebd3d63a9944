"""Spline nets: B-splines with knots, merged into cells, times polynomials."""

import numpy as np
import pytest

import pounet

X = np.linspace(0, 1, 1500)


def rms(x, y, **options):
    return np.sqrt(np.mean((pounet.fit(x, y, **options)(x) - y) ** 2))


def test_constant_experts_are_free_knot_interpolation():
    knots = [0.21, 1 / np.sqrt(5), 0.8]
    y = np.interp(X, [0, *knots, 1], [0, 1, -0.5, 0.7, 0.2])
    model = pounet.fit(X, y, knots=3, degree=0, tol=1e-10)
    assert model.knots[0] == pytest.approx(knots, abs=1e-8)


def test_one_cell_is_plain_polynomial_approximation():
    y = np.exp(np.sin(3 * X))
    model = pounet.fit(X, y, knots=4, cells=1, degree=5)
    assert model(X) == pytest.approx(np.polynomial.Chebyshev.fit(X, y, 5)(X), abs=1e-4)


@pytest.mark.parametrize(
    ("spline_degree", "degree"), [(0, 1), (0, 3), (1, 0), (1, 1), (1, 2), (2, 0), (3, 0)]
)
def test_the_order_in_h_is_one_above_the_degree_of_the_pieces(spline_degree, degree):
    options = {"spline_degree": spline_degree, "degree": degree, "validate": False}
    coarse, fine = (rms(X, np.sin(5 * X), knots=np.arange(1, n) / n, **options) for n in (8, 16))
    assert np.log2(coarse / fine) == pytest.approx(spline_degree + degree + 1, abs=0.35)


def test_the_rate_in_p_is_that_of_the_bernstein_ellipse():
    # A pole at t = 2 gives the ellipse 2 + √3.
    errors = [rms(X, 1 / (3 - 2 * X), cells=1, degree=p, validate=False) for p in (3, 7)]
    assert (errors[0] / errors[1]) ** (1 / 4) == pytest.approx(2 + np.sqrt(3), rel=0.05)


@pytest.mark.parametrize("spline_degree", [1, 2, 3])
def test_repeated_knots_give_kinks_and_jumps(spline_degree):
    options = {"spline_degree": spline_degree, "degree": 0}
    assert rms(X, np.abs(X - 0.4), knots=[0.4] * spline_degree, **options) < 1e-7
    assert rms(X, X + (X > 0.4), knots=[0.4] * (spline_degree + 1), **options) < 1e-7
    assert rms(X, X + (X > 0.4), knots=[0.4] * spline_degree, **options) > 0.05


def test_cubic_splines_have_continuous_curvature():
    model = pounet.fit(X, np.tanh(9 * X - 4), spline_degree=3, tol=1e-6)
    knots = model.knots[0]
    assert len(knots) and model.hessian(knots - 1e-11) == pytest.approx(
        model.hessian(knots + 1e-11), abs=1e-5
    )


@pytest.mark.parametrize("inputs", [2, 3])
def test_tensor_products_merge_into_a_partition_of_unity(inputs, rng, tmp_path):
    x, fresh = rng.random((2, 3000, inputs))

    def function(x):
        return np.abs(x[:, 0] - 0.3) * np.exp(x[:, 1]) + x[:, -1] ** 2

    model = pounet.fit(x, function(x), knots=2, cells=3, degree=2, domain=[(0, 1)] * inputs)
    weights = model.partition(fresh)
    assert weights.shape == (3000, 3) and weights.min() >= 0 and weights.sum(axis=1) == pytest.approx(1)
    assert np.std(model(fresh) - function(fresh)) < 2e-3
    step = 1e-7 * np.eye(inputs)
    slopes = (model(fresh[0] + step) - model(fresh[0] - step)) / 2e-7
    assert model.gradient(fresh[0]) == pytest.approx(slopes, abs=1e-5)
    model.save(tmp_path / "m.json")
    assert np.array_equal(pounet.load(tmp_path / "m.json")(fresh), model(fresh))


def test_splines_take_at_most_three_inputs(rng):
    with pytest.raises(ValueError, match="3 inputs"):
        pounet.fit(rng.random((99, 4)), rng.random(99), partition="spline")
