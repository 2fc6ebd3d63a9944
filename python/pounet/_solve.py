"""Solving a boundary value problem."""

import math
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import Array, as_array, real_number
from ._making import Progress, finish, listener
from ._model import Model, Outside
from ._options import as_options, documented

_DEEPEST = 8


@documented
def solve(
    problem: str | PathLike[str] | Mapping[str, Any],
    *,
    tol: float | None = None,
    atol: float | None = None,
    max_unknowns: int | None = None,
    time_limit: float | None = None,
    outside: Outside = "linear",
    penalty: float | None = None,
    cells: int | None = None,
    degree: int | None = None,
    knots: int | None = None,
    trainer: Literal["varpro", "lsgd", "adam"] | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    steady: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
) -> Model:
    """Solves ``−∇·(k∇u) + c·u = f`` in one to three inputs, refining until it meets the tolerance.

    Args:
        problem: The path of a TOML file, or a dict of the same shape. There a value may also be a
            function that takes one array for each input.
        {options}

    ``penalty`` or any option after it chooses the method of Actor, Huang and Trask: a net of hats of a given
    size, trained on the penalised energy. ``progress`` is as in :func:`fit`. The report has the energy and
    the fluxes.

    Raises:
        ValueError: For a problem that is malformed or has no solution, with the cause and the place.

    Warns:
        ToleranceWarning: If the tolerance was missed. With a net of a given size, only if one was given.
    """
    options = as_options("solve", locals())
    if not isinstance(problem, str | PathLike | Mapping):
        raise ValueError(f"problem must be a path or a dict, not {type(problem).__name__}")
    source = _as_json(problem) if isinstance(problem, Mapping) else problem
    core = _core.solve(source, options, listener(progress))
    return finish(core, options, warns_unasked=not core.trained)


def _as_json(problem: Mapping[str, Any]) -> tuple[str, list[Callable[[Array], Array]]]:
    import json  # Not at the top, so that importing the package stays quick.

    functions: list[Callable[[Array], Array]] = []
    domain = next((value for key, value in problem.items() if str(key).lower() == "domain"), None)
    inputs = sum(str(name).lower() != "remove" for name in domain) if isinstance(domain, Mapping) else 0

    def plain(value: Any, place: tuple[str, ...]) -> Any:
        name = ", ".join(place) or "the problem"
        if len(place) > _DEEPEST:
            raise ValueError(f"{name} is nested more deeply than any problem is")
        if isinstance(value, Mapping):
            items = ((str(key), item) for key, item in value.items() if item is not None)
            return {key: plain(item, (*place, key)) for key, item in items}
        if callable(value):
            functions.append(_of_flat_points(value, name, inputs))
            return {"function": len(functions) - 1}
        if isinstance(value, str):
            return value
        if np.iterable(value):
            return [plain(item, (*place, str(number))) for number, item in enumerate(value, 1)]
        number = real_number(name, value)
        if number is None or not math.isfinite(number):
            raise ValueError(f"{name} must be finite, not {value!r}")
        return number

    return json.dumps(plain(problem, ())), functions


def _of_flat_points(function: Any, name: str, inputs: int) -> Callable[[Array], Array]:
    def call(flat: Array) -> Array:
        points = flat.reshape(-1, inputs)
        # A model takes rows, and any other function one array for each input.
        values = as_array(name, function(points) if isinstance(function, Model) else function(*points.T))
        if values.shape not in [(), (len(points),)]:
            raise ValueError(f"{name} must return one value for each point, but its shape is {values.shape}")
        return np.broadcast_to(values, len(points))

    return call
