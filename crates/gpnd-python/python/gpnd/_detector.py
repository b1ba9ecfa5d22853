"""The detector."""

import html
import json
import os
import pathlib
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias

import numpy as np

from . import _native
from ._data import Data, Path, as_pandas, dataset, samples_for
from ._findings import Drift, Evaluation, Event, OperatingPoint, Reason, Suspect, TradeOff
from ._live import Live
from ._progress import Bars
from ._scores import OnError, Scores, log, scores_of, warn, with_notes_logged

Names: TypeAlias = str | int | Iterable[object]
Labels: TypeAlias = Path | Iterable[object]

# Kinds of column that need no remark.
EXPECTED_KINDS = {"number", "category", "time", "ignored"}


class Detector:
    """A fitted model with its threshold, from `fit` or `load`. It never changes, and threads can share it.

    Data is a path as the `gpnd` command takes it, a frame, a dict, an array of (N, D) vectors or of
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
        false_alarm_rate: float | None = None,
        false_alarms: str | None = None,
        model: str | None = None,
        time: str | None = None,
        window: int | None = None,
        by: str | None = None,
        given: Names | None = None,
        backbone: Path | None = None,
        size: int | None = None,
        keep_outliers: bool | None = None,
        seed: int | np.integer[Any] | None = None,
        bgr: bool = False,
        labels: Labels | None = None,
        classes: Names | None = None,
        groups: Labels | None = None,
        columns: Names | None = None,
        ignore: Names | None = None,
        calibration: Data | None = None,
        known_defects: Data | None = None,
        mask: Path | None = None,
        checkpoint: Path | None = None,
        device: str = "cpu",
        progress: bool = True,
        **settings: Any,
    ) -> Self:
        """Learns from normal samples, and sets the threshold on samples that the model has not seen.

        Args:
            false_alarm_rate: The share of normal samples to flag. By default 0.05, or the least that few can keep.
            false_alarms: For a log, how often a false event may come, such as "1/week".
            model: "patches", "series", "neighbours" or "autoencoder". By default the data decides.
            time: A log's column of times, or "none" if the order of the rows means nothing.
            window: The most rows of a log that are compared at once.
            by: The column that names each row's machine or product.
            given: Columns that help to predict the others, and are never blamed.
            backbone: A pretrained network's name or folder, or "none".
            size: The side in pixels that images are resized to.
            keep_outliers: Learn even the samples that score far beyond the rest.
            seed: The source of all randomness.
            bgr: Whether arrays of pictures have OpenCV's order of channels.
            labels: Each sample's class, a file of them, or a frame's column. Subfolders give their own.
            classes: Fit on these classes only.
            groups: Each sample's part or lot, a file of them, a frame's column, a pattern in the paths, or "none".
            columns: Fit on these columns only.
            ignore: Do not fit on these columns.
            calibration: Set the threshold from these normal samples, and not from a part of `data`.
            known_defects: Log their `trade_off`. They are not learned.
            mask: An image file that is white where images are to be judged.
            checkpoint: A file that lets the same call go on after an interruption. Delete it afterwards.
            device: "cpu", "cuda" or "cuda:N": where networks train and then score. A GPU needs a build with CUDA.
            progress: Whether long work shows a bar.
            settings: The others in the guide's table, such as `epochs`.
        """
        named: dict[str, Any] = {
            "false_alarm_rate": false_alarm_rate,
            "false_alarms": false_alarms,
            "model": model,
            "time": time,
        }
        named |= {"window": window, "by": by, "backbone": backbone, "size": size}
        named |= {"keep_outliers": keep_outliers, "seed": seed, "given": None if given is None else _names(given)}
        settings |= {name: value for name, value in named.items() if value is not None}
        normal = _normal(data, labels, classes, groups, bgr)
        if columns is not None:
            normal = normal.keep_columns(_names(columns))
        if ignore is not None:
            normal = normal.ignore_columns(_names(ignore))
        apart = None if calibration is None else _normal(calibration, classes=classes, bgr=bgr)
        encoded = [(name, json.dumps(value, default=_plain)) for name, value in settings.items()]
        with Bars(progress) as show:
            detector = cls(_native.Detector.fit(normal, encoded, apart, mask, checkpoint, device, show))
            for index, name, score, reasons in detector._native.suspects(normal, show):
                detector.suspects.append(Suspect(index, name, score, [Reason(*fields) for fields in reasons]))
        unused = [f"{name} ({kind})" for name, kind in detector.columns.items() if kind not in EXPECTED_KINDS]
        if unused:
            warn("These columns are not fitted on: " + ", ".join(unused))
        return detector._with_notes_logged(known_defects, bgr)

    def score(
        self,
        data: Data,
        *,
        reasons: bool = False,
        heat_maps: bool = False,
        events: bool = False,
        bgr: bool = False,
        on_error: OnError = "raise",
        progress: bool = True,
    ) -> Scores:
        """Judges each sample. A single one needs no list around it. For a log's rows as they come, use `live`.

        Args:
            reasons: Also give each row's columns that are most to blame.
            heat_maps: Also give each image's `heat` and `regions`.
            events: Also give a log's `events`.
            bgr: Whether arrays of pictures have OpenCV's order of channels.
            on_error: Whether a sample that cannot be read raises an error, or is flagged as novel with its `error`.
        """
        options = {"reasons": reasons, "heat_maps": heat_maps, "events": events, "bgr": bgr, "progress": progress}
        return scores_of(self._native, self._native, data, on_error=on_error, **options)

    def live(self, state: bytes | None = None) -> Live:
        """A new stream, or the one whose `to_bytes` gave this `state`."""
        return Live(self._native, state)

    def events(self, data: Data, *, progress: bool = True) -> list[Event]:
        """A log's runs of novel rows, each with its times and the columns to blame."""
        return self.score(data, events=True, progress=progress).events or []

    def drift(self, data: Data, *, bgr: bool = False, progress: bool = True) -> Drift | None:
        """Where the source of these samples changed, if it did. Give the oldest first."""
        with Bars(progress) as show:
            return Drift._of(self._native.drift(with_notes_logged(dataset(data, bgr)), show))

    def evaluate(
        self,
        data: Data,
        *,
        labels: Labels | None = None,
        normal: Names = (),
        defects: bool = False,
        report: Path | None = None,
        bgr: bool = False,
        progress: bool = True,
    ) -> Evaluation:
        """Counts false alarms and misses, as `gpnd eval` does.

        Args:
            labels: As for `fit`. Without any, every sample counts as normal.
            normal: The normal classes, if their names do not show them.
            defects: Whether every sample is novel.
            report: Also write a page with curves and pictures here.
        """
        samples, classes = _normal(data, labels, bgr=bgr), None if defects else _names(normal)
        with Bars(progress) as show:
            encoded, text, page = self._native.evaluate(samples, classes, report is not None, show)
        if report is not None and page is not None:
            pathlib.Path(report).write_text(page, encoding="utf-8")
        figures = json.loads(encoded)
        return Evaluation(figures["false_alarm_rate"], figures["misses"]["rate"], figures.get("auroc"), figures, text)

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
        bgr: bool = False,
        progress: bool = True,
    ) -> Self:
        """A detector with the same scores, whose p-values and threshold come from these other normal samples.

        Args:
            keep_outliers: Let even samples that score far beyond the rest set the threshold.
            force: Go ahead though the `detection_limits` become many times as large.
        """
        normal = _normal(data, classes=classes, groups=groups, bgr=bgr)
        with Bars(progress) as show:
            native = self._native.calibrate(normal, false_alarm_rate, keep_outliers, force, show)
        return type(self)(native)._with_notes_logged(known_defects, bgr)

    def update(self, data: Data, *, bgr: bool = False, progress: bool = True) -> Self:
        """A detector that has also learned these good photographs, or rows of a log. No score rises."""
        with Bars(progress) as show:
            return type(self)(
                self._native.update(with_notes_logged(samples_for(self._native, data, bgr)), show)
            )._with_notes_logged()

    def with_false_alarm_rate(self, rate: float) -> Self:
        """A detector that differs only in its threshold."""
        return type(self)(self._native.with_false_alarm_rate(rate))

    def with_false_alarms(self, rate: str) -> Self:
        """The same, for a log's rate of false events, such as "1/week"."""
        return type(self)(self._native.with_false_alarms(rate))

    def with_backbone_embedded(self, *, progress: bool = True) -> Self:
        """A detector whose file also holds its backbone's weights, for a machine without a network."""
        with Bars(progress) as show:
            return type(self)(self._native.with_backbone_embedded(show))

    def with_threshold(self, threshold: float) -> Self:
        """A detector that flags the scores above `threshold`, such as one from `trade_off`."""
        return type(self)(self._native.with_threshold(threshold))

    def trade_off(self, defects: Data, *, bgr: bool = False, progress: bool = True) -> TradeOff:
        """How many of these known defects it catches, and what other thresholds would do."""
        with Bars(progress) as show:
            encoded, text = self._native.trade_off(dataset(defects, bgr), show)
        table = json.loads(encoded)
        return TradeOff(table["defects"], table["caught"], [OperatingPoint(**row) for row in table["points"]], text)

    def save(self, path: Path) -> None:
        """Writes the file that `load`, the Rust crates and the command read. An old one is replaced all at once."""
        self._native.save(path)

    @classmethod
    def load(cls, path: Path, *, backbone: Path | None = None, device: str = "cpu") -> Self:
        """`backbone` is the folder of its weights, if they are neither where they were nor on the hub. It scores on
        the `device`, wherever it was fitted."""
        native = _native.Detector.load(path).to_device(device)
        return cls(native if backbone is None else native.with_backbone(backbone))

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        return self._native.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes, *, device: str = "cpu") -> Self:
        """As `load`, for a file's contents."""
        return cls(_native.Detector.from_bytes(data).to_device(device))

    def export(self, path: Path, *, progress: bool = True) -> None:
        """Writes an ONNX graph, from samples to their scores and p-values."""
        with Bars(progress) as show:
            self._native.export(path, show)

    @property
    def id(self) -> str | None:
        """The SHA-256 of its file: the one that it was loaded from, or else the one that `save` writes."""
        return self._native.id()

    @property
    def parent_id(self) -> str | None:
        """That of the detector that it was updated or calibrated from."""
        return self._native.parent_id()

    @property
    def gpnd_version(self) -> str | None:
        """The version that made it, unless its file is too old to say."""
        return self._native.gpnd_version()

    @property
    def plan(self) -> str | None:
        """What the fit decided, and why."""
        return self._native.plan()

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

    def _repr_html_(self) -> str:
        limits = [f"{name}: {size or 'none'}" for name, size in self.detection_limits.items()]
        parts = {"Plan": self.plan, "The least faults that it catches nine times in ten": "\n".join(limits)}
        shown = [f"<b>{title}</b><pre>{html.escape(text)}</pre>" for title, text in parts.items() if text]
        return f"<p><code>{html.escape(repr(self))}</code></p>" + "".join(shown)

    def __repr__(self) -> str:
        return f"<gpnd.Detector threshold={self.threshold:.4g} false_alarm_rate={self.false_alarm_rate}>"

    def _with_notes_logged(self, known_defects: Data | None = None, bgr: bool = False) -> Self:
        warn(*self.notes)
        if known_defects is not None:
            log.warning(self.trade_off(known_defects, bgr=bgr, progress=False))
        return self


def _normal(
    data: Any,
    labels: Labels | None = None,
    classes: Names | None = None,
    groups: Labels | None = None,
    bgr: bool = False,
) -> _native.Dataset:
    data = as_pandas(data)
    samples = dataset(data, bgr)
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
    return with_notes_logged(samples if classes is None else samples.keep_classes(_names(classes)))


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
