"""What a detector finds, beside its scores."""

import json
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Reason:
    """A column that is to blame for a row's score. It prints as `heat = 35.1 (expected 20.3)`."""

    column: str
    value: str | None
    """Its cell, or None if that is missing."""
    expected: str
    """What the row's other columns point to."""
    weight: float
    """How much lower the score is without it. With networks, the square of its residual."""
    sentence: str = field(repr=False)

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True)
class Region:
    """The box of a defect in its image's own pixels, the pixels inside its outline, and its highest heat."""

    x: int
    y: int
    width: int
    height: int
    area: int
    score: float


@dataclass(frozen=True)
class Suspect:
    """A sample of a fit that may not be normal: its position in the data, its id, its score and any reasons."""

    index: int
    id: str
    score: float
    reasons: list[Reason]


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold, the share of new normal samples to expect above it, and the known defects that it misses."""

    threshold: float
    false_alarm_rate: float
    missed: int
    is_current: bool


@dataclass(frozen=True)
class TradeOff:
    """How many known defects are caught, and what other thresholds would do. It prints as a table."""

    defects: int
    caught: int
    points: list[OperatingPoint]
    table: str = field(repr=False)

    def __str__(self) -> str:
        return self.table


@dataclass(frozen=True)
class Cause:
    """A column that is to blame for an event. Its symptom is high, low, erratic, stuck, missing or new."""

    column: str
    symptom: str
    value: float | None
    expected: float | None
    name: str | None = None
    """That of a machine or a category that was never seen."""


@dataclass(frozen=True)
class Event:
    """A run of one machine's novel rows. It prints as a sentence."""

    machine: str | None
    start: int
    """The position of its first novel row, in the table or the stream."""
    end: int
    peak: int
    start_time: str | float | None
    end_time: str | float | None
    peak_time: str | float | None
    score: float
    """That of its peak."""
    rows: int
    """How many of its rows are novel."""
    causes: list[Cause]
    sentence: str = field(repr=False)

    @classmethod
    def _all_of(cls, encoded: str) -> list[Self]:
        events = []
        for fields, sentence in json.loads(encoded):
            for name in ("start", "end", "peak"):
                fields[name], fields[f"{name}_time"] = fields[name]["row"], fields[name]["time"]
            fields["causes"] = [Cause(**cause) for cause in fields["causes"]]
            events.append(cls(**fields, sentence=sentence))
        return events

    def __str__(self) -> str:
        return self.sentence


@dataclass(frozen=True)
class Drift:
    """The source of the samples has changed. It prints as a sentence."""

    at: int
    """The position of the sample at which the evidence was enough."""
    since: int
    """The likeliest first sample of the change."""
    signal: str
    """What moved: score, brightness or missing."""
    direction: str
    columns: list[str]
    """Up to five that changed, the most changed first. A live stream names none."""
    effect: str = field(repr=False)

    @classmethod
    def _of(cls, encoded: str | None) -> Self | None:
        if encoded is None:
            return None
        alert, columns, effect = json.loads(encoded)
        return cls(**alert, columns=[column["name"] for column in columns], effect=effect)

    def __str__(self) -> str:
        return f"Drift at sample {self.at}, since about {self.since}. {self.effect}."


@dataclass(frozen=True)
class Evaluation:
    """How a detector did on samples whose truth is known. It prints as a few lines. What is undefined is None."""

    false_alarm_rate: float | None
    miss_rate: float | None
    auroc: float | None
    figures: dict[str, Any] = field(repr=False)
    """All that `gpnd eval --json` gives."""
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text
