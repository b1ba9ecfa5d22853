"""Measures the model of logs, for docs/logs.md. Needs numpy, pandas, pyarrow and scikit-learn.

Run `cargo build --release`, then one of these. The environment variable GPND names another program.

    python3 benches/logs.py accuracy FOLDER [no-time]
    python3 benches/logs.py peers FOLDER

FOLDER has a subfolder for each family, with pairs of NAME.train.parquet and NAME.test.parquet. Both have a
column `time`, and `anomaly` marks the faults in the second.
"""

import io
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, pairwise_distances_argmin_min, roc_auc_score
from tables import GPND, MODEL, SCRATCH, print_table

# Normal rows this soon after a fault are no false alarms, since the machine is still settling.
SETTLING = 256
LONGEST_BUFFER = 100
Array = Any


def spans(flags: Array) -> Array:
    return np.flatnonzero(np.diff(np.r_[0, flags, 0])).reshape(-1, 2)


def vus_pr(is_fault: Array, scores: Array) -> float:
    """Paparrizos et al., "Volume Under the Surface": range-based average precision, averaged over the length of
    a buffer around each fault, in which a flag counts in part."""
    rows, order = np.arange(len(scores)), np.argsort(-scores, kind="stable")
    thresholds = scores[order][np.linspace(0, len(scores) - 1, 250).astype(int)]
    flagged = np.searchsorted(-scores[order], -thresholds, side="right")
    areas = []
    for buffer in range(0, LONGEST_BUFFER + 1, 5):
        labels = is_fault.astype(float)
        for start, end in spans(is_fault):
            distance = np.maximum(start - rows, rows - end + 1)
            near = (distance > 0) & (distance <= buffer // 2)
            labels[near] += np.sqrt(1 - distance[near] / max(buffer, 1))
        labels = labels.clip(max=1)
        hits, in_buffers = (np.cumsum(each[order])[flagged - 1] for each in (labels, labels * ~is_fault))
        peaks = np.array([scores[start:end].max() for start, end in spans(labels > 0)])
        recall = (hits / (is_fault.sum() + in_buffers / 2)).clip(max=1) * (peaks >= thresholds[:, None]).mean(1)
        areas.append(np.diff(recall, prepend=0) @ (hits / flagged))
    return float(np.mean(areas))


def ranking(is_fault: Array, scores: Array) -> list[float]:
    """The share of faults with a row above 99% of the normal ones, and then AUROC, AUPRC and VUS-PR."""
    if not is_fault.any():
        return [np.nan] * 4
    is_high = scores > np.quantile(scores[~is_fault], 0.99)
    found = np.mean([is_high[start:end].any() for start, end in spans(is_fault)])
    return [
        float(found),
        roc_auc_score(is_fault, scores),
        average_precision_score(is_fault, scores),
        vus_pr(is_fault, scores),
    ]


def by_family(folder: str, measure: Callable[[Any, Any, Array], list[float]]) -> Any:
    """Each family's figures, with a row for each of its logs."""
    for family in sorted(Path(folder).iterdir()):
        figures = []
        for file in sorted(family.glob("*.train.parquet")):
            test = pd.read_parquet(str(file).replace(".train.", ".test."))
            is_fault = test.pop("anomaly").to_numpy() > 0
            figures.append(measure(pd.read_parquet(file), test, is_fault))
        yield family.name, np.array(figures)


def accuracy(folder: str, *options: str) -> None:
    def measure(training: Any, test: Any, is_fault: Array) -> list[float]:
        old, new = (Path(SCRATCH.name, f"{name}.parquet") for name in ("old", "new"))
        for frame, path in ((training, old), (test, new)):
            frame.drop(columns=["time"] if "no-time" in options else []).to_parquet(path)
        # A log that is refused counts as chance.
        if subprocess.run([GPND, "fit", old, "-o", MODEL, "--quiet"], check=False).returncode:
            return [np.nan, np.nan, *ranking(is_fault, np.zeros(len(test)))]
        results = pd.read_csv(io.BytesIO(subprocess.check_output([GPND, "score", MODEL, new, "--quiet"])))
        is_calm = np.convolve(is_fault, np.ones(SETTLING + 1))[: len(test)] == 0
        false_alarms = [results.novel[rows].mean() for rows in (is_calm, ~is_fault)]
        return [*false_alarms, *ranking(is_fault, results.score.to_numpy())]

    rows = (
        (name, [np.nanmedian(each[:, 0]), *np.nanmean(each[:, 1:], 0)]) for name, each in by_family(folder, measure)
    )
    print_table("Family | Settled | All normal rows | Faults found | AUROC | AUPRC | VUS-PR", rows, shares=3)


def peers(folder: str) -> None:
    def windows(rows: Array, length: int) -> Array:
        padded = np.concatenate([np.repeat(rows[:1], length - 1, 0), rows])
        return sliding_window_view(padded, length, 0).reshape(len(rows), -1)

    def ewma(training: Array, test: Array) -> Array:
        """The length of the smoothed residual of a ridge regression on the last four rows."""
        model = Ridge().fit(windows(training, 4)[:-1], training[1:])

        def smoothed(rows: Array) -> Array:
            predicted = model.predict(windows(rows, 4)[:-1]).reshape(len(rows) - 1, -1)
            return pd.DataFrame(np.r_[0 * rows[:1], rows[1:] - predicted]).ewm(alpha=0.1).mean().to_numpy()

        return np.linalg.norm(smoothed(test) / (smoothed(training).std(0) + 0.01), axis=1)

    def nearest_window(training: Array, test: Array) -> Array:
        """The distance of the last 16 rows to the nearest of about 2,000 normal windows."""
        normal = windows(training, 16)[:: max(1, len(training) // 2000)]
        return pairwise_distances_argmin_min(windows(test, 16), normal)[1]

    def measure(training: Any, test: Any, is_fault: Array) -> list[float]:
        old, new = (frame.drop(columns="time").to_numpy(np.float32) for frame in (training, test))
        old, new = ((rows - old.mean(0)) / np.where(old.std(0) > 0, old.std(0), 1) for rows in (old, new))
        return [figure for peer in (ewma, nearest_window) for figure in ranking(is_fault, peer(old, new))[1:]]

    header = "Family | EWMA: AUROC | AUPRC | VUS-PR | Nearest window: AUROC | AUPRC | VUS-PR"
    print_table(header, ((name, np.nanmean(each, 0)) for name, each in by_family(folder, measure)), shares=0)


if __name__ == "__main__":
    commands: dict[str, Any] = {each.__name__: each for each in [accuracy, peers]}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    with SCRATCH:
        commands[sys.argv[1]](*sys.argv[2:])
