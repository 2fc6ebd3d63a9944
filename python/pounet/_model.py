"""A fitted model."""

import math
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import (
    Array,
    as_array,
    as_core_table,
    as_ranges,
    column_labels,
    real_number,
    stack_columns,
    whole_number,
)
from ._report import Report, report_of

Outside = Literal["linear", "clamp", "nan", "error"]

_VALUE, _GRADIENT, _HESSIAN, _PARTITION = range(4)


class Extrema(NamedTuple):
    """Minima and maxima, in order and by turns."""

    x: Array
    value: Array
    is_maximum: NDArray[np.bool_]


class Model:
    """A partition of unity network from :func:`fit`, :func:`approximate` or :func:`load`. It never changes.

    Every method that takes ``x`` accepts a batch of shape ``(n, d)``, or ``(n,)`` in one input; a
    data frame or mapping, whose columns are matched by name; or one point, for which the result has
    no row axis. ``threads`` is one for each core unless given.
    """

    __slots__ = ("_core", "_inputs", "_outputs", "_report")

    def __init__(self, core: _core.Model) -> None:
        self._core = core
        self._inputs = len(core.input_names)
        self._outputs = (len(core.output_names),) if core.output_axis else ()
        self._report: Report | None = None

    def __call__(self, x: Any, threads: int | None = None) -> Any:
        """The outputs: shape ``(n,)`` or ``(n, k)``, as ``y`` was."""
        if (threads is None or threads == 1) and (value := self._core.value_at(x)) is not None:
            return value
        values = self._evaluate(_VALUE, self._outputs, x, threads)
        return values if values.ndim else float(values)

    def gradient(self, x: Any, threads: int | None = None) -> Array:
        """First derivatives: shape ``(n, d)`` or ``(n, k, d)``."""
        if threads is None and (gradient := self._core.gradient_at(x)) is not None:
            return gradient.reshape(-1, self._inputs) if self._outputs else gradient
        return self._evaluate(_GRADIENT, (*self._outputs, self._inputs), x, threads)

    def hessian(self, x: Any, threads: int | None = None) -> Array:
        """Second derivatives: shape ``(n, d, d)`` or ``(n, k, d, d)``."""
        return self._evaluate(_HESSIAN, (*self._outputs, self._inputs, self._inputs), x, threads)

    def partition(self, x: Any, threads: int | None = None) -> Array:
        """The weight of each cell: shape ``(n, cells)``, non-negative, each row summing to one."""
        return self._evaluate(_PARTITION, (self.cells,), x, threads)

    def std(self, x: Any, threads: int | None = None) -> Any:
        """The standard deviation of the function about the model, shaped as the outputs. It has no noise."""
        return self._spreads(x, None, threads)[0]

    def interval(self, x: Any, level: float = 0.95, threads: int | None = None) -> tuple[Any, Any]:
        """The lower and upper ends of the range that holds a new measurement with the chance ``level``."""
        low, high = self._spreads(x, real_number("level", level) or 0.0, threads)
        return low, high

    def inside(self, x: Any) -> Any:
        """Whether each point is in the domain or in the margin around it, and in no cut-out."""
        points, rows = self._points(x)
        inside = self._core.inside(points)
        return inside if rows else bool(inside[0])

    def integral(self, bounds: Any = None, *, return_error: bool = False) -> Any:
        """The integral over a box: a float, or shape ``(k,)``.

        ``bounds`` has ``(from, to)`` for each input, or maps some names to theirs, and defaults to the
        domain. Spline models use closed forms. With ``return_error``, an estimate of the quadrature's
        error follows, which leaves out the model's own.
        """
        return self.moment([0] * self._inputs, bounds, return_error=return_error)

    def moment(self, powers: int | Sequence[int], bounds: Any = None, *, return_error: bool = False) -> Any:
        """As :meth:`integral`, of the model times each input to its power."""
        whole = [whole_number("a power", power) or 0 for power in np.atleast_1d(powers).tolist()]
        values, errors = map(self._for_each_output, self._core.moment(whole, self._bounds(bounds)))
        return (values, errors) if return_error else values

    def inner(self, other: "Model", kind: Literal["l2", "h1"] = "l2", bounds: Any = None) -> Any:
        """The exact inner product of two spline models, output by output: ``∫uv``, or ``∫uv + ∇u·∇v``."""
        if not isinstance(other, Model) or str(kind).lower() not in ("l2", "h1"):
            raise ValueError(f"inner takes a model and the kind l2 or h1, not {other!r} and {kind!r}")
        return self._for_each_output(
            self._core.inner(other._core, kind.lower() == "h1", self._bounds(bounds))
        )

    def derivative(self) -> "Model":
        """The derivative of a spline model of one input, as a model. A jump adds nothing to it."""
        return Model(self._core.derivative())

    def antiderivative(self) -> "Model":
        """The integral of a spline model of one input from the lower end of its domain, as a model."""
        return Model(self._core.antiderivative())

    def roots(self, level: float = 0.0, *, output: int | str | None = None) -> Array:
        """Where a spline model of one input equals ``level``, in order. A jump across it is no root."""
        return np.array(self._core.roots(self._output(output), real_number("level", level) or 0.0))

    def extrema(self, *, ends: bool = False, output: int | str | None = None) -> Extrema:
        """The local minima and maxima of a spline model of one input, kinks and jumps included.

        With ``ends``, the two ends of the domain count too, so the global ones are among them.
        """
        table = np.array(self._core.extrema(self._output(output)))[slice(None) if ends else slice(1, -1)]
        return Extrema(table[:, 0], table[:, 1], table[:, 2] > 0)

    def to_ppoly(self) -> Any:
        """A spline model of one input as SciPy's ``PPoly``, which extrapolates by its own rule."""
        from scipy.interpolate import PPoly  # SciPy is optional.

        breaks, pieces = self._core.power_series()
        coefficients = np.zeros((max(len(piece[0]) for piece in pieces), len(pieces), len(pieces[0])))
        for index, piece in enumerate(pieces):
            coefficients[: len(piece[0]), index] = np.transpose(piece)
        return PPoly(coefficients[::-1].reshape(coefficients.shape[:2] + self._outputs), breaks)

    def with_outside(self, outside: Outside) -> "Model":
        """The same model with another rule for points outside its domain."""
        return Model(self._core.with_outside(str(outside)))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the model as JSON, or in binary if ``path`` ends in ``.pounet``, whole or not at all."""
        self._core.save(path)

    def export(self, path: str | PathLike[str], name: str | None = None, *, header: bool = False) -> None:
        """Writes one source file that defines ``name`` and ``name_gradient``, and needs nothing of pounet.

        ``path`` ends in ``.c``, ``.cpp``, ``.h``, ``.f90`` or ``.py``. ``name`` is the file's unless given.
        With ``header``, a C file gets a ``.h`` file beside it.
        """
        self._core.export(path, None if name is None else str(name), bool(header))

    def plot(
        self,
        x: Any = None,
        y: Any = None,
        *,
        inputs: str | int | Sequence[str | int] = (),
        outputs: str | int | Sequence[str | int] = (),
        at: Mapping[str, float] | None = None,
    ) -> Any:
        """A matplotlib figure of the model, with its errors on the rows ``x`` and ``y`` if they are given.

        Args:
            inputs: The names or numbers of those that vary. Two give maps, and any other count a curve each.
            outputs: Those to show. By default, the first four.
            at: Where other inputs are held. By default, in the middle of their ranges.
        """
        import json

        from ._plot import draw

        if (x is None) != (y is None):
            raise ValueError("give both x and y, or neither")
        if set(self.output_names) <= set(column_labels(y) or ()):
            y = stack_columns("y", y, self.output_names)
        panels, columns = self._core.panels(
            _named(inputs, self.input_names),
            _named(outputs, self.output_names),
            [(str(name), real_number(f"at[{name!r}]", value) or 0.0) for name, value in (at or {}).items()],
            None if x is None else as_core_table(self._points(x)[0], y),
        )
        return draw(json.loads(panels), columns)

    @property
    def report(self) -> Report:
        """What the fit achieved."""
        if self._report is None:
            self._report = report_of(self._core)
        return self._report

    @property
    def n_params(self) -> int:
        """Every trained number, the partition's included."""
        return self._core.n_params

    @property
    def cells(self) -> int:
        """How many cells the partition has."""
        return self._core.cells

    @property
    def kind(self) -> str:
        """The kind of partition: rbf, spline, patches, resnet or baseline."""
        return self._core.kind

    @property
    def metric(self) -> str | None:
        """How the cells of an RBF partition measure distance: scalar, axis or full."""
        return self._core.metric

    @property
    def knots(self) -> list[Array] | None:
        """For each input of a spline model, its distinct inner knots."""
        knots = self._core.knots
        return None if knots is None else [np.array(places) for places in knots]

    @property
    def breaks(self) -> Array:
        """Where the pieces of a spline model of one input meet. The report says which are kinks or jumps."""
        return np.array(self.report.breaks)

    @property
    def input_names(self) -> list[str]:
        """The names of the inputs, in the order that arrays must have."""
        return self._core.input_names

    @property
    def output_names(self) -> list[str]:
        """The names of the outputs."""
        return self._core.output_names

    @property
    def domain(self) -> list[tuple[float, float]]:
        """The range of each input: the one that was given, or that of the data."""
        return self._core.domain

    @property
    def outside(self) -> str:
        """The rule for points outside the domain."""
        return self._core.outside

    def __repr__(self) -> str:
        columns = f"{', '.join(self.input_names)} -> {', '.join(self.output_names)}"
        return f"<pounet.Model {columns}: {self.n_params} parameters, error {self.report.error:.2e}>"

    def _repr_html_(self) -> str:
        from ._plot import summary

        return summary(self.kind, self.report, dict(zip(self.input_names, self.domain, strict=True)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._core.to_bytes(),)

    def _for_each_output(self, values: list[float]) -> Any:
        return np.array(values) if self._outputs else values[0]

    def _output(self, output: int | str | None) -> int:
        names = self.output_names
        if isinstance(output, str) and output in names:
            return names.index(output)
        if isinstance(output, str) or output is None and len(names) > 1:
            raise ValueError(f"output must be one of {names}, or its number, not {output!r}")
        return whole_number("output", output) or 0

    def _bounds(self, bounds: Any) -> list[tuple[float, float]] | None:
        if isinstance(bounds, Mapping):
            if not set(bounds) <= set(self.input_names):
                raise ValueError(f"bounds names {list(bounds)}, but the inputs are {self.input_names}")
            bounds = [
                bounds.get(name, whole) for name, whole in zip(self.input_names, self.domain, strict=True)
            ]
        return None if bounds is None else as_ranges("bounds", bounds)

    def _evaluate(self, quantity: int, shape: tuple[int, ...], x: Any, threads: int | None) -> Array:
        points, rows = self._points(x)
        out = np.empty((len(points), math.prod(shape)))
        self._core.evaluate_into(quantity, points, out, whole_number("threads", threads))
        return out.reshape(rows + shape)

    def _spreads(self, x: Any, level: float | None, threads: int | None) -> list[Any]:
        points, rows = self._points(x)
        spreads = self._core.spreads(points, level, whole_number("threads", threads))
        return [
            values.reshape(rows + self._outputs) if rows + self._outputs else float(values[0])
            for values in spreads
        ]

    def _points(self, x: Any) -> tuple[Array, tuple[int, ...]]:
        """The points as rows, and the result's row axis, which one point does not have."""
        inputs, labels = self._inputs, column_labels(x)
        if labels is None and inputs > 1 and hasattr(x, "keys"):
            labels = list(x.keys())  # One row of a data frame.
        if labels is None:
            array = as_array("x", x)
            array = array[..., None] if inputs == 1 and array.ndim < 2 else array
        else:
            array = stack_columns("x", x, self._matching(labels))
        if array.ndim not in (1, 2) or array.shape[-1] != inputs:
            expected = "(n,) or (n, 1)" if inputs == 1 else f"(n, {inputs}) or ({inputs},)"
            raise ValueError(f"x has shape {array.shape}, but this model takes {expected}")
        return array.reshape(-1, inputs), array.shape[:-1]

    def _matching(self, labels: list[Any]) -> list[Any]:
        """The label of each input. Where either side has no names, the order counts."""
        names, by_name = self.input_names, {str(label): label for label in labels}
        missing = [name for name in names if name not in by_name]
        if not missing:
            return [by_name[name] for name in names]
        unnamed = names in (["x"], [f"x{index}" for index in range(len(names))])
        if len(labels) == len(names) and (unnamed or not any(isinstance(label, str) for label in labels)):
            return labels
        raise ValueError(f"x has no column {missing[0]!r}; its columns are {list(by_name)}")


def _named(chosen: str | int | Sequence[str | int], names: list[str]) -> list[str]:
    by_number: dict[object, str] = dict(enumerate(names))
    return [
        by_number.get(each, str(each)) for each in ([chosen] if isinstance(chosen, str | int) else chosen)
    ]


def _unpickle(content: bytes) -> Model:
    return Model(_core.Model.from_bytes(content))


def load(path: str | PathLike[str]) -> Model:
    """Reads a model file. One that is damaged, or from a newer release, raises ``ValueError``."""
    return Model(_core.Model.load(path))
