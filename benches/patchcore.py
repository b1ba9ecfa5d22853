"""Sets anomalib's PatchCore beside gpnd on the same files, for docs/photographs.md.

Run `cargo build --release` and `pip install anomalib`. FOLDER has MVTec AD's layout, and the environment variable
GPND names another program. PatchCore has anomalib's defaults: Wide ResNet-50 at 256 px, and a coreset of a tenth.

    python3 benches/patchcore.py FOLDER THREADS
"""

import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from anomalib.models import Patchcore
from photographs import GPND
from PIL import Image
from sklearn.metrics import roc_auc_score
from torchvision.transforms.functional import to_tensor

# A fitted detector gives the score of each file in a folder.
Scorer = Callable[[Path], dict[Path, float]]


def patchcore(normal: Path, threads: int) -> Scorer:
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    model, transform = Patchcore().model, Patchcore.configure_pre_processor().transform

    def read(file: Path) -> torch.Tensor:
        return transform(to_tensor(Image.open(file).convert("RGB")))[None]

    model.train()
    model.feature_extractor.eval()
    for file in sorted(normal.iterdir()):
        model(read(file))
    model.subsample_embedding(0.1)
    model.eval()
    return lambda folder: {file: float(model(read(file)).pred_score) for file in folder.glob("*/*")}


def gpnd(normal: Path, threads: int) -> Scorer:
    scratch, options = tempfile.TemporaryDirectory(), ["--quiet", "--threads", str(threads)]
    subprocess.run([GPND, "fit", normal, "-o", Path(scratch.name, "model"), *options], check=True)

    def score(folder: Path) -> dict[Path, float]:
        text = subprocess.check_output([GPND, "score", Path(scratch.name, "model"), folder, *options], text=True)
        return {Path(row["id"]): float(row["score"]) for row in csv.DictReader(text.splitlines())}

    return score


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    data = Path(sys.argv[1])
    for fit in [gpnd, patchcore]:
        start = time.perf_counter()
        scorer = fit(data / "train" / "good", int(sys.argv[2]))
        fitted = time.perf_counter()
        scores = scorer(data / "test")
        rate = len(scores) / (time.perf_counter() - fitted)
        auroc = roc_auc_score([file.parent.name != "good" for file in scores], list(scores.values()))
        print(f"| {data.name} | {fit.__name__} | {auroc:.3f} | {fitted - start:.0f} s | {rate:.1f} |", flush=True)
