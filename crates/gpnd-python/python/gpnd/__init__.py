"""Novelty detection from normal samples only, at a false-alarm rate that you choose.

>>> detector = gpnd.Detector.fit("parts/good", false_alarm_rate=0.01)
>>> detector.score("parts/today").is_novel
"""

from ._detector import Detector
from ._findings import Cause, Drift, Evaluation, Event, OperatingPoint, Reason, Region, Suspect, TradeOff
from ._live import Live
from ._native import VERSION, Error
from ._scores import Scores

__version__ = VERSION
__all__ = [
    "Cause",
    "Detector",
    "Drift",
    "Error",
    "Evaluation",
    "Event",
    "Live",
    "OperatingPoint",
    "Reason",
    "Region",
    "Scores",
    "Suspect",
    "TradeOff",
]
