"""Fits and evaluates Dask arrays and data frames. pounet does not otherwise need Dask."""

import time
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, Literal

import dask
import dask.array as da
import numpy as np
from dask.delayed import delayed

from . import _core
from ._arguments import as_core_table, as_validation, whole_number
from ._making import finish
from ._model import Model, Outside
from ._options import Inputs, as_options

__all__ = ["evaluate", "fit"]

_FEWEST_TILES = 8

_COLUMNS = ("x", "y", "weights", "gradients")

_Table = dict[str, Any]
_Found = tuple[bytes | None, _Table, list[int]]
"""A survey unless there are no rows, the columns with no rows, and the length of each partition."""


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
    gradients: Any = None,
    max_params: int | None = None,
    robust: bool = False,
    bounds: Any = None,
    periodic: float | Mapping[int | str, float] | None = None,
    log: Inputs | None = None,
    rtol: float | None = None,
    drop_missing: bool = False,
    seed: int = 0,
    rows_per_tile: int = 4_000_000,
    threads: int | None = 1,
) -> Model:
    """Fits a table of one to six inputs by patches, on Dask's current scheduler.

    The rows are read twice, once to plan the tiles and once to be shuffled to them. Only models come back.

    Args:
        x: A Dask array or data frame.
        y: A Dask array, series or data frame, with the same rows in each partition as ``x``.
        validation: ``(x, y)`` in memory, to measure the errors on.
        gradients: A Dask array or data frame too, as ``weights`` is.
        rows_per_tile: The most rows that one task holds.
        threads: Threads within one task. Dask runs a task on each of its own.

    The other options are those of :func:`pounet.fit`.
    """
    keywords = {name: value for name, value in locals().items() if name not in (*_COLUMNS, "validation")}
    started, (parts, starts) = time.monotonic(), _parts(x, y, weights, gradients)
    asked = delayed(keywords, traverse=False)
    surveys = [
        delayed(_survey, pure=True)(part, asked, start) for part, start in zip(parts, starts, strict=True)
    ]
    while len(surveys) > 1:
        surveys = [delayed(_merge, pure=True)(*surveys[at : at + 8]) for at in range(0, len(surveys), 8)]
    [(survey, columns, lengths)] = dask.compute(*surveys)
    if survey is None:
        raise ValueError("the table has no rows")
    options, judges = as_options("fit", keywords, columns), as_validation(validation, columns)
    sizes = (whole_number("rows_per_tile", rows_per_tile) or 1, _FEWEST_TILES)
    tiling = _core.Tiling(survey, options, judges, *sizes)
    shared = delayed((survey, options | {"log": tiling.log}, judges, *sizes), traverse=False)
    scattered = [
        delayed(_scatter, pure=True, nout=tiling.tiles)(shared, part, start if robust else None)
        for part, start in zip(parts, accumulate(lengths, initial=0), strict=False)
    ]
    tiles = [
        delayed(_fit_tile, pure=True)(shared, tile, [pieces[tile] for pieces in scattered])
        for tile in range(tiling.tiles)
    ]
    fitted = list(dask.compute(*tiles))
    return finish(tiling.join(fitted, time.monotonic() - started), options)


def evaluate(model: Model, x: Any) -> Any:
    """The model at each row of a Dask array or data frame, block by block, as a lazy array or frame."""
    names, text = model.output_names, delayed(model, traverse=False)
    if hasattr(x, "map_partitions"):
        return x.map_partitions(_evaluate_frame, text, meta=dict.fromkeys(names, float))
    rows = (x[:, None] if x.ndim == 1 else x).rechunk({1: -1})
    values = rows.map_blocks(
        _evaluate_block, text, chunks=(rows.chunks[0], (len(names),)), meta=np.empty((0, 0))
    )
    return values if np.ndim(model(np.empty((0, len(model.input_names))))) == 2 else values[:, 0]


def _parts(*columns: Any) -> tuple[list[Any], list[int | None]]:
    """Each partition as a lazy table, and its first row if that is known."""
    names = [name for name, column in zip(_COLUMNS, columns, strict=True) if column is not None]
    given, x = [column for column in columns if column is not None], columns[0]
    listed = f"{', '.join(names[:-1])} and {names[-1]}"
    if not all(dask.is_dask_collection(column) for column in given):
        raise ValueError(f"{listed} must be Dask arrays or data frames; pounet.fit takes others")
    starts: list[int | None] = []
    if all(isinstance(column, da.Array) and not np.isnan(column.shape[0]) for column in given):
        if len({len(column) for column in given}) > 1:
            raise ValueError(f"{listed} have {[len(column) for column in given]} rows")
        given = [column.rechunk((x.chunks[0], *column.shape[1:])) for column in given]
        starts = list(accumulate(x.chunks[0][:-1], initial=0))
    blocks = [list(np.ravel(column.to_delayed())) for column in given]
    if len({len(column) for column in blocks}) > 1:
        raise ValueError(f"{listed} have {[len(column) for column in blocks]} partitions")
    parts = [
        delayed(as_core_table, pure=True)(**dict(zip(names, own, strict=True)))
        for own in zip(*blocks, strict=True)
    ]
    return parts, starts or [None] * len(parts)


def _survey(table: _Table, keywords: dict[str, Any], start: int | None) -> _Found:
    if len(table["x"]) == len(table["y"]) == 0:
        return None, table, [0]
    options = as_options("fit", keywords, table)
    try:
        survey = _core.survey(_aligned(table), options, start or 0)
    except ValueError as error:
        if start is None:
            raise ValueError(
                f"in a partition that starts with the inputs {table['x'][:1].tolist()}: {error}"
            ) from None
        raise
    return survey, _rows(table, slice(0)), [len(table["x"])]


def _merge(*parts: _Found) -> _Found:
    merged, columns = None, parts[0][1]
    for survey, own, _ in parts:
        if survey is not None:
            merged, columns = survey if merged is None else _core.merge_surveys(merged, survey), own
    return merged, columns, [length for *_, lengths in parts for length in lengths]


def _aligned(table: _Table) -> _Table:
    """An array that came from another worker may start at any byte."""
    return table | {name: np.require(table[name], requirements=["C", "A"]) for name in _columns(table)}


def _columns(table: _Table) -> list[str]:
    return [name for name in (*_COLUMNS, "numbers") if table.get(name) is not None]


def _rows(table: _Table, chosen: Any) -> _Table:
    return table | {name: table[name][chosen].copy() for name in _columns(table)}


def _scatter(recipe: Any, table: _Table, start: int | None) -> list[_Table]:
    """With the number of its first row, a table's rows take their numbers along."""
    table = table | {"numbers": None if start is None else start + np.arange(len(table["x"]))}
    return [_rows(table, chosen) for chosen in _core.Tiling(*recipe).assign(_aligned(table)["x"])]


def _fit_tile(recipe: Any, tile: int, pieces: list[_Table]) -> bytes:
    columns = _columns(pieces[0])
    table = pieces[0] | {name: np.concatenate([piece[name] for piece in pieces]) for name in columns}
    return _core.Tiling(*recipe).fit_tile(
        tile, table, [] if table["numbers"] is None else table["numbers"].tolist()
    )


def _evaluate_block(block: Any, model: Model) -> Any:
    return model(block, threads=1).reshape(len(block), len(model.output_names))


def _evaluate_frame(frame: Any, model: Model) -> Any:
    return type(frame)(_evaluate_block(frame, model), index=frame.index, columns=model.output_names)
