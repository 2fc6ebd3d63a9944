"""Ways in which rows fall in the unit box, each with the fresh points at which its users would ask."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from functions import Array

FRESH = 20_000
Sampling = Callable[[Generator, int, int], tuple[Array, Array]]
"""From about so many rows and so many inputs: the rows, and fresh points."""


def _alike(points: Array) -> tuple[Array, Array]:
    return points[FRESH:], points[:FRESH]


def _within(x: Array, rng: Generator) -> tuple[Array, Array]:
    return x, rng.uniform(x.min(axis=0), x.max(axis=0), (FRESH, x.shape[1]))


def uniform(rng: Generator, rows: int, inputs: int) -> tuple[Array, Array]:
    return _alike(rng.random((FRESH + rows, inputs)))


def grid(rng: Generator, rows: int, inputs: int) -> tuple[Array, Array]:
    stretch = np.exp(rng.uniform(-0.4, 0.4, inputs))
    sides = np.maximum(3, np.floor(stretch * (rows / stretch.prod()) ** (1 / inputs) + 1e-9)).astype(int)
    axes = np.meshgrid(*(np.linspace(0, 1, side) for side in sides))
    return _within(np.stack(axes, axis=-1).reshape(-1, inputs), rng)


def _folded(x: Array) -> Array:
    """Reflects the few points that fall outside the box."""
    return 1 - np.abs(1 - np.abs(x))


def normal(rng: Generator, rows: int, inputs: int) -> tuple[Array, Array]:
    return _alike(_folded(rng.normal(0.5, 0.14, (FRESH + rows, inputs))))


def clusters(rng: Generator, rows: int, inputs: int) -> tuple[Array, Array]:
    centers, widths = rng.uniform(0.15, 0.85, (5, inputs)), rng.uniform(0.03, 0.15, (5, 1))
    which = rng.integers(5, size=FRESH + rows)
    return _alike(centers[which] + widths[which] * rng.uniform(-1, 1, (FRESH + rows, inputs)))


def tracks(rng: Generator, rows: int, inputs: int) -> tuple[Array, Array]:
    """Wavy lines along the first input. Users ask between them too."""
    count = max(4, int(0.15 * rows ** (1 - 1 / inputs)))
    which, along = rng.integers(count, size=rows), rng.random((rows, 1))
    offsets = (np.argsort(rng.random((count, inputs - 1)), axis=0) + 0.5) / count
    across = offsets[which] + 0.05 * np.sin(9 * along + rng.uniform(0, 7, (count, inputs - 1))[which])
    x, fresh = _within(np.hstack([along, _folded(across)]), rng)
    return x, 0.5 + 0.9 * (fresh - 0.5)


def sheet(rng: Generator, rows: int, inputs: int) -> tuple[Array, Array]:
    """The other inputs all but determine the last."""
    free = rng.random((FRESH + rows, inputs - 1))
    height = 0.5 + 0.4 * np.sin(free @ rng.uniform(1, 4, inputs - 1) / (inputs - 1) - 1)
    return _alike(np.column_stack([free, height + 1e-4 * rng.random(FRESH + rows)]))


def runs(rng: Generator, rows: int, inputs: int) -> tuple[Array, Array]:
    """Each run has its own parameters, and the same even steps in the first input. Users ask for new runs."""
    steps = np.linspace(0, 1, max(4, int(2 * rows ** (1 / min(inputs, 3)))))
    parameters = rng.random((max(4, rows // len(steps)), inputs - 1))
    return _within(np.column_stack([np.tile(steps, len(parameters)), parameters.repeat(len(steps), 0)]), rng)


def suited(rows: int, inputs: int) -> list[Sampling]:
    """Those that make sense for a table of this shape. Uniform rows are the commonest."""
    gridded = [grid, grid] if rows >= 4**inputs else []
    along_lines = [tracks, sheet, runs] if inputs > 1 and rows >= 60 else []
    return [uniform, uniform, uniform, normal, clusters, *gridded, *along_lines]
