"""Turns what callers pass into plain arrays and numbers, or says what is wrong with it."""

import operator
from collections.abc import Mapping, Sequence
from datetime import timezone
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def as_array(name: str, values: Any) -> Array:
    """Real numbers as float64 in C order, with times as seconds. It may be the caller's own array."""
    # Asked first, since it takes longer to import `np.ma` than to fit a small table.
    if hasattr(values, "filled") and np.ma.is_masked(values):
        place = tuple(int(index) for index in np.argwhere(np.ma.getmaskarray(values))[0])
        raise ValueError(f"{name} is a masked array, first masked at {place}; drop or fill those entries")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if array.dtype.kind == "c":
        raise ValueError(f"{name} is complex; give its real and imaginary parts as two columns")
    if array.dtype.kind in "Mm":
        since = array - np.datetime64(0, "s") if array.dtype.kind == "M" else array
        array = np.asarray(since / np.timedelta64(1, "s"))
    if array.dtype.kind == "O":
        array = np.array([_as_float(name, place, item) for place, item in np.ndenumerate(array)]).reshape(
            array.shape
        )
    if array.dtype.kind not in "biuf":
        kind = "text" if array.dtype.kind in "SUT" else f"values of type {array.dtype}"
        raise ValueError(f"{name} must hold real numbers, not {kind}")
    return np.require(array, np.float64, ["C", "A"])


def _as_float(name: str, place: tuple[int, ...], item: Any) -> float:
    if place and (item is None or type(item).__name__ in ("NAType", "NaTType")):
        return np.nan
    if hasattr(item, "utcoffset") and hasattr(item, "timestamp"):
        return float((item if item.tzinfo else item.replace(tzinfo=timezone.utc)).timestamp())
    if isinstance(item, str | bytes | complex) or not hasattr(item, "__float__"):
        where = f" in row {place[0]}" if place else ""
        raise ValueError(f"{name} must hold real numbers, but has {item!r}{where}")
    return float(item)


def column_labels(table: Any) -> list[Any] | None:
    """The labels of a data frame or a mapping of columns, or None for anything else."""
    if isinstance(table, Mapping):
        return list(table)
    if isinstance(table, np.ndarray):
        return list(table.dtype.names) if table.dtype.names else None
    labels = getattr(table, "column_names", None) if not hasattr(table, "iloc") else None
    labels = getattr(table, "columns", None) if labels is None else labels
    return None if labels is None else list(labels)


def stack_columns(name: str, table: Any, labels: Sequence[Any]) -> Array:
    """The labelled columns side by side."""
    if not labels:
        raise ValueError(f"{name} has no columns")
    columns = [as_array(f"column {label!r} of {name}", table[label]) for label in labels]
    for label, column in zip(labels, columns, strict=True):
        if column.ndim > 1:
            raise ValueError(f"{name} has more than one column called {label!r}")
        if column.shape != columns[0].shape:
            raise ValueError(f"columns {labels[0]!r} and {label!r} of {name} differ in length")
    return np.stack(columns, axis=-1)


def as_table(name: str, table: Any) -> tuple[Array, list[str] | None]:
    """An array of one or two axes, and the names of its columns if it had any."""
    labels = column_labels(table)
    if labels is None:
        array, labels = as_array(name, table), [getattr(table, "name", None)]
    else:
        array = stack_columns(name, table, labels)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two axes (rows, columns), but its shape is {array.shape}")
    named = any(isinstance(label, str) and label for label in labels)
    return array, [str(label) for label in labels] if named else None


def as_ranges(name: str, ranges: Any) -> list[tuple[float, float]]:
    """A pair for each input. One input's pair may stand alone."""
    array = as_array(name, ranges)
    if array.ndim not in (1, 2) or array.shape[-1] != 2:
        raise ValueError(f"{name} must give (low, high) for each input, but its shape is {array.shape}")
    return [(low, high) for low, high in array.reshape(-1, 2).tolist()]


def whole_number(name: str, value: Any) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= operator.index(value) < 2**64:
        raise ValueError(f"{name} must be a whole number from 0 to 2**64 - 1, not {value!r}")
    return operator.index(value)


def real_number(name: str, value: Any) -> float | None:
    if value is None:
        return None
    array = as_array(name, value)
    if array.ndim != 0:
        raise ValueError(f"{name} must be one number, not {value!r}")
    return float(array)


def as_core_table(x: Any, y: Any, weights: Any = None, gradients: Any = None) -> dict[str, Any]:
    (inputs, input_names), (outputs, output_names) = as_table("x", x), as_table("y", y)
    if weights is not None:
        weights = as_array("weights", weights)
        if weights.ndim != 1:
            raise ValueError(f"weights must have one number for each row, but its shape is {weights.shape}")
    table = {
        "x": inputs if inputs.ndim == 2 else inputs[:, None],
        "y": outputs if outputs.ndim == 2 else outputs[:, None],
        "weights": weights,
        "input_names": input_names,
        "output_names": output_names,
        "output_axis": outputs.ndim == 2,
        "validation": None,
        "groups": None,
    }
    return table | {"gradients": None if gradients is None else _gradients(gradients, table)}


def _gradients(gradients: Any, table: dict[str, Any]) -> Array:
    array = (
        as_table("gradients", gradients)[0] if column_labels(gradients) else as_array("gradients", gradients)
    )
    shape = (len(table["x"]), table["y"].shape[1], table["x"].shape[1])
    if [size for size in array.shape if size != 1] != [size for size in shape if size != 1]:
        raise ValueError(
            f"gradients has shape {array.shape}, but the rows, outputs and inputs number {shape}"
        )
    return array.reshape(shape[0], shape[1] * shape[2])


def as_groups(groups: Any) -> Any:
    """A number for each distinct label, whatever the order of the rows."""
    if groups is None:
        return None
    labels = np.asarray(groups)
    if labels.ndim != 1:
        raise ValueError(f"groups must have one label for each row, but its shape is {labels.shape}")
    texts = labels.astype(str) if labels.dtype == object else labels
    missing = np.isin(texts, ["None", "nan", "NaT", "<NA>"]) if labels.dtype == object else labels != labels
    if missing.any():
        raise ValueError(f"groups has no label for row {missing.argmax()}")
    return np.unique(texts, return_inverse=True)[1].astype(np.uint64)


def as_validation(pair: Any, table: dict[str, Any]) -> tuple[Array, Array] | None:
    """A pair of tables with the columns of another."""
    if pair is None:
        return None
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
