"""A live stream."""

from . import _native
from ._data import Data
from ._findings import Drift, Event
from ._scores import OnError, Scores, scores_of


class Live:
    """Scores samples as they come, in constant memory. `Detector.live` gives it.

    The rows of a log get the scores that they would get together, in one call of `Detector.score`.
    """

    def __init__(self, detector: _native.Detector, state: bytes | None) -> None:
        self._detector, self._native = detector, detector.live(state)

    def score(
        self,
        data: Data,
        *,
        reasons: bool = False,
        heat_maps: bool = False,
        bgr: bool = False,
        on_error: OnError = "raise",
    ) -> Scores:
        """As `Detector.score`, for the next sample or samples, oldest first. The stream can go on after an error."""
        options = {"reasons": reasons, "heat_maps": heat_maps, "events": True, "bgr": bgr, "progress": False}
        return scores_of(self._detector, self._native, data, on_error=on_error, **options)

    @property
    def open_events(self) -> list[Event]:
        """Those that are under way, as far as they have come."""
        return Event._all_of(self._native.open_events())

    @property
    def drift(self) -> Drift | None:
        """The change in the source, once there has been one."""
        return Drift._of(self._native.drift())

    def to_bytes(self) -> bytes:
        """What it remembers of a log, for `Detector.live` after a restart."""
        return self._native.to_bytes()
