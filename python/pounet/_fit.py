"""Fitting a table."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import (
    Array,
    as_array,
    as_core_table,
    as_ranges,
    as_table,
    column_labels,
    real_number,
    whole_number,
)
from ._knowledge import Inputs, as_knowledge
from ._making import Progress, as_recipe, finish, listener, shared_options
from ._model import Model, Outside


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
    partition: Literal["rbf", "spline", "patches", "resnet", "baseline"] | None = None,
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
        tol: The error to reach on points not trained on, over each output's standard deviation.
            It is 1e-6 unless this or ``atol`` is given.
        atol: The error to reach in the outputs' units: one for all, or one for each.
            With ``tol``, both must hold.
        norm: Whether the tolerance bounds the RMS error or the worst.
        weights: One for each row. A row of weight 2 counts as two, and one of weight 0 is ignored.
        domain: ``(low, high)`` for each input, in order or by name. By default, the data's box.
        outside: What the model gives beyond its domain.
        validate: With False, the tolerance applies to the given rows, and none are held out.
        validation: ``(x, y)`` to measure the errors on, so that every row is trained on.
        robust: Leaves out rows that are gross errors, and lists them in ``report.outliers``.
        increasing: The inputs in which the outputs never fall: True for all, or their numbers or names.
        decreasing: The same for outputs that never rise.
        bounds: ``(low, high)`` for all outputs or for each, with None for an open side.
        periodic: The period of the only input, or a mapping from inputs to their periods.
        log: The inputs to put on a log scale, or False for none. By default, those that it helps.
        rtol: The error to reach relative to each value, in the place of ``tol``.
        gradients: The derivatives at each row, of shape ``(n, d)`` or ``(n, k, d)``.
        max_params: The most parameters that the model may have.
        time_limit: Seconds after which the best model so far is returned.
        partition: By default a spline in one input, or with ``knots`` or ``spline_degree``; otherwise RBF.
        spline_degree: The degree of the B-splines: 1 for hats, unless given. One input with no
            ``knots`` defaults to 0, for pieces whose breaks and continuity come from the data.
        knots: The number of trained inner knots along each input, or their fixed places, as one list
            for each input. Each repeat lowers the continuity there by one order.
        cells: Fixes the number of cells.
        degree: Fixes the total degree of the polynomials.
        metric: Fixes how cells measure distance.
        trainer: ``"lsgd"`` and ``"adam"`` train a net of one size, by default 8 cells of degree 2. So does
            ``"varpro"`` with a ResNet, a sparsemax or ``epochs``; otherwise it grows the net.
        gate: How the logits of an RBF or ResNet partition become weights.
        depth: A network's hidden layers: 10 unless given.
        width: The units in each: 8 unless given.
        activation: What each unit applies.
        batch_norm: Normalises each unit over the batch, and folds that into the weights at the end.
        basis: The basis that Adam steps in, and that LSGD's ridge penalises.
        epochs: The most passes over the rows, 1,000 unless given, or steps of ``"varpro"``, 5,000.
        batch_size: Rows in each of Adam's steps: 128 unless given.
        learning_rate: Adam's step size, in LSGD too: 0.01 unless given.
        ridge: LSGD's first penalty on the coefficients: 0.1 unless given.
        ridge_decay: The factor by which it shrinks: 0.9 unless given.
        ridge_patience: Epochs without a new least loss after which it does: 200 unless given.
        ridge_epochs: Epochs after which there is no ridge: half of them unless given.
        crispness: The strength of a penalty that makes cells crisp and drops unused ones.
        steady: Starts from even cells and anneals the learning rate, so that seeds agree.
        drop_missing: Leaves out and counts rows that hold NaN or an infinity.
        seed: Decides which rows are held out and sampled.
        threads: One for each core unless given. The model does not depend on it.
        progress: Called every few hundredths of a second. Returning True ends the fit with the
            best model so far.

    Raises:
        ValueError: For bad data or an impossible option, with the cause and the place.

    Warns:
        ToleranceWarning: If ``tol`` or ``atol`` was given and missed, or training diverged.
    """
    table = as_core_table(x, y, weights)
    table["validation"] = None if validation is None else _validation(validation, table)
    table["gradients"] = None if gradients is None else _gradients(gradients, table)
    knowledge = as_knowledge(table, robust, increasing, decreasing, bounds, periodic, log, rtol)
    recipe = as_recipe(
        trainer=trainer,
        gate=gate,
        depth=depth,
        width=width,
        activation=activation,
        batch_norm=batch_norm,
        basis=basis,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        ridge=ridge,
        ridge_decay=ridge_decay,
        ridge_patience=ridge_patience,
        ridge_epochs=ridge_epochs,
        crispness=crispness,
        steady=steady,
    )
    counted = knots is None or hasattr(knots, "__index__") and np.ndim(knots) == 0
    options = plain_options(
        table, tol, atol, norm, max_params, outside, seed, threads, validate, domain, drop_missing, None
    )
    options |= {
        "time_limit": real_number("time_limit", time_limit),
        "partition": None if partition is None else str(partition),
        "spline_degree": whole_number("spline_degree", spline_degree),
        "knot_count": whole_number("knots", knots) if counted else None,
        "knots": None if counted else _knot_lists(knots),
        "cells": whole_number("cells", cells),
        "degree": whole_number("degree", degree),
        "metric": None if metric is None else str(metric),
        "recipe": recipe,
    }
    core = _core.fit(table, options | knowledge, listener(progress))
    return finish(core, tol is not None or atol is not None or rtol is not None)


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


def _gradients(gradients: Any, table: dict[str, Any]) -> Array:
    array = (
        as_table("gradients", gradients)[0] if column_labels(gradients) else as_array("gradients", gradients)
    )
    shape = (len(table["x"]), table["y"].shape[1], table["x"].shape[1])
    if [size for size in array.shape if size != 1] != [size for size in shape if size != 1]:
        raise ValueError(
            f"gradients has shape {array.shape}, but the rows, outputs and inputs number {shape}"
        )
    return array.ravel()


def plain_options(
    table: dict[str, Any],
    tol: Any,
    atol: Any,
    norm: Any,
    max_params: Any,
    outside: Any,
    seed: Any,
    threads: Any,
    validate: Any,
    domain: Any,
    drop_missing: Any,
    bounds: Any,
) -> dict[str, Any]:
    """The core's options for a fit that chooses its own net."""
    options = shared_options(tol, atol, norm, max_params, None, outside, seed, threads)
    options |= dict.fromkeys(
        ["partition", "spline_degree", "knot_count", "knots", "cells", "degree", "metric"]
    )
    return (
        options
        | as_knowledge(table, False, False, False, bounds, None, None, None)
        | {
            "recipe": as_recipe(),
            "validate": bool(validate),
            "domain": None if domain is None else _ranges(domain, table["input_names"]),
            "drop_missing": bool(drop_missing),
        }
    )


def _knot_lists(knots: Any) -> list[list[float]]:
    if not np.iterable(knots):
        raise ValueError(f"knots must be a whole number or their places, not {knots!r}")
    return [
        as_array("knots", places).ravel().tolist()
        for places in (knots if any(map(np.ndim, knots)) else [knots])
    ]


def _validation(pair: Any, table: dict[str, Any]) -> tuple[Array, Array]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError("validation must be a pair (x, y)")

    def matching(name: str, values: Any, names: list[str] | None) -> Array:
        array, own = as_table(f"{name} of validation", values)
        array = array if array.ndim == 2 else array[:, None]
        if names and own and set(names) <= set(own):
            return np.ascontiguousarray(array[:, [own.index(column) for column in names]])
        if names and own or array.shape[1] != table[name].shape[1]:
            found, expected = own or array.shape[1], names or table[name].shape[1]
            raise ValueError(f"{name} of validation has the columns {found}, but {name} has {expected}")
        return array

    return matching("x", pair[0], table["input_names"]), matching("y", pair[1], table["output_names"])


def _ranges(domain: Any, names: list[str] | None) -> list[tuple[float, float]]:
    if isinstance(domain, Mapping):
        if names is None or set(domain) != set(names):
            raise ValueError(f"domain names {list(domain)}, but the inputs are {names or 'unnamed'}")
        domain = [domain[name] for name in names]
    return as_ranges("domain", domain)
