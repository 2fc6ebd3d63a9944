"""Partition of unity networks: small, fast, differentiable models fitted to a tolerance.

>>> import numpy as np, pounet
>>> x = np.linspace(0, 1, 200)
>>> model = pounet.fit(x, np.sin(5 * x), tol=1e-8)
>>> round(model(0.3), 6)
0.997495
"""

from ._approximate import Samples, approximate
from ._core import __version__, instruction_set
from ._fit import fit
from ._making import Progress, ToleranceWarning
from ._model import Extrema, Model, load
from ._report import History, OutputReport, Report
from ._solve import solve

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
    "instruction_set",
    "load",
    "solve",
]
