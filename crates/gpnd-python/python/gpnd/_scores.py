"""What a detector says of its samples."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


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
    """One to three columns, the most to blame first."""
    heat: NDArray[np.float32] | None = field(repr=False)
    """(N, H, W), at the model's size. Nine normal images in ten stay below 1 everywhere."""
    regions: list[list[Region]] | None = field(repr=False)
    """The defects of a novel image, worst first."""
    index: Any = field(repr=False)
    """That of a pandas frame or series."""

    def __len__(self) -> int:
        return len(self.score)

    def to_frame(self) -> Any:
        """A pandas frame of id, score, p_value and is_novel, with label and why where there are those.

        It has the index of the frame that was scored, so the two can be joined.
        """
        import pandas

        why = None if self.reasons is None else ["; ".join(map(str, row)) for row in self.reasons]
        columns = {name: getattr(self, name) for name in ["id", "score", "p_value", "is_novel", "label"]} | {"why": why}
        return pandas.DataFrame({name: cells for name, cells in columns.items() if cells is not None}, self.index)
