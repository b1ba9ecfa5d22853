"""What a detector says of its samples."""

import html
import logging
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._data import samples_for
from ._findings import Event, Reason, Region
from ._progress import Bars

OnError: TypeAlias = Literal["raise", "flag"]

log = logging.getLogger("gpnd")


@dataclass(frozen=True, eq=False)
class Scores:
    """One entry for each sample, in order. What was not asked for, or does not apply, is None."""

    id: list[str] = field(repr=False)
    """An image's path, or else the sample's position."""
    score: NDArray[np.float64]
    """Higher is more novel."""
    p_value: NDArray[np.float64]
    """The share of normal samples that score at least this high."""
    is_novel: NDArray[np.bool_]
    label: list[str | None] | None = field(repr=False)
    """The class, from a method with labels. It is None for a novel sample."""
    reasons: list[list[Reason]] | None = field(repr=False)
    """The columns that are most to blame."""
    heat: NDArray[np.float32] | None = field(repr=False)
    """(N, H, W), at the model's size. Nine normal images in ten stay below 1 everywhere."""
    regions: list[list[Region]] | None = field(repr=False)
    """The defects of a novel image, worst first. If only its layout is wrong, the first is the whole image."""
    index: Any = field(repr=False)
    """That of a pandas frame or series."""
    threshold: float = np.nan
    events: list[Event] | None = field(default=None, repr=False)
    """Those of a log. From a live stream, the ones that these rows ended."""
    error: list[str | None] | None = field(default=None, repr=False)
    """With `on_error="flag"`, why a sample could not be scored. It is then novel, with NaN for a score."""
    _detector: _native.Detector | None = field(default=None, repr=False)
    _pictures: _native.Dataset | None = field(default=None, repr=False)
    _model_id: str | None = field(default=None, repr=False)

    @property
    def model_id(self) -> str | None:
        """The detector's `id`."""
        return self._detector.id() if self._detector else self._model_id

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_detector": None, "_pictures": None, "_model_id": self.model_id}

    def _repr_html_(self) -> str:
        """The most novel samples, as pictures with their heat where those are still at hand."""
        ranked = [int(at) for at in np.argsort(-self.score, kind="stable") if not np.isnan(self.score[at])]
        heading = f"<p>{self.is_novel.sum()} of {len(self)} samples are above the threshold, {self.threshold:.4g}.</p>"
        if self._detector and self._pictures:
            with Bars(False) as show:
                page = self._detector.page(self._pictures, [(at, self.score[at]) for at in ranked], show)
            return f'{heading}<iframe sandbox srcdoc="{html.escape(page)}" width="100%" height="600"></iframe>'
        why = ["; ".join(map(str, self.reasons[at])) if self.reasons else "" for at in ranked[:10]]
        lines = [f"{self.score[at]:10.4g}  {self.id[at]}  {text}" for at, text in zip(ranked, why, strict=False)]
        return heading + "<pre>" + html.escape("\n".join(lines)) + "</pre>"

    def __len__(self) -> int:
        return len(self.score)

    def to_frame(self) -> Any:
        """A pandas frame of id, score, p_value and is_novel, with label, why and error where there are those.

        It has the index of the frame that was scored, so the two can be joined.
        """
        import pandas

        why = None if self.reasons is None else ["; ".join(map(str, row)) for row in self.reasons]
        columns = {name: getattr(self, name) for name in ["id", "score", "p_value", "is_novel", "label"]}
        columns |= {"why": why, "error": self.error}
        return pandas.DataFrame({name: cells for name, cells in columns.items() if cells is not None}, self.index)


def scores_of(
    detector: _native.Detector,
    scorer: _native.Detector | _native.Live,
    data: Any,
    *,
    reasons: bool,
    heat_maps: bool,
    events: bool,
    bgr: bool,
    on_error: OnError,
    progress: bool,
) -> Scores:
    if on_error not in ("raise", "flag"):
        raise _native.Error(f'on_error is "raise" or "flag", not {on_error!r}')
    samples, classes, dims = with_notes_logged(samples_for(detector, data, bgr)), detector.classes(), detector.dims()
    with Bars(progress) as show:
        results = scorer.score(samples, [reasons, heat_maps, events], on_error == "flag", show)
    warn(*results.notes)
    score, p_value, is_novel, label = results.verdicts
    heat, regions, errors = None, None, dict(results.errors)
    if heat_maps:
        maps, blank = results.heat_maps, np.full(dims[1:], np.nan, np.float32).tobytes()
        heat = np.frombuffer(bytearray().join(values or blank for values, _ in maps), np.float32)
        heat = heat.reshape(len(maps), *dims[1:])
        regions = [[Region(*fields) for fields in found] for _, found in maps]
    has_index = hasattr(data, "iloc") and len(data) == len(label)
    return Scores(
        id=samples.ids(),
        score=np.frombuffer(score, np.float64).copy(),
        p_value=np.frombuffer(p_value, np.float64).copy(),
        is_novel=np.frombuffer(is_novel, np.bool_).copy(),
        label=[None if index is None else classes[index] for index in label] if classes else None,
        reasons=[[Reason(*fields) for fields in row] for row in results.reasons] if reasons else None,
        heat=heat,
        regions=regions,
        index=data.index if has_index else None,
        threshold=detector.threshold(),
        events=Event._all_of(results.events) if events else None,
        error=[errors.get(at) for at in range(len(label))] if on_error == "flag" else None,
        _detector=detector,
        # Otherwise a list of results would keep every frame in memory.
        _pictures=samples if len(dims) == 3 and (heat_maps or samples.is_in_files()) else None,
    )


def warn(*messages: str) -> None:
    """They may quote any name, so control characters are escaped."""
    for message in messages:
        log.warning("%s", _native.printable(message))


def with_notes_logged(samples: _native.Dataset) -> _native.Dataset:
    warn(*(f"{samples.origin()}: {note}" for note in samples.notes()))
    return samples
