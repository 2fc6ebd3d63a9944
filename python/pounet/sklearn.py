"""A regressor for scikit-learn, which pounet does not otherwise need."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arguments import as_array
from ._fit import fit

__all__ = ["POURegressor"]


class POURegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A partition of unity network. The parameters are those of :func:`pounet.fit`.

    Args:
        options: Any further options of :func:`pounet.fit`.
        random_state: The seed.
        n_jobs: Threads: one for each core unless given.

    Attributes:
        model_: The :class:`pounet.Model`, with its report, derivatives and export.
    """

    def __init__(
        self,
        *,
        tol: float | None = None,
        max_params: int | None = None,
        partition: Any = None,
        cells: int | None = None,
        degree: int | None = None,
        robust: bool = False,
        outside: Any = "linear",
        options: dict[str, Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.tol = tol
        self.max_params = max_params
        self.partition = partition
        self.cells = cells
        self.degree = degree
        self.robust = robust
        self.outside = outside
        self.options = options
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "POURegressor":
        """Fits the model. ``y`` has shape ``(n,)`` or ``(n, k)``."""
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=np.float64)
        names, options = getattr(self, "feature_names_in_", None), self.get_params(deep=False)
        state, extra = options.pop("random_state"), options.pop("options") or {}
        del options["n_jobs"]
        options["seed"] = state.randint(2**31) if isinstance(state, np.random.RandomState) else state
        if sample_weight is not None:
            weights = as_array("sample_weight", sample_weight)
            options["weights"] = np.full(len(X), weights) if weights.ndim == 0 else weights
        options["validate"] = bool(np.any(X[0] != X))
        inputs = X if names is None else dict(zip(names, X.T, strict=True))
        self.model_ = fit(inputs, y, threads=self._threads(), **(options | extra))
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The outputs and, if asked, the standard deviation of the function about them."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        values = self.model_(X, self._threads())
        return (values, self.model_.std(X, self._threads())) if return_std else values

    def _threads(self) -> int | None:
        return self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
