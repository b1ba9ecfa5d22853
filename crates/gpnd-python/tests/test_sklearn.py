"""scikit-learn's conventions."""

import numpy as np
from gpnd.sklearn import NoveltyDetector
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import sheet, vectors


def test_it_passes_the_checks_of_scikit_learn() -> None:
    results = check_estimator(NoveltyDetector())
    assert "check_outliers_train" in {result["check_name"] for result in results if result["status"] == "passed"}


def test_a_pipeline_keeps_the_rate_and_finds_a_broken_sum() -> None:
    pipeline = make_pipeline(StandardScaler(), NoveltyDetector(false_alarm_rate=0.1)).fit(vectors(300, 0))
    assert 0.03 < np.mean(pipeline.predict(vectors(500, 1)) == -1) < 0.17
    assert (pipeline.predict(vectors(20, 2) + [0, 0, 1]) == -1).all()


def test_a_frame_keeps_its_categories() -> None:
    estimator, new = NoveltyDetector(settings={"ignore": "is_wet"}).fit(sheet(150, 0)), sheet(20, 1)
    assert estimator.detector_.columns["is_wet"] == "ignored" and list(estimator.feature_names_in_) == list(new)
    np.testing.assert_array_equal(estimator.predict(new) == -1, estimator.detector_.score(new).is_novel)
    swapped = new.assign(machine=new.machine.map({"mill": "lathe", "lathe": "mill"}))
    assert (estimator.predict(swapped) == -1).all()


def test_a_search_reaches_its_settings_and_there_is_no_fit_predict() -> None:
    grid = {"false_alarm_rate": [0.05, 0.3], "keep_outliers": [True]}
    search = GridSearchCV(NoveltyDetector(), grid, scoring=lambda it, rows: -it.predict(rows).mean(), cv=2)
    assert search.fit(vectors(200, 0)).best_estimator_.detector_.false_alarm_rate == 0.3
    assert not hasattr(NoveltyDetector(), "fit_predict")
