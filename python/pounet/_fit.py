"""Fitting a table."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from . import _core
from ._arguments import as_array, as_table, real_number, whole_number
from ._model import Model, Outside


class ToleranceWarning(UserWarning):
    """A tolerance that was given was not met. The best model is still returned."""


class Progress(NamedTuple):
    """The best model so far. Error and tolerance are those of the output furthest from its goal."""

    error: float
    tolerance: float
    n_params: int
    cells: int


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
    max_params: int | None = None,
    time_limit: float | None = None,
    cells: int | None = None,
    degree: int | None = None,
    metric: Literal["scalar", "axis", "full"] | None = None,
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
        max_params: The most parameters that the model may have.
        time_limit: Seconds after which the best model so far is returned.
        cells: Fixes the number of cells.
        degree: Fixes the total degree of the polynomials.
        metric: Fixes how cells measure distance.
        drop_missing: Leaves out and counts rows that hold NaN or an infinity.
        seed: Decides which rows are held out and sampled.
        threads: One for each core unless given. The model does not depend on it.
        progress: Called every few hundredths of a second. Returning True ends the fit with the
            best model so far.

    Raises:
        ValueError: For bad data or an impossible option, with the cause and the place.

    Warns:
        ToleranceWarning: If ``tol`` or ``atol`` was given and missed.
    """
    table = _table(x, y, weights)
    options = {
        "tol": real_number("tol", tol),
        "atol": None if atol is None else as_array("atol", atol).ravel().tolist(),
        "norm": str(norm),
        "max_params": whole_number("max_params", max_params),
        "time_limit": real_number("time_limit", time_limit),
        "cells": whole_number("cells", cells),
        "degree": whole_number("degree", degree),
        "metric": None if metric is None else str(metric),
        "validate": bool(validate),
        "domain": None if domain is None else _ranges(domain, table["input_names"]),
        "outside": str(outside),
        "drop_missing": bool(drop_missing),
        "seed": whole_number("seed", seed) or 0,
        "threads": whole_number("threads", threads),
    }
    if progress is not None and not callable(progress):
        raise ValueError(f"progress must be a function, not {progress!r}")
    core = _core.fit(table, options, progress and (lambda *news: progress(Progress(*news))))
    model = Model(core)
    if (tol is not None or atol is not None) and not model.report.converged:
        error = model.report.max_error if norm == "max" else model.report.error
        message = f"the tolerance was missed: the error is {error:.2e}, and {core.stop_reason_text()}"
        warnings.warn(message, ToleranceWarning, stacklevel=2)
    return model


def _table(x: Any, y: Any, weights: Any) -> dict[str, Any]:
    (inputs, input_names), (outputs, output_names) = as_table("x", x), as_table("y", y)
    if weights is not None:
        weights = as_array("weights", weights)
        if weights.ndim != 1:
            raise ValueError(f"weights must have one number for each row, but its shape is {weights.shape}")
    return {
        "x": inputs if inputs.ndim == 2 else inputs[:, None],
        "y": outputs if outputs.ndim == 2 else outputs[:, None],
        "weights": weights,
        "input_names": input_names,
        "output_names": output_names,
        "output_axis": outputs.ndim == 2,
    }


def _ranges(domain: Any, names: list[str] | None) -> list[tuple[float, float]]:
    if isinstance(domain, Mapping):
        if names is None or set(domain) != set(names):
            raise ValueError(f"domain names {list(domain)}, but the inputs are {names or 'unnamed'}")
        domain = [domain[name] for name in names]
    ranges = as_array("domain", domain)
    if ranges.ndim not in (1, 2) or ranges.shape[-1] != 2:
        raise ValueError(f"domain must give (low, high) for each input, but its shape is {ranges.shape}")
    return [(low, high) for low, high in ranges.reshape(-1, 2).tolist()]
