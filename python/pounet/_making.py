"""What the functions that make a model share."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _core
from ._model import Model


class ToleranceWarning(UserWarning):
    """A tolerance that was given was not met, or training diverged. The best model is still returned."""


class Progress(NamedTuple):
    """The best model so far. Error and tolerance are those of the output furthest from its goal."""

    error: float
    tolerance: float
    n_params: int
    cells: int


def listener(progress: Callable[[Progress], bool | None] | None) -> Callable[..., object] | None:
    if progress is None:
        return None
    if not callable(progress):
        raise ValueError(f"progress must be a function, not {progress!r}")
    return lambda *news: progress(Progress(*news))


def finish(core: _core.Model, options: dict[str, Any], warns_unasked: bool = False) -> Model:
    """The model, with a warning if it missed a tolerance that is among the options."""
    model = Model(core)
    if core.diverged:
        warnings.warn(core.stop_reason_text(), ToleranceWarning, stacklevel=3)
    elif (warns_unasked or options.keys() & {"tol", "atol", "rtol"}) and not model.report.converged:
        error = model.report.max_error if model.report.norm == "max" else model.report.error
        message = f"the tolerance was missed: the error is {error:.2e}, and {core.stop_reason_text()}"
        warnings.warn(message, ToleranceWarning, stacklevel=3)
    return model
