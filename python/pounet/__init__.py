"""Partition of unity networks: small, fast, differentiable models fitted to a tolerance.

>>> import numpy as np, pounet
>>> x = np.linspace(0, 1, 200)
>>> model = pounet.fit(x, np.sin(5 * x), tol=1e-8)
>>> round(model(0.3), 6)
0.997495
"""

from ._approximate import Samples, approximate
from ._core import __version__, instruction_set
from ._fit import fit, fit_grid
from ._making import Progress, ToleranceWarning
from ._model import Extrema, Model, load
from ._report import History, OutputReport, Report
from ._solve import solve


def __getattr__(name: str) -> object:
    """Imports the parts that need another package only when they are asked for."""
    if name in ("sklearn", "dask"):
        import importlib

        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Extrema",
    "History",
    "Model",
    "OutputReport",
    "Progress",
    "Report",
    "Samples",
    "ToleranceWarning",
    "__version__",
    "approximate",
    "fit",
    "fit_grid",
    "instruction_set",
    "load",
    "solve",
]
