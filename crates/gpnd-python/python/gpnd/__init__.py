"""Novelty detection from normal samples only, at a false-alarm rate that you choose.

>>> detector = gpnd.Detector.fit("parts/good", false_alarm_rate=0.01)
>>> detector.score("parts/today").is_novel
"""

from ._detector import Detector
from ._native import Error
from ._scores import OperatingPoint, Reason, Region, Scores, Suspect, TradeOff

__all__ = ["Detector", "Error", "OperatingPoint", "Reason", "Region", "Scores", "Suspect", "TradeOff"]
