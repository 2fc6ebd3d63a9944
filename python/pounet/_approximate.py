"""Approximating a function."""

import contextlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import Array, as_array, as_ranges
from ._making import Progress, finish, listener
from ._model import Model, Outside
from ._options import as_options, documented


class Samples:
    """Points at which a function is known: ``x`` of shape ``(n, d)`` and ``y`` of shape ``(n, k)``.

    :func:`approximate` adds to them whether it succeeds or not, and never asks for one again. They
    pickle, or can be stored as the two arrays.
    """

    def __init__(self, x: Any = (), y: Any = ()) -> None:
        self._set(as_array("x", x), as_array("y", y))

    def _set(self, x: Array, y: Array) -> None:
        if x.ndim not in (1, 2) or y.ndim not in (1, 2) or len(x) != len(y):
            raise ValueError(f"samples need a row of y for each row of x, not shapes {x.shape} and {y.shape}")
        self.x: Array = x if x.ndim == 2 else x[:, None]
        self.y: Array = y if y.ndim == 2 else y[:, None]

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"<pounet.Samples: {len(self)} points>"


class _Batches:
    """Calls a user's function for the library, and holds what it raises."""

    def __init__(self, function: Callable[..., Any], inputs: int, vectorized: bool) -> None:
        self._function, self._inputs, self._vectorized = function, inputs, vectorized
        self.error: BaseException | None = None

    def __call__(self, flat: Array) -> tuple[Array, bool]:
        points = flat.reshape(-1, self._inputs)
        rows: list[Array] = []
        try:
            if self._vectorized:
                return self._all_at_once(points), False
            for point in points.tolist():
                row = as_array("the function's result", self._function(*point)).flatten()
                if rows and len(row) != len(rows[0]):
                    raise ValueError(f"the function gave {len(row)} outputs at {point}, not {len(rows[0])}")
                rows.append(row)
        except BaseException as error:
            self.error = error
        return np.array(rows) if rows else np.empty((0, 1)), self.error is not None

    def _all_at_once(self, points: Array) -> Array:
        count = len(points)
        result = self._function(*points.T.copy())
        if isinstance(result, tuple | list) and (isinstance(result, tuple) or any(map(np.ndim, result))):
            columns = [as_array("the function's result", column) for column in result]
            if all(column.shape in ((), (count,)) for column in columns):
                return np.column_stack([np.broadcast_to(column, count) for column in columns])
        values = as_array("the function's result", result)
        if values.ndim == 0:
            values = np.full(count, values)
        if values.ndim > 2 or len(values) != count:
            raise ValueError(
                f"the function gave shape {values.shape} for {count} points; it must give ({count},), "
                f"({count}, k) or a tuple of outputs. For a function of numbers, pass vectorized=False"
            )
        return values.reshape(count, -1)


@documented
def approximate(
    function: Callable[..., Any] | str | Sequence[str],
    domain: Sequence[tuple[float, float]] | Mapping[str, tuple[float, float]] | tuple[float, float],
    *,
    tol: float | None = None,
    atol: float | Sequence[float] | None = None,
    norm: Literal["rms", "max"] = "rms",
    vectorized: bool = True,
    max_calls: int | None = None,
    samples: Samples | None = None,
    max_params: int | None = None,
    time_limit: float | None = None,
    outside: Outside = "linear",
    output_names: Sequence[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
) -> Model:
    """Approximates a function of one to six inputs, choosing where to sample it.

    Args:
        function: Takes one array for each input, and returns shape ``(n,)`` or ``(n, k)``, or a tuple
            with an array for each output. Or a formula, or a list with one for each output.
        domain: ``(low, high)`` for each input. A mapping names the inputs, which are otherwise ``x``,
            ``y`` and ``z``, or ``x0``, ``x1``, … for more than three.
        vectorized: With False, the function takes numbers, and is called once for each point.
        samples: What is known of the function already. This run's points are added to it.
        {options}

    ``progress`` is as in :func:`fit`. The function is called on the calling thread only.

    Raises:
        ValueError: For a bad domain, formula or option, or a value that is not finite. This, the
            function's own exceptions and ``KeyboardInterrupt`` all carry the points paid for as
            ``.samples``, from which a run with the same seed resumes.

    Warns:
        ToleranceWarning: If ``tol`` or ``atol`` was given and missed.
    """
    ranges = as_ranges("domain", list(domain.values()) if isinstance(domain, Mapping) else domain)
    options = as_options(
        "approximate", locals() | {"input_names": domain if isinstance(domain, Mapping) else None}
    )
    batches = _Batches(function, len(ranges), vectorized) if callable(function) else None
    formulas = [function] if isinstance(function, str) else function
    if batches is None and not (isinstance(formulas, Sequence) and all(isinstance(f, str) for f in formulas)):
        raise ValueError(f"function must be callable, a formula or a list of formulas, not {function!r}")
    known = Samples() if samples is None else samples
    if not isinstance(known, Samples):
        raise ValueError(f"samples must be a pounet.Samples, not {type(samples).__name__}")
    try:
        core = _core.approximate(
            batches or formulas, ranges, options, (known.x, known.y), known._set, listener(progress)
        )
    except BaseException as caught:
        error = batches.error if batches and batches.error else caught
    else:
        return finish(core, options)
    with contextlib.suppress(AttributeError):
        error.samples = known  # type: ignore[attr-defined]
    if batches and error is batches.error and vectorized and not len(known.x) and sys.version_info >= (3, 11):
        error.add_note("The function got arrays. If it takes numbers, give vectorized=False.")
    raise error
