"""Keywords as the core's options. The core lists each option with its form and its help."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._arguments import as_array, as_ranges, real_number, whole_number

Inputs = bool | int | str | Sequence[int | str]
_Verb = TypeVar("_Verb", bound=Callable[..., Any])


def documented(verb: _Verb) -> _Verb:
    """Puts the help of a verb's options in its docstring, in the place of ``{options}``."""
    lines = (f"{name}:{text}".replace("`", "``") for name, _, text in _core.options_of(verb.__name__))
    shown = (line for line in lines if line.partition(":")[0] in (verb.__kwdefaults__ or ()))
    before, _, after = (verb.__doc__ or "").partition("{options}")
    verb.__doc__ = before + before[before.rfind("\n") :].join(shown) + after
    return verb


def as_options(verb: str, keywords: Mapping[str, Any], table: dict[str, Any] | None = None) -> dict[str, Any]:
    """The keywords that are options of a verb and are not None. Options may name the inputs of ``table``."""
    reader = _Reader(table["x"].shape[1], table["input_names"]) if table else _Reader(0, None)
    given = ((name, form) for name, form, _ in _core.options_of(verb) if keywords.get(name) is not None)
    return {name: reader.forms[form](name, keywords[name]) for name, form in given}


class _Reader:
    """Puts a value in the plain form that the core takes, or says what is wrong with it."""

    def __init__(self, count: int, names: list[str] | None) -> None:
        self._count, self._names = count, names or []
        self.forms: dict[str, Callable[[str, Any], Any]] = {
            "Choice": lambda _, given: str(given),
            "Flag": lambda _, given: bool(given),
            "Count": whole_number,
            "Limit": whole_number,
            "Seed": whole_number,
            "Number": real_number,
            "Numbers": lambda option, given: as_array(option, given).ravel().tolist(),
            "Seconds": real_number,
            "Knots": _knots,
            "Domain": self._domain,
            "Bounds": _bounds,
            "Inputs": self._inputs,
            "ChosenInputs": self._inputs,
            "Periods": self._periods,
            "Names": lambda _, given: [given] if isinstance(given, str) else list(map(str, given)),
        }

    def _input(self, option: str, given: Any) -> int | None:
        if isinstance(given, str) and given not in self._names:
            raise ValueError(f"{option} names {given!r}, but the inputs are {self._names or 'unnamed'}")
        return self._names.index(given) if isinstance(given, str) else whole_number(option, given)

    def _inputs(self, option: str, given: Any) -> list[int | None]:
        if isinstance(given, bool | np.bool_):
            return list(range(self._count if given else 0))
        return [self._input(option, one) for one in (given if np.ndim(given) else [given])]

    def _periods(self, option: str, given: Any) -> list[tuple[int | None, float]]:
        if not isinstance(given, Mapping):
            if self._count > 1 or isinstance(given, bool):
                raise ValueError(
                    f"{option} must be the period of the only input, or map inputs to their periods"
                )
            given = {0: given}
        return [(self._input(option, key), real_number("a period", own) or 0.0) for key, own in given.items()]

    def _domain(self, option: str, given: Any) -> list[tuple[float, float]]:
        if isinstance(given, Mapping):
            if not self._names or set(given) != set(self._names):
                raise ValueError(
                    f"{option} names {list(given)}, but the inputs are {self._names or 'unnamed'}"
                )
            given = [given[name] for name in self._names]
        return as_ranges(option, given)


def _knots(option: str, given: Any) -> int | list[list[float]] | None:
    if hasattr(given, "__index__") and np.ndim(given) == 0:
        return whole_number(option, given)
    if not np.iterable(given):
        raise ValueError(f"{option} must be a whole number or their places, not {given!r}")
    return [
        as_array(option, own).ravel().tolist() for own in (given if any(map(np.ndim, given)) else [given])
    ]


def _bounds(option: str, given: Any) -> list[tuple[float, float]]:
    pairs = np.array(given, dtype=object)
    if pairs.ndim not in (1, 2) or pairs.shape[-1] != 2:
        raise ValueError(f"{option} must be (low, high), or one such pair for each output, not {given!r}")

    def end(value: Any, if_open: float) -> float:
        return if_open if (number := real_number(option, value)) is None else number

    return [(end(low, -math.inf), end(high, math.inf)) for low, high in pairs.reshape(-1, 2)]
