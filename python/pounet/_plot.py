"""Draws a model's panels with matplotlib, and describes it in HTML."""

import html
from typing import Any

import numpy as np

from ._report import Report

_PANEL_INCHES = (5.0, 3.6)


def draw(panels: list[dict[str, Any]], columns: int) -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("plot needs matplotlib: pip install 'pounet[plot]'") from error
    rows = -(-len(panels) // columns)
    figure = plt.figure(figsize=np.multiply(_PANEL_INCHES, (columns, rows)), layout="constrained")
    for place, panel in enumerate(panels, 1):
        _draw_panel(figure.add_subplot(rows, columns, place), panel)
    return figure


def _draw_panel(axes: Any, panel: dict[str, Any]) -> None:
    if colours := panel["map"]:
        image = axes.imshow(
            np.array(colours["rows"], dtype=float),
            extent=np.ravel(colours["ranges"]),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
        )
        if not colours["is_nominal"]:
            axes.figure.colorbar(image)
    for series in panel["series"]:
        (x, y), label = np.transpose(series["points"]), series["name"] or None
        match series["style"]:
            case "dots":
                axes.plot(x, y, ".", color="0.55", markersize=3, label=label)
            case "band":
                axes.fill_between(x[::2], y[::2], y[1::2], alpha=0.2, linewidth=0, label=label)
            case "rules":
                axes.vlines(x, 0, 1, "0.75", "dashed", linewidth=0.8, transform=axes.get_xaxis_transform())
            case _:
                axes.plot(x, y, label=label)
    if any(series["name"] for series in panel["series"]):
        axes.legend()
    axes.set_yscale("linear" if panel["scale"] == "linear" else "log")
    # Names are the user's text, and never mathematics.
    plain = {"parse_math": False, "usetex": False}
    axes.set_title(panel["title"], **plain)
    axes.set_xlabel(panel["labels"][0], **plain)
    axes.set_ylabel(panel["labels"][1], **plain)


def summary(kind: str, report: Report, domain: dict[str, tuple[float, float]]) -> str:
    def table(head: list[str], rows: list[list[str]]) -> str:
        lines = [("th", head), *(("td", row) for row in rows)]
        cells = ("".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) for tag, row in lines)
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"

    outcome = "converged" if report.converged else f"stopped by {report.stop_reason.replace('_', ' ')}"
    inputs = [[name, f"{low:.6g}", f"{high:.6g}"] for name, (low, high) in domain.items()]
    outputs = [[each.name, f"{each.abs_error:.3g}", f"{each.abs_max_error:.3g}"] for each in report.outputs]
    # This class keeps a notebook from reading dollar signs as mathematics.
    return (
        f'<div class="mathjax_ignore tex2jax_ignore"><b>pounet.Model</b>: {kind}, {report.cells} cells, '
        f"{report.n_params} parameters; {outcome}"
        f"{table(['input', 'from', 'to'], inputs)}"
        f"{table(['output', 'RMS error', 'largest error'], outputs)}</div>"
    )
