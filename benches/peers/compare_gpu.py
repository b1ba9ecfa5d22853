"""Times gpnd and eager PyTorch in turns on the same networks and GPU, and prints one table."""

import argparse
import json
import os
import statistics
import tempfile
from functools import partial
from pathlib import Path

import torch
from networks import Iteration, Scorer
from timing import Turn, Worker, interleave, median_seconds

WIDTHS = [16, 32, 128]
LAYOUTS = [torch.contiguous_format, torch.channels_last]
# As many as gpnd is timed over.
ITERATIONS = 16


def training(width: int, batch: int, layout: torch.memory_format) -> Turn:
    with torch.device("cuda"):
        iteration = Iteration(width, batch, layout)

    def run() -> None:
        for _ in range(ITERATIONS):
            iteration()
        torch.cuda.synchronize()

    return lambda: median_seconds(run) / ITERATIONS


def scoring(worker: Worker, width: int, batch: int, layout: torch.memory_format) -> Turn:
    """From bytes on the host to codes and residual norms on the host."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.safetensors"
        sample, reconstruction = torch.tensor(json.loads(worker.ask("save", width, 1, model)))
        scorer = Scorer(model, width).eval().cuda().to(memory_format=layout)
    pixels = torch.randint(256, (batch, 1, 32, 32), dtype=torch.uint8).pin_memory()
    pixels[0] = (255 * sample).round().view(1, 32, 32)

    @torch.inference_mode()
    def run() -> torch.Tensor:
        images = (pixels.cuda(non_blocking=True) / 255).contiguous(memory_format=layout)
        codes, radii = scorer(images)
        return torch.cat([codes.flatten(1), radii[:, None]], 1).cpu()

    set_tf32(False)
    if not torch.isclose(run()[0, -1], torch.dist(sample, reconstruction), rtol=1e-5):
        raise SystemExit("PyTorch does not compute what gpnd does")
    return partial(median_seconds, run)


def set_tf32(allowed: bool) -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = allowed


def at_precision(turn: Turn, tf32: bool) -> float:
    set_tf32(tf32)
    return turn()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    worker = Worker(arguments.worker, os.cpu_count() or 1, "cuda:0", "f32")

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}.\n")
    print("| Work | gpnd | Against PyTorch in f32 | Against PyTorch in TF32 |\n|---|---|---|---|")
    for work, batch in [("train", 128), ("score", 1), ("score", 4096)]:
        for width in WIDTHS:
            turns = {"gpnd": worker.turn(work, width, batch)}
            for layout in LAYOUTS:
                turn = training(width, batch, layout) if work == "train" else scoring(worker, width, batch, layout)
                turns |= {f"{tf32} {layout}": partial(at_precision, turn, tf32) for tf32 in [False, True]}
            seconds = {name: statistics.median(times) for name, times in interleave(turns, arguments.rounds).items()}
            ratios = [min(seconds[f"{tf32} {it}"] for it in LAYOUTS) / seconds["gpnd"] for tf32 in [False, True]]
            cells = [f"{work}, width {width}, batch {batch}", f"{1e3 * seconds['gpnd']:.3g} ms"]
            print("|", " | ".join(cells + [f"{ratio:.2f} x" for ratio in ratios]), "|", flush=True)


if __name__ == "__main__":
    main()
