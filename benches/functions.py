"""Functions on the unit box to measure against."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Case:
    name: str
    inputs: int
    rows: int
    tol: float
    function: Callable[..., Array]
    """Takes one array for each input."""

    def sample(self, seed: int, rows: int | None = None) -> tuple[Array, Array]:
        x = np.random.default_rng(seed).random((rows or self.rows, self.inputs))
        return x, self.function(*x.T)


def relative_l2(values: Array, truth: Array) -> float:
    return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))


def franke(x: Array, y: Array) -> Array:
    x, y = 9 * x, 9 * y
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def front(x: Array, y: Array) -> Array:
    return np.tanh(40 * (y - 0.5 - 0.2 * np.sin(2 * np.pi * x)))


def crease(x: Array, y: Array) -> Array:
    return np.abs(x + 0.6 * y - 0.7) * np.exp(y)


def shell(x: Array, y: Array, z: Array) -> Array:
    return np.tanh(15 * (np.sqrt((x - 0.3) ** 2 + (y - 0.3) ** 2 + (z - 0.3) ** 2) - 0.5)) + x * z


def _stretched(unit: tuple[Array, ...], low: list[float], high: list[float]) -> list[Array]:
    return [a + (b - a) * u for u, a, b in zip(unit, low, high, strict=True)]


def borehole(*unit: Array) -> Array:
    low, high = (
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 5e4, 115600, 1110, 116, 820, 1680, 12045],
    )
    rw, r, tu, hu, tl, hl, length, kw = _stretched(unit, low, high)
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


def wing_weight(*unit: Array) -> Array:
    low = [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025]
    high = [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08]
    area, fuel, aspect, sweep, q, taper, thickness, load, gross, paint = _stretched(unit, low, high)
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * shape * q**0.006 * (load * gross) ** 0.49 + area * paint


def friedman(*x: Array) -> Array:
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def two_peaks(x: Array, y: Array, z: Array) -> Array:
    first = 0.02 + (x - 0.3) ** 2 + (y - 0.6) ** 2 + (z - 0.4) ** 2
    second = 0.05 + (x - 0.8) ** 2 + 2 * (y - 0.2) ** 2 + (z - 0.7) ** 2
    return first**-0.5 - second**-0.5


def disc(x: Array, y: Array) -> Array:
    return np.where(np.hypot(x - 0.45, y - 0.55) < 0.3, 2 + x, np.sin(3 * y))


def peaks(x: Array, y: Array) -> Array:
    x, y = 6 * x - 3, 6 * y - 3
    return (
        3 * (1 - x) ** 2 * np.exp(-(x**2) - (y + 1) ** 2)
        - 10 * (x / 5 - x**3 - y**5) * np.exp(-(x**2) - y**2)
        - np.exp(-((x + 1) ** 2) - y**2) / 3
    )


PEAKS = Case("peaks", 2, 8_000, 2e-7, peaks)

HEADLINE = [
    Case("franke", 2, 10_000, 1e-8, franke),
    Case("front", 2, 10_000, 5e-5, front),
    Case("crease", 2, 10_000, 1e-4, crease),
    Case("shell", 3, 10_000, 1e-5, shell),
    Case("borehole", 8, 10_000, 1e-4, borehole),
]

# The search's constants were chosen on these and on the headline cases.
TUNED_ON = [
    Case("ridge", 5, 20_000, 1e-4, lambda *x: np.arctan(6 * (np.dot([1, 0.7, -0.5, 0.3, 0.2], x) - 0.8))),
    Case("peak", 2, 5_000, 1e-5, lambda x, y: 1 / (1 + 200 * ((x - 0.37) ** 2 + (y - 0.61) ** 2))),
    Case("wave", 2, 20_000, 1e-6, lambda x, y: np.sin(20 * x) * np.cos(15 * y)),
    Case("disc (jump)", 2, 10_000, 1e-3, disc),
    Case("friedman", 10, 3_000, 1e-5, friedman),
    Case("few rows", 1, 50, 1e-4, lambda x: np.sin(4 * x) * np.exp(x)),
]

HELD_OUT = [
    Case("softplus ridge", 4, 30_000, 1e-5, lambda *x: np.logaddexp(0, np.dot([9, -14, 6, 11], x) - 5)),
    Case("two peaks", 3, 8_000, 1e-3, two_peaks),
    Case("chirp", 1, 1_000, 1e-7, lambda x: np.sin(60 * x**2)),
    Case("ripple", 2, 100_000, 1e-6, lambda x, y: np.cos(25 * ((x - 0.4) ** 2 + y**2)) / (1 + x)),
    Case("step (jump)", 3, 5_000, 1e-2, lambda x, y, z: x * y + (x + 0.5 * y > z + 0.3)),
    Case("wing weight", 10, 2_000, 1e-3, wing_weight),
]
