"""Fitting a table."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import as_array, as_core_table, as_groups, as_validation
from ._making import Progress, finish, listener
from ._model import Model, Outside
from ._options import Inputs, as_options, documented


@documented
def fit(
    x: Any,
    y: Any,
    *,
    tol: float | None = None,
    atol: float | Sequence[float] | None = None,
    norm: Literal["rms", "max"] = "rms",
    weights: Any = None,
    domain: Sequence[tuple[float, float]] | Mapping[str, tuple[float, float]] | None = None,
    outside: Outside = "linear",
    validate: bool = True,
    validation: tuple[Any, Any] | None = None,
    groups: Any = None,
    noise: float | Sequence[float] | None = None,
    robust: bool = False,
    increasing: Inputs = False,
    decreasing: Inputs = False,
    bounds: Any = None,
    periodic: float | Mapping[int | str, float] | None = None,
    log: Inputs | None = None,
    rtol: float | None = None,
    gradients: Any = None,
    max_params: int | None = None,
    time_limit: float | None = None,
    partition: Literal["rbf", "spline", "patches", "kriging", "resnet", "baseline"] | None = None,
    spline_degree: int | None = None,
    knots: int | Sequence[float] | Sequence[Sequence[float]] | None = None,
    cells: int | None = None,
    degree: int | None = None,
    metric: Literal["scalar", "axis", "full"] | None = None,
    trainer: Literal["varpro", "lsgd", "adam"] | None = None,
    gate: Literal["softmax", "sparsemax"] | None = None,
    depth: int | None = None,
    width: int | None = None,
    activation: Literal["relu", "tanh"] | None = None,
    batch_norm: bool = False,
    basis: Literal["chebyshev", "taylor"] | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    ridge: float | None = None,
    ridge_decay: float | None = None,
    ridge_patience: int | None = None,
    ridge_epochs: int | None = None,
    crispness: float | None = None,
    steady: bool = False,
    drop_missing: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
) -> Model:
    """Fits a model to a table, growing it until it meets the tolerance or can do no better.

    Args:
        x: The inputs, of shape ``(n,)`` or ``(n, d)``. A data frame gives them their names.
        y: The outputs, of shape ``(n,)`` or ``(n, k)``.
        weights: One for each row. A row of weight 2 counts as two, and one of weight 0 is ignored.
        validation: ``(x, y)`` to measure the errors on, so that every row is trained on.
        groups: A label for each row, such as its run or track. The rows of a group are held out together.
        gradients: The derivatives at each row, of shape ``(n, d)`` or ``(n, k, d)``.
        {options}
        progress: Called every few hundredths of a second. Returning True ends the fit with the
            best model so far.

    Inputs are given by number or by name, and True stands for all. ``periodic`` and ``domain`` may be
    mappings from inputs, and an open side of ``bounds`` is None.

    Raises:
        ValueError: For bad data or an impossible option, with the cause and the place.

    Warns:
        ToleranceWarning: If ``tol`` or ``atol`` was given and missed, or training diverged.
    """
    table = as_core_table(x, y, weights, gradients)
    table |= {"validation": as_validation(validation, table), "groups": as_groups(groups)}
    options = as_options("fit", locals(), table)
    return finish(_core.fit(table, options, listener(progress)), options)


def fit_grid(axes: Sequence[Any] | Mapping[str, Any], values: Any, **options: Any) -> Model:
    """Fits a lookup table, given as ``RegularGridInterpolator`` takes it.

    Args:
        axes: The levels of each input, rising or falling. A mapping names the inputs. Between the levels
            of an axis that has two to four, the model follows the line or the polynomial through them.
        values: An array with an axis for each input, and a last one if there are several outputs.
        options: Those of :func:`fit`.
    """
    names = list(axes) if isinstance(axes, Mapping) else None
    levels = [as_array("an axis", axis) for axis in (axes.values() if isinstance(axes, Mapping) else axes)]
    table, shape = as_array("values", values), tuple(axis.size for axis in levels)
    if any(axis.ndim != 1 for axis in levels) or shape not in (table.shape, table.shape[:-1]):
        raise ValueError(
            f"values has shape {table.shape}, but the axes have {[axis.shape for axis in levels]}"
        )
    if not options.get("drop_missing") and not np.isfinite(table).all():
        raise ValueError(f"values is not finite at {tuple(np.argwhere(~np.isfinite(table))[0].tolist())}")
    outputs = table.shape[len(shape) :]
    x, y = _core.grid_rows([axis.tolist() for axis in levels], table.ravel(), math.prod(outputs))
    x = x.reshape(-1, len(shape))
    return fit(dict(zip(names, x.T, strict=True)) if names else x, y.reshape(-1, *outputs), **options)
