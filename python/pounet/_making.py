"""What the functions that make a model share."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _core
from ._arguments import as_array, real_number, whole_number
from ._model import Model


class ToleranceWarning(UserWarning):
    """A tolerance that was given was not met, or training diverged. The best model is still returned."""


class Progress(NamedTuple):
    """The best model so far. Error and tolerance are those of the output furthest from its goal."""

    error: float
    tolerance: float
    n_params: int
    cells: int


def shared_options(
    tol: Any, atol: Any, norm: Any, max_params: Any, time_limit: Any, outside: Any, seed: Any, threads: Any
) -> dict[str, Any]:
    return {
        "tol": real_number("tol", tol),
        "atol": None if atol is None else as_array("atol", atol).ravel().tolist(),
        "norm": str(norm),
        "max_params": whole_number("max_params", max_params),
        "time_limit": real_number("time_limit", time_limit),
        "outside": str(outside),
        "seed": whole_number("seed", seed) or 0,
        "threads": whole_number("threads", threads),
    }


def as_recipe(**knobs: Any) -> dict[str, Any]:
    """The papers' knobs, each as its own type. Those that are left out keep their defaults."""
    names = ("trainer", "gate", "activation", "basis")
    counts = ("depth", "width", "epochs", "batch_size", "ridge_patience", "ridge_epochs")
    numbers = ("learning_rate", "ridge", "ridge_decay", "crispness")
    return (
        {name: None if knobs.get(name) is None else str(knobs[name]) for name in names}
        | {name: whole_number(name, knobs.get(name)) for name in counts}
        | {name: real_number(name, knobs.get(name)) for name in numbers}
        | {name: bool(knobs.get(name)) for name in ("batch_norm", "steady")}
    )


def listener(progress: Callable[[Progress], bool | None] | None) -> Callable[..., object] | None:
    if progress is None:
        return None
    if not callable(progress):
        raise ValueError(f"progress must be a function, not {progress!r}")
    return lambda *news: progress(Progress(*news))


def finish(core: _core.Model, tolerance_given: bool) -> Model:
    """The model, with a warning if it missed a tolerance that was given."""
    model = Model(core)
    if core.diverged:
        warnings.warn(core.stop_reason_text(), ToleranceWarning, stacklevel=3)
    elif tolerance_given and not model.report.converged:
        error = model.report.max_error if model.report.norm == "max" else model.report.error
        message = f"the tolerance was missed: the error is {error:.2e}, and {core.stop_reason_text()}"
        warnings.warn(message, ToleranceWarning, stacklevel=3)
    return model
