"""What a fit achieved."""

from dataclasses import dataclass, field

from . import _core


@dataclass(frozen=True)
class OutputReport:
    """The errors of one output."""

    name: str
    error: float
    """RMS error, scaled as the tolerance is."""
    max_error: float
    """The largest error, scaled as the tolerance is."""
    abs_error: float
    """RMS error in the output's units."""
    abs_max_error: float
    """The largest error in the output's units."""
    noise: float
    """The estimated standard deviation of the noise in the data, in the output's units."""
    error_near_rows: float | None = None
    """Where most of the error lies between uneven rows: the scaled RMS error at points like them."""


@dataclass(frozen=True)
class History:
    """The losses by epoch: the mean squared error over the variance, averaged over the outputs."""

    training: tuple[float, ...] = field(repr=False)
    """On the training rows, as each epoch met them."""
    validation: tuple[float, ...] = field(repr=False)
    """At the end of each epoch, on the rows that the report's errors come from."""


@dataclass(frozen=True)
class Report:
    """The outcome of a fit.

    Scaled errors are divided by the output's standard deviation, unless ``atol`` was given without
    ``tol``: then they are in the output's units.
    """

    converged: bool
    """Whether every output met the tolerance."""
    stop_reason: str
    """tolerance, noise_floor, too_few_rows, empty_domain, thin_rows, max_params, max_calls, fixed_size,
    bounds, epochs, diverged, rounding, stalled, time_limit or stopped."""
    error: float
    """The scaled RMS error of the worst output."""
    max_error: float
    """The largest scaled error of any output."""
    outputs: tuple[OutputReport, ...]
    tol: float | None
    atol: tuple[float, ...] | None
    norm: str
    validation: str
    """The errors' source: holdout, given_rows, cross_validation, training_rows, fresh_points,
    finer_solution or source."""
    rows: int
    dropped_rows: int
    calls: int | None
    """Points at which a function was evaluated in this run."""
    n_params: int
    cells: int
    degree: int
    """The highest total degree of any cell."""
    breaks: tuple[float, ...]
    """In a spline model of one input, every place where two pieces meet."""
    kinks: tuple[float, ...]
    """The breaks where the slope jumps and the value does not."""
    jumps: tuple[float, ...]
    """The breaks where the value jumps."""
    history: History | None
    """The losses by epoch, if a net of a given size was trained."""
    seconds: float
    _text: str = field(repr=False, compare=False)
    log_inputs: tuple[str, ...] = ()
    """The inputs that the net sees on a log scale."""
    outliers: tuple[int, ...] = ()
    """The rows that were left out: those far beyond all others, and those that a robust fit found."""
    empty_part: str | None = None
    """Where the given domain has no rows, if that is why the fit fell short."""
    unknowns: int | None = None
    """For a PDE, as the next five are: the size of its linear system."""
    energy: float | None = None
    fluxes: tuple[float, ...] = ()
    """For each boundary entry, the integral of ``k ∂u/∂n``, with the normal outward."""
    flux_errors: tuple[float, ...] = ()
    zero_mean: bool = False
    """Whether ``u`` is fixed only up to a constant, which was chosen to make its mean zero."""
    true_error: float | None = None
    """The RMS distance from ``exact``, scaled as the tolerance is."""

    @property
    def noise(self) -> float | tuple[float, ...]:
        """The estimated standard deviation of the noise: a number, or one for each of several outputs."""
        each = tuple(output.noise for output in self.outputs)
        return each if len(each) > 1 else each[0]

    def __str__(self) -> str:
        return self._text


def report_of(model: _core.Model) -> Report:
    import json  # Not at the top, so that importing the package stays quick.

    fields = json.loads(model.report_json())
    fields["outputs"] = tuple(OutputReport(**output) for output in fields["outputs"])
    fields["atol"] = fields["atol"] and tuple(fields["atol"])
    history = fields.get("history")
    fields["history"] = history and History(tuple(history["training"]), tuple(history["validation"]))
    if solution := fields.pop("solution", None):
        fields |= solution | {name: tuple(solution[name]) for name in ("fluxes", "flux_errors")}
    fields |= {name: tuple(fields.get(name, ())) for name in ("log_inputs", "outliers")}
    breaks = fields.pop("breaks")
    for name, kinds in [("breaks", ("smooth", "kink", "jump")), ("kinks", ("kink",)), ("jumps", ("jump",))]:
        fields[name] = tuple(at["x"] for at in breaks if at["continuity"] in kinds)
    return Report(**fields, _text=model.report_text())
