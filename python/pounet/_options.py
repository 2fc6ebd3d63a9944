"""Turns what a caller knows of a table into the core's options."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._arguments import real_number, whole_number

Inputs = bool | int | str | Sequence[int | str]


def as_knowledge(
    table: dict[str, Any],
    robust: Any,
    increasing: Any,
    decreasing: Any,
    bounds: Any,
    periodic: Any,
    log: Any,
    rtol: Any,
) -> dict[str, Any]:
    count, names = table["x"].shape[1], table["input_names"] or []

    def number(option: str, given: Any) -> int:
        if isinstance(given, str) and given not in names:
            raise ValueError(f"{option} names {given!r}, but the inputs are {names or 'unnamed'}")
        return names.index(given) if isinstance(given, str) else whole_number(option, given) or 0

    def numbers(option: str, given: Any) -> list[int]:
        if given is None or isinstance(given, bool | np.bool_):
            return list(range(count if given else 0))
        return [number(option, one) for one in (given if np.ndim(given) else [given])]

    if periodic is not None and not isinstance(periodic, Mapping):
        if count > 1 or isinstance(periodic, bool):
            raise ValueError("periodic must be the period of the only input, or map inputs to their periods")
        periodic = {0: periodic}
    return {
        "robust": bool(robust),
        "increasing": numbers("increasing", increasing),
        "decreasing": numbers("decreasing", decreasing),
        "bounds": [] if bounds is None else _bounds(bounds),
        "periodic": [
            (number("periodic", key), real_number("a period", value) or 0.0)
            for key, value in (periodic or {}).items()
        ],
        "log": None if log is None else numbers("log", log),
        "rtol": real_number("rtol", rtol),
    }


def _bounds(bounds: Any) -> list[tuple[float, float]]:
    pairs = np.array(bounds, dtype=object)
    if pairs.ndim not in (1, 2) or pairs.shape[-1] != 2:
        raise ValueError(f"bounds must be (low, high), or one such pair for each output, not {bounds!r}")

    def end(value: Any, if_open: float) -> float:
        return if_open if (number := real_number("bounds", value)) is None else number

    return [(end(low, -math.inf), end(high, math.inf)) for low, high in pairs.reshape(-1, 2)]
