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
from ._arguments import as_core_table, whole_number
from ._making import finish
from ._model import Model, Outside
from ._options import as_options

__all__ = ["evaluate", "fit"]

_FEWEST_TILES = 8

_Table = dict[str, Any]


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
    bounds: Any = None,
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
        rows_per_tile: The most rows that one task holds.
        threads: Threads within one task. Dask runs a task on each of its own.

    The other options are those of :func:`pounet.fit`.
    """
    started = time.monotonic()
    parts, starts = _parts(x, y, weights)
    surveys = [
        delayed(_survey, pure=True)(part, drop_missing, start)
        for part, start in zip(parts, starts, strict=True)
    ]
    while len(surveys) > 1:
        surveys = [delayed(_merge, pure=True)(*surveys[at : at + 8]) for at in range(0, len(surveys), 8)]
    [found] = dask.compute(*surveys)
    if found is None:
        raise ValueError("the table has no rows")
    survey, columns = found
    options = as_options("fit", locals(), columns)
    recipe = (survey, options, whole_number("rows_per_tile", rows_per_tile) or 1, _FEWEST_TILES)
    tiling, shared = _core.Tiling(*recipe), delayed(recipe, traverse=False)
    scattered = [delayed(_scatter, pure=True, nout=tiling.tiles)(shared, part) for part in parts]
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


def _parts(x: Any, y: Any, weights: Any) -> tuple[list[Any], list[int | None]]:
    """Each partition as a lazy table, and its first row if that is known."""
    given = [column for column in (x, y, weights) if column is not None]
    if not all(dask.is_dask_collection(column) for column in given):
        raise ValueError("x, y and weights must be Dask arrays or data frames; pounet.fit takes others")
    starts: list[int | None] = []
    if all(isinstance(column, da.Array) and not np.isnan(column.shape[0]) for column in given):
        if len({len(column) for column in given}) > 1:
            raise ValueError(f"x, y and weights have {[len(column) for column in given]} rows")
        given = [column.rechunk((x.chunks[0], *column.shape[1:])) for column in given]
        starts = list(accumulate(x.chunks[0][:-1], initial=0))
    blocks = [list(np.ravel(column.to_delayed())) for column in given]
    if len({len(column) for column in blocks}) > 1:
        raise ValueError(f"x, y and weights have {[len(column) for column in blocks]} partitions")
    parts = [delayed(as_core_table, pure=True)(*columns) for columns in zip(*blocks, strict=True)]
    return parts, starts or [None] * len(parts)


def _survey(table: _Table, drop_missing: bool, start: int | None) -> tuple[bytes, _Table] | None:
    if len(table["x"]) == len(table["y"]) == 0:
        return None
    try:
        survey = _core.survey(_aligned(table), bool(drop_missing), start or 0)
    except ValueError as error:
        if start is None:
            raise ValueError(
                f"in a partition that starts with the inputs {table['x'][:1].tolist()}: {error}"
            ) from None
        raise
    return survey, _rows(table, slice(0))


def _merge(*parts: tuple[bytes, _Table] | None) -> tuple[bytes, _Table] | None:
    merged = None
    for part in filter(None, parts):
        merged = part if merged is None else (_core.merge_surveys(merged[0], part[0]), part[1])
    return merged


def _aligned(table: _Table) -> _Table:
    """An array that came from another worker may start at any byte."""
    return table | {name: np.require(table[name], requirements=["C", "A"]) for name in _columns(table)}


def _columns(table: _Table) -> list[str]:
    return [name for name in ("x", "y", "weights") if table[name] is not None]


def _rows(table: _Table, chosen: Any) -> _Table:
    return table | {name: table[name][chosen].copy() for name in _columns(table)}


def _scatter(recipe: Any, table: _Table) -> list[_Table]:
    return [_rows(table, chosen) for chosen in _core.Tiling(*recipe).assign(_aligned(table)["x"])]


def _fit_tile(recipe: Any, tile: int, pieces: list[_Table]) -> bytes:
    columns = _columns(pieces[0])
    table = pieces[0] | {name: np.concatenate([piece[name] for piece in pieces]) for name in columns}
    return _core.Tiling(*recipe).fit_tile(tile, table)


def _evaluate_block(block: Any, model: Model) -> Any:
    return model(block, threads=1).reshape(len(block), len(model.output_names))


def _evaluate_frame(frame: Any, model: Model) -> Any:
    return type(frame)(_evaluate_block(frame, model), index=frame.index, columns=model.output_names)
