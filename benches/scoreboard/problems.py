"""The seeded generator of problems."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from functions import Array

from . import families, samplings

# Each family gets every one of these, so that families compare.
ROWS = [8, 14, 25, 40, 70, 120, 200, 300, 500, 800, 1200, 1800, 2500, 4000, 6000, 10_000, 20_000, 50_000]
ROWS += [100_000, 200_000]
INPUTS = [1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5, 6, 8, 12]
OUTPUTS = [1] * 14 + [2, 2, 3, 5, 20, 100]
QUALITIES = ["clean", "clean", "clean", "rounded", "noisy", "noisy"]
TOLERANCES = [1e-6, 1e-6, 1e-6, 1e-3, 1e-4, 1e-9]
MOST_VALUES = 200_000


@dataclass(frozen=True)
class Problem:
    name: str
    traits: dict[str, str]
    """What the tables of results are broken down by."""
    tol: float
    x: Array
    y: Array
    fresh: Array
    truth: Array
    """The function at the fresh points, with no noise."""
    function: families.Function
    anywhere: Callable[[int], Array]
    """So many points all over the rows' box, whether or not it has rows there."""
    noise: Array
    """For each output, the RMS of what was added to the function."""


def names(half: str, seed: int) -> list[str]:
    return [
        f"{family.__name__}/{seed}/{size}" for family in families.HALVES[half] for size in range(len(ROWS))
    ]


def make(name: str) -> Problem:
    label, _, size = name.split("/")
    family, rng = getattr(families, label), np.random.default_rng(zlib.crc32(name.encode()))
    rows = ROWS[int(size)]
    inputs = int(rng.choice([count for count in INPUTS if 4 * count <= rows]))
    outputs = int(rng.choice([count for count in OUTPUTS if count * rows <= MOST_VALUES]))
    choices = samplings.suited(rows, inputs)
    sampling, quality = choices[rng.integers(len(choices))], str(rng.choice(QUALITIES))
    x, fresh = sampling(rng, rows, inputs)
    function = _outputs(family, rng, inputs, outputs)
    exact, truth, box = function(x), function(fresh), (x.min(axis=0), x.max(axis=0))
    y = _measured(exact, quality, rng)
    noise = np.sqrt(np.mean((y - exact) ** 2, axis=0))
    spans_decades = family in families.SPAN_DECADES

    def shown(points: Array) -> Array:
        return families.DECADES**points if spans_decades else points

    def of_shown(points: Array) -> Array:
        return function(np.log(points) / np.log(families.DECADES) if spans_decades else points)

    def anywhere(count: int) -> Array:
        return shown(np.random.default_rng(count).uniform(*box, (count, inputs)))

    traits = {
        "family": label,
        "rows": _band(len(x), [100, 2000, 30_000]),
        "inputs": _band(inputs, [1, 3]),
        "outputs": _band(outputs, [1, 5]),
        "quality": quality,
        "sampling": sampling.__name__,
    }
    tol = float(rng.choice(TOLERANCES))
    return Problem(name, traits, tol, shown(x), y, shown(fresh), truth, of_shown, anywhere, noise)


def _outputs(family: families.Family, rng: np.random.Generator, inputs: int, count: int) -> families.Function:
    """A few outputs are unrelated members. Many are one member, read at many values of a further input."""
    if count <= 5:
        members = [family(rng, inputs) for _ in range(count)]
        return lambda x: np.column_stack([member(x) for member in members])
    member = family(rng, inputs + 1)
    return lambda x: np.column_stack(
        [member(np.insert(x, inputs, t, 1)) for t in np.linspace(0.2, 0.5, count)]
    )


def _measured(values: Array, quality: str, rng: np.random.Generator) -> Array:
    spread = values.std(axis=0) + 1e-300
    if quality == "rounded":
        step = 10 ** (np.floor(np.log10(spread)) - rng.integers(2, 5))
        return step * np.round(values / step)
    levels = 10 ** rng.uniform(-2.5, -0.5) * np.ones(len(spread)) * (quality == "noisy")
    if 1 < len(spread) <= 5:
        levels[0] = 0  # A computed column beside measured ones.
    return values + levels * spread * rng.normal(size=values.shape)


def _band(count: int, limits: list[int]) -> str:
    return next((f"up to {limit:,}" for limit in limits if count <= limit), f"over {limits[-1]:,}")
