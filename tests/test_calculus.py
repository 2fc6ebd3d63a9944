"""Integrals of any model, and the exact calculus of spline models."""

import numpy as np
import pytest

import pounet

X = np.linspace(-0.99, 2.99, 301)


@pytest.fixture(scope="module")
def wave():
    return pounet.approximate("sin(3*x)", (-1, 3), tol=1e-13)


@pytest.fixture(scope="module")
def product():
    """The spline model of |a − 1/2| · b²."""
    x = np.random.default_rng(0).uniform([0, 1], [1, 3], (900, 2))
    y = np.abs(x[:, 0] - 0.5) * x[:, 1] ** 2
    return pounet.fit(x, y, knots=[[0.5], []], degree=2, domain=[(0, 1), (1, 3)], tol=1e-12)


@pytest.mark.parametrize("name", ["wave", "product", "surface"])
def test_f6_sub_boxes_add_up_and_swapped_limits_flip_the_sign(name, request, rng):
    model = request.getfixturevalue(name)
    (low, high), *rest = model.domain
    for cut in rng.uniform(low, high, 3):
        parts = model.integral([(low, cut), *rest]) - model.integral([(high, cut), *rest])
        assert parts == pytest.approx(model.integral(), rel=1e-10)


def test_moments_and_inner_products(wave, product):
    assert product.integral() == pytest.approx(26 / 12, rel=1e-12)
    assert product.moment([1, 1]) == pytest.approx(20 / 8, rel=1e-12)
    assert product.inner(product) == pytest.approx(242 / 60, rel=1e-12)
    assert product.inner(product, "h1") == pytest.approx(242 / 60 + 242 / 5 + 26 / 9, rel=1e-11)
    kink = pounet.approximate("abs(x)", (-1, 3))
    first_moment = [np.sin(3 * b) / 9 - b * np.cos(3 * b) / 3 for b in (-1, 3)]
    assert wave.moment(1) == pytest.approx(first_moment[1] - first_moment[0], abs=1e-12)
    assert wave.inner(kink) == pytest.approx(sum(first_moment), abs=1e-12)


def test_derivative_and_antiderivative_are_models(wave):
    assert wave.derivative()(X) == pytest.approx(3 * np.cos(3 * X), abs=1e-9)
    assert wave.antiderivative()(X) == pytest.approx((np.cos(3) - np.cos(3 * X)) / 3, abs=1e-12)
    assert wave.antiderivative().derivative()(X) == pytest.approx(wave(X), abs=1e-12)


def test_roots_and_extrema(wave):
    assert wave.roots() == pytest.approx(np.arange(3) * np.pi / 3, abs=1e-12)
    assert wave.roots(2).size == 0
    extrema = wave.extrema()
    assert extrema.x == pytest.approx(np.array([-1, 1, 3, 5]) * np.pi / 6, abs=1e-10)
    assert extrema.is_maximum.tolist() == [False, True, False, True]
    kink = pounet.approximate("abs(x - 0.3)", (0, 1))
    assert kink.extrema().x == pytest.approx([0.3]) and kink.roots() == pytest.approx([0.3])
    assert pounet.approximate("if(x > 0.3, 1, -1)", (0, 1)).roots().size == 0


def test_conversion_to_ppoly(wave):
    assert wave.to_ppoly()(X) == pytest.approx(wave(X), abs=1e-11)
    both = pounet.approximate(["abs(x)", "exp(x)"], (-1, 3))
    assert both.to_ppoly()(X) == pytest.approx(both(X), abs=1e-11)


@pytest.mark.parametrize("inputs", [2, 5])
def test_quadrature_is_within_its_estimate(inputs, rng):
    x = rng.random((1500, inputs))
    model = pounet.fit(x, x.sum(axis=1) ** 2, tol=1e-12, domain=[(0, 1)] * inputs)
    value, error = model.integral(return_error=True)
    assert abs(value - inputs / 12 - inputs**2 / 4) <= error + 1e-11 and error < 1e-4


def test_what_has_no_closed_form_says_so(surface, product):
    for model in (surface, product):
        with pytest.raises(ValueError, match="one input"):
            model.derivative()
    with pytest.raises(ValueError, match="spline"):
        surface.inner(surface)
