"""The detector as one of scikit-learn's. It needs scikit-learn 1.6."""

from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ._detector import Detector, Labels

__all__ = ["NoveltyDetector"]


class NoveltyDetector(OutlierMixin, BaseEstimator):
    """Learns from normal rows, and predicts -1 for a novel row and 1 for a normal one.

    A frame may have categories, times and missing cells. The false-alarm rate holds for new rows, and
    not for those of the fit, which score too low.

    Parameters
    ----------
    false_alarm_rate : float, default=None
        The share of normal rows to flag. By default 0.05, or the least that few rows can keep.
    random_state : int, RandomState or None, default=0
        The source of all randomness.
    model, keep_outliers, by, given, time, window, width, latent, epochs : default=None
        As for `gpnd.Detector.fit`.
    settings : dict, default=None
        Its other arguments, such as `{"ignore": "serial"}`.

    Attributes
    ----------
    detector_ : gpnd.Detector
        The model, for p-values, reasons and saving.
    offset_ : float
        `decision_function` is `score_samples` less this.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    """

    def __init__(
        self,
        *,
        false_alarm_rate: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
        model: str | None = None,
        keep_outliers: bool | None = None,
        by: str | None = None,
        given: list[str] | None = None,
        time: str | None = None,
        window: int | None = None,
        width: int | None = None,
        latent: int | None = None,
        epochs: int | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.random_state = random_state
        self.model = model
        self.keep_outliers = keep_outliers
        self.by = by
        self.given = given
        self.time = time
        self.window = window
        self.width = width
        self.latent = latent
        self.epochs = epochs
        self.settings = settings

    def fit(self, X: Any, y: Any = None, groups: Labels | None = None) -> Self:
        """Takes every row as normal, and ignores `y`. `groups` names each row's part or lot."""
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings: dict[str, Any] = {"seed": seed, "progress": False}
        for name, value in self.get_params(deep=False).items():
            if value is not None and name not in ("random_state", "settings"):
                settings[name] = value
        rows = self._rows(X, reset=True, ensure_min_samples=3, ensure_min_features=2)
        self.detector_ = Detector.fit(rows, groups=groups, **settings | (self.settings or {}))
        self.offset_ = -self.detector_.threshold
        return self

    @property
    def fit_predict(self) -> NoReturn:
        """There is none, as for `LocalOutlierFactor(novelty=True)`."""
        raise AttributeError("the rows of a fit score too low: predict on new ones, or read detector_.suspects")

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """The opposite of gpnd's score, so lower is more novel."""
        check_is_fitted(self, "detector_")
        return -self.detector_.score(self._rows(X, reset=False), progress=False).score

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Negative for a novel row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int_]:
        """-1 for a novel row, and 1 for a normal one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _rows(self, X: Any, **options: Any) -> Any:
        return validate_data(self, X, skip_check_array=hasattr(X, "columns"), **options)
