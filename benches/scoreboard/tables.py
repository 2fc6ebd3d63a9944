"""Prints a build's results, alone or beside those of another build."""

from collections.abc import Callable

from measure import print_head, print_row

from .measures import Result, geometric_mean

Results = dict[str, Result]
TRAITS = ["family", "rows", "inputs", "outputs", "quality", "sampling"]


def _mean(key: str) -> Callable[[list[Result]], float]:
    return lambda results: geometric_mean([result[key] for result in results])


def _sum(key: str) -> Callable[[list[Result]], float]:
    return lambda results: sum(result[key] for result in results)


def _within(key: str, low: float, high: float) -> Callable[[list[Result]], float]:
    return lambda results: sum(low <= result[key] <= high for result in results)


COUNTS = {
    "over 1.25× the peer": _within("over peer", 1.25, float("inf")),
    "converged": _sum("converged"),
    "false claims": _sum("false claim"),
    "true reports": _within("reported over true", 0.5, 3),
    "wrong reasons": _sum("wrong reason"),
    "98% inside": _within("inside", 0.98, 1),
    "wild": _sum("wild"),
    "std covers": _within("within 3 std", 0.9, 1),
    "std is tight": _within("std over error", 0, 5),
}
RATIOS = {"error": _mean("error"), "size": _mean("parameters"), "time": _sum("seconds")}


def print_tables(title: str, results: Results, other: Results | None) -> None:
    """With another build, its counts stand in brackets, and the last columns are ours over its."""
    names = [name for name in results if other is None or name in other]
    ratios = [f"{name}, over theirs" for name in RATIOS if other]
    print_head(title, "problems", "count", "error over the best peer's", "seconds", *COUNTS, *ratios)
    groups = {"all": names} | {
        f"{trait}: {value}": [name for name in names if results[name][trait] == value]
        for trait in TRAITS
        for value in sorted({results[name][trait] for name in names})
    }
    for label, group in groups.items():
        ours, theirs = [results[name] for name in group], other and [other[name] for name in group]
        cells = [label, len(group), f"{_mean('over peer')(ours):.2f}", f"{_sum('seconds')(ours):.1f}"]
        cells += [f"{count(ours)} ({count(theirs)})" if theirs else count(ours) for count in COUNTS.values()]
        print_row(cells + [f"{total(ours) / total(theirs):.2f}" for total in RATIOS.values() if theirs])
