"""The detector."""

import json
import logging
import os
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias

import numpy as np

from . import _native
from ._data import Data, Path, dataset
from ._progress import Bars
from ._scores import OperatingPoint, Reason, Region, Scores, Suspect, TradeOff

Names: TypeAlias = str | int | Iterable[object]
Labels: TypeAlias = Path | Iterable[object]

log = logging.getLogger("gpnd")

# Kinds of column that need no remark.
EXPECTED_KINDS = {"number", "category", "time", "ignored"}


class Detector:
    """A fitted model with its threshold, from `fit` or `load`. It never changes, and threads can share it.

    Data is a path as the `gpnd` command takes it, a pandas frame, an array of (N, D) vectors or of
    (N, H, W) or (N, H, W, C) images, or a list of images: Pillow's, arrays or paths.

    A file that the system refuses raises OSError, and whatever else cannot be used raises `gpnd.Error`.
    """

    def __init__(self, native: _native.Detector) -> None:
        self._native = native
        self.suspects: list[Suspect] = []
        """After a fit, the ten samples that are most likely not to be normal. A file does not keep them."""

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        labels: Labels | None = None,
        classes: Names | None = None,
        groups: Labels | None = None,
        columns: Names | None = None,
        ignore: Names | None = None,
        calibration: Data | None = None,
        known_defects: Data | None = None,
        mask: Path | None = None,
        checkpoint: Path | None = None,
        progress: bool = True,
        **settings: Any,
    ) -> Self:
        """Learns from normal samples, and sets the threshold on samples that the model has not seen.

        Args:
            labels: Each sample's class, a file of them, or a frame's column. Subfolders give their own.
            classes: Fit on these classes only.
            groups: Each sample's part or lot, a file of them, a frame's column, a pattern in the paths, or "none".
            columns: Fit on these columns only.
            ignore: Do not fit on these columns.
            calibration: Set the threshold from these normal samples, and not from a part of `data`.
            known_defects: Log their `trade_off`. They are not learned.
            mask: An image file that is white where images are to be judged.
            checkpoint: A file that lets the same call go on after an interruption. Delete it afterwards.
            progress: Whether long work shows a bar.
            settings: Those of the guide's table, such as `false_alarm_rate`, `model` and `seed`.
        """
        normal = _normal(data, labels, classes, groups)
        if columns is not None:
            normal = normal.keep_columns(_names(columns))
        if ignore is not None:
            normal = normal.ignore_columns(_names(ignore))
        apart = None if calibration is None else _normal(calibration, classes=classes)
        encoded = [(name, json.dumps(value, default=_plain)) for name, value in settings.items()]
        with Bars(progress) as show:
            detector = cls(_native.Detector.fit(normal, encoded, apart, mask, checkpoint, show))
            for index, name, score, reasons in detector._native.suspects(normal, show):
                detector.suspects.append(Suspect(index, name, score, [Reason(*fields) for fields in reasons]))
        unused = [f"{name} ({kind})" for name, kind in detector.columns.items() if kind not in EXPECTED_KINDS]
        if unused:
            log.warning("These columns are not fitted on: %s", ", ".join(unused))
        return detector._with_notes_logged(known_defects)

    def score(self, data: Data, *, reasons: bool = False, heat_maps: bool = False, progress: bool = True) -> Scores:
        """Judges each sample. One that cannot be read raises an error that names it.

        Args:
            reasons: Also give each row's columns that are most to blame.
            heat_maps: Also give each image's `heat` and `regions`.
        """
        samples, classes = _with_notes_logged(dataset(data)), self.classes
        with Bars(progress) as show:
            (score, p_value, is_novel, label), rows, maps = self._native.score(samples, reasons, heat_maps, show)
        heat, regions = None, None
        if heat_maps:
            heat = np.frombuffer(bytearray().join(values for values, _ in maps), np.float32)
            heat = heat.reshape(len(maps), *self._native.dims()[1:])
            regions = [[Region(*fields) for fields in found] for _, found in maps]
        return Scores(
            id=samples.ids(),
            score=np.array(score, np.float64),
            p_value=np.array(p_value, np.float64),
            is_novel=np.array(is_novel, np.bool_),
            label=[None if index is None else classes[index] for index in label] if classes else None,
            reasons=[[Reason(*fields) for fields in row] for row in rows] if reasons else None,
            heat=heat,
            regions=regions,
            index=getattr(data, "index", None) if hasattr(data, "iloc") else None,
        )

    def calibrate(
        self,
        data: Data,
        *,
        false_alarm_rate: float | None = None,
        classes: Names | None = None,
        groups: Labels | None = None,
        known_defects: Data | None = None,
        keep_outliers: bool = False,
        force: bool = False,
        progress: bool = True,
    ) -> Self:
        """A detector with the same scores, whose p-values and threshold come from these other normal samples.

        Args:
            keep_outliers: Let even samples that score far beyond the rest set the threshold.
            force: Go ahead though the `detection_limits` become many times as large.
        """
        normal = _normal(data, classes=classes, groups=groups)
        with Bars(progress) as show:
            native = self._native.calibrate(normal, false_alarm_rate, keep_outliers, force, show)
        return type(self)(native)._with_notes_logged(known_defects)

    def update(self, data: Data, *, progress: bool = True) -> Self:
        """A detector that has also learned these good photographs. No score rises, and the threshold stays."""
        with Bars(progress) as show:
            return type(self)(self._native.update(_with_notes_logged(dataset(data)), show))._with_notes_logged()

    def with_false_alarm_rate(self, rate: float) -> Self:
        """A detector that differs only in its threshold."""
        return type(self)(self._native.with_false_alarm_rate(rate))

    def with_threshold(self, threshold: float) -> Self:
        """A detector that flags the scores above `threshold`, such as one from `trade_off`."""
        return type(self)(self._native.with_threshold(threshold))

    def trade_off(self, defects: Data, *, progress: bool = True) -> TradeOff:
        """How many of these known defects it catches, and what other thresholds would do."""
        with Bars(progress) as show:
            encoded, text = self._native.trade_off(dataset(defects), show)
        table = json.loads(encoded)
        return TradeOff(table["defects"], table["caught"], [OperatingPoint(**row) for row in table["points"]], text)

    def save(self, path: Path) -> None:
        """Writes the file that `load`, the Rust crates and the command read. An old one is replaced all at once."""
        self._native.save(path)

    @classmethod
    def load(cls, path: Path, *, backbone: Path | None = None) -> Self:
        """`backbone` is the folder of its weights, if they are neither where they were nor on the hub."""
        native = _native.Detector.load(path)
        return cls(native if backbone is None else native.with_backbone(backbone))

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        return self._native.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """As `load`, for a file's contents."""
        return cls(_native.Detector.from_bytes(data))

    def export(self, path: Path, *, progress: bool = True) -> None:
        """Writes an ONNX graph, from samples to their scores and p-values."""
        with Bars(progress) as show:
            self._native.export(path, show)

    @property
    def threshold(self) -> float:
        """The score above which a sample is novel."""
        return self._native.threshold()

    @property
    def false_alarm_rate(self) -> float | None:
        """The rate that the threshold was set for, or None if it was set directly."""
        return self._native.false_alarm_rate()

    @property
    def classes(self) -> list[str]:
        """Those that it tells apart, if its method uses labels."""
        return self._native.classes()

    @property
    def columns(self) -> dict[str, str]:
        """What it made of each column of a table. Only a "number" or a "category" is fitted on."""
        return {column["name"]: column["kind"] for column in json.loads(self._native.columns())}

    @property
    def detection_limits(self) -> dict[str, float | None]:
        """The least shift of each column, in its own units, or the side of a "spot" in an image's own pixels, that it
        catches nine times in ten. None if no size is. It is empty after a change of the threshold alone."""
        return {limit["column"] or "spot": limit["size"] for limit in json.loads(self._native.detection_limits())}

    @property
    def notes(self) -> list[str]:
        """What the fit or calibration found out, such as samples that it left out. A file does not keep them."""
        return self._native.notes()

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<gpnd.Detector threshold={self.threshold:.4g} false_alarm_rate={self.false_alarm_rate}>"

    def _with_notes_logged(self, known_defects: Data | None = None) -> Self:
        for note in self.notes:
            log.warning(note)
        if known_defects is not None:
            log.warning(self.trade_off(known_defects, progress=False))
        return self


def _normal(
    data: Any, labels: Labels | None = None, classes: Names | None = None, groups: Labels | None = None
) -> _native.Dataset:
    samples = dataset(data)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        labels, groups = (data[it] if isinstance(it, str) and it in data else it for it in (labels, groups))
        # Otherwise every row of a new lot would be novel.
        own = [name for it in (labels, groups) if (name := getattr(it, "name", None)) is not None and name in data]
        samples = samples.ignore_columns(_names(own))
    if isinstance(labels, str | os.PathLike):
        samples = samples.with_labels_from(labels)
    elif labels is not None:
        samples = samples.with_labels(_names(labels))
    if isinstance(groups, str | os.PathLike):
        samples = samples.with_groups_from(os.fspath(groups))
    elif groups is not None:
        samples = samples.with_groups(_names(groups))
    return _with_notes_logged(samples if classes is None else samples.keep_classes(_names(classes)))


def _with_notes_logged(samples: _native.Dataset) -> _native.Dataset:
    for note in samples.notes():
        log.warning("%s: %s", samples.origin(), note)
    return samples


def _names(names: Names) -> list[str]:
    """A tensor's items would print as `tensor(7)`, and those of its list do not."""
    items = names.tolist() if hasattr(names, "tolist") else names
    return [str(items)] if isinstance(items, str | int) else [str(item) for item in items]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a setting is a number, a string or a path, not {value!r}")
