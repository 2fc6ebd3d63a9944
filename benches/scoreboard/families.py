"""Families of random functions on the unit box. Half serve to choose constants, and half to report on."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from functions import Array

Function = Callable[[Array], Array]
Family = Callable[[Generator, int], Function]
"""Draws a member with so many inputs."""


def _rates(rng: Generator, inputs: int, total: float) -> Array:
    """Genz's difficulty, shared unevenly among the inputs, as it is in real tables."""
    shares = rng.uniform(0.3, 1, inputs) * 0.75 ** rng.permutation(inputs)
    return total * rng.uniform(0.5, 1.5) * shares / shares.sum()


def _plane(rng: Generator, inputs: int) -> Function:
    """The signed distance from a plane through the middle half of the box."""
    normal, point = _rates(rng, inputs, 1) * rng.choice([-1, 1], inputs), rng.uniform(0.25, 0.75, inputs)
    return lambda x: (x - point) @ (normal / np.linalg.norm(normal))


def _surface(rng: Generator, inputs: int) -> Function:
    """A plane that is bent along another."""
    across, along = _plane(rng, inputs), _plane(rng, inputs)
    return lambda x: across(x) + 0.12 * np.sin(5 * along(x))


def _spectrum(rng: Generator, inputs: int, rates: Array, decay: float) -> Function:
    vectors = rates[:, None] * rng.normal(size=(len(rates), inputs)) * _rates(rng, inputs, 1)
    phases = rng.uniform(0, 2 * np.pi, len(rates))
    return lambda x: np.sin(x @ vectors.T + phases) @ rates**-decay


def oscillatory(rng: Generator, inputs: int) -> Function:
    rates, phase = _rates(rng, inputs, 12), rng.uniform(0, 2 * np.pi)
    return lambda x: np.cos(phase + x @ rates)


def product_peak(rng: Generator, inputs: int) -> Function:
    rates, center = _rates(rng, inputs, 10), rng.uniform(0.2, 0.8, inputs)
    return lambda x: np.prod(1 / (1 + (rates * (x - center)) ** 2), axis=1)


def corner_peak(rng: Generator, inputs: int) -> Function:
    rates = _rates(rng, inputs, 2)
    return lambda x: (1 + x @ rates) ** -(inputs + 1.0)


def gaussian(rng: Generator, inputs: int) -> Function:
    rates, center = _rates(rng, inputs, 7), rng.uniform(0.2, 0.8, inputs)
    return lambda x: np.exp(-((rates * (x - center)) ** 2).sum(axis=1))


def continuous(rng: Generator, inputs: int) -> Function:
    rates, center = _rates(rng, inputs, 4), rng.uniform(0.2, 0.8, inputs)
    return lambda x: np.exp(-np.abs(x - center) @ rates)


def discontinuous(rng: Generator, inputs: int) -> Function:
    rates, corner = _rates(rng, inputs, 2), rng.uniform(0.5, 0.8, min(inputs, 2))
    return lambda x: np.exp(x @ rates) * (x[:, :2] < corner).all(axis=1)


def waves(rng: Generator, inputs: int) -> Function:
    return _spectrum(rng, inputs, rng.uniform(4, 24, 12), 0.5)


def chirp(rng: Generator, inputs: int) -> Function:
    rates, center = _rates(rng, inputs, 25), rng.uniform(0, 0.5, inputs)
    return lambda x: np.cos((x - center) ** 2 @ rates) / (1 + x[:, 0])


def rational(rng: Generator, inputs: int) -> Function:
    top, first, second = (_plane(rng, inputs) for _ in range(3))
    width = rng.uniform(0.01, 0.1)
    return lambda x: (0.5 + top(x)) / (width + first(x) ** 2 + 0.5 * second(x) ** 2)


def front(rng: Generator, inputs: int) -> Function:
    distance, slope, steepness = _surface(rng, inputs), _plane(rng, inputs), rng.uniform(8, 40)
    return lambda x: np.tanh(steepness * distance(x)) + slope(x)


def kinks(rng: Generator, inputs: int) -> Function:
    crease, limit, slope = _plane(rng, inputs), _surface(rng, inputs), _plane(rng, inputs)
    return lambda x: np.abs(crease(x)) * np.exp(slope(x)) + np.maximum(limit(x), 0)


def jumps(rng: Generator, inputs: int) -> Function:
    distance, slope = _surface(rng, inputs), _plane(rng, inputs)
    return lambda x: np.sin(3 * slope(x)) + (distance(x) > 0) * (1 + slope(x))


def hills(rng: Generator, inputs: int) -> Function:
    """Detail at every scale."""
    return _spectrum(rng, inputs, np.geomspace(4, 1000, 60), rng.uniform(1.1, 1.6))


def ridges(rng: Generator, inputs: int) -> Function:
    """Detail at every scale, with creases along its zeros."""
    height = _spectrum(rng, inputs, np.geomspace(5, 500, 60), rng.uniform(1.2, 1.8))
    return lambda x: np.abs(height(x))


def power_law(rng: Generator, inputs: int) -> Function:
    powers, bend = _rates(rng, inputs, 0.8) * rng.choice([-1, 1], inputs), _plane(rng, inputs)
    return lambda x: DECADES ** ((x - 0.5) @ powers) * (1.5 + np.sin(4 * bend(x)))


def saturation(rng: Generator, inputs: int) -> Function:
    """Michaelis and Menten's rate, with inputs that compete."""
    halves, shares = DECADES ** rng.uniform(0.2, 0.8, inputs), _rates(rng, inputs, 2)
    return lambda x: DECADES ** x[:, 0] / halves[0] / (1 + (DECADES**x / halves) @ shares)


DECADES = 1000.0
SPAN_DECADES = {power_law, saturation}
"""A table of these holds `DECADES ** x`, and the fit is not told."""

HALVES: dict[str, list[Family]] = {
    "tuning": [oscillatory, corner_peak, continuous, waves, front, jumps, hills, power_law],
    "reported": [product_peak, gaussian, discontinuous, chirp, rational, kinks, ridges, saturation],
}
