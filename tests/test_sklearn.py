"""The scikit-learn regressor."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pounet


@parametrize_with_checks([pounet.sklearn.POURegressor()])
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_pipelines_searches_names_and_spreads(rng):
    x = pd.DataFrame(rng.random((300, 2)), columns=["a", "b"])
    y = np.column_stack([x.a**3 * x.b, x.a + x.b])
    pipeline = make_pipeline(
        StandardScaler().set_output(transform="pandas"), pounet.sklearn.POURegressor(cells=1)
    )
    search = GridSearchCV(pipeline, {"pouregressor__degree": [1, 4]}, cv=3).fit(x, y)
    values, spreads = search.best_estimator_.predict(x, return_std=True)
    assert search.best_params_ == {"pouregressor__degree": 4}
    assert search.best_estimator_[-1].model_.input_names == ["a", "b"]
    assert values.shape == spreads.shape == y.shape
    np.testing.assert_allclose(values, y, atol=1e-8)
