"""Times gpnd and PyTorch in turns on the same networks and GPU, and prints one table."""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from networks import LATENT, Iteration, Scorer
from timing import Worker, interleave, median_seconds

WIDTHS = [16, 32, 128]
LAYOUTS = [torch.contiguous_format, torch.channels_last]
PEERS = ["f32", "tf32", "graph"]
# As many as gpnd is timed over.
ITERATIONS = 16
# Queues one piece of work on the GPU.
Step = Callable[[], None]


def training(width: int, batch: int, layout: torch.memory_format) -> Step:
    with torch.device("cuda"):
        iteration = Iteration(width, batch, layout)
    for optimiser in [iteration.of_dx, iteration.of_generator, iteration.of_dz, iteration.of_autoencoder]:
        optimiser.param_groups[0]["capturable"] = True
    return iteration


def scoring(worker: Worker, width: int, batch: int, layout: torch.memory_format) -> Step:
    """From bytes on the host to codes and residual norms on the host."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.safetensors"
        sample, reconstruction = torch.tensor(json.loads(worker.ask("save", width, 1, model)))
        scorer = Scorer(model, width).eval().cuda().to(memory_format=layout)
    pixels = torch.randint(256, (batch, 1, 32, 32), dtype=torch.uint8).pin_memory()
    pixels[0] = (255 * sample).round().view(1, 32, 32)
    results = torch.empty(batch, LATENT + 1).pin_memory()

    @torch.inference_mode()
    def step() -> None:
        images = (pixels.cuda(non_blocking=True) / 255).contiguous(memory_format=layout)
        codes, radii = scorer(images)
        results.copy_(torch.cat([codes.flatten(1), radii[:, None]], 1), non_blocking=True)

    set_tf32(False)
    step()
    torch.cuda.synchronize()
    if not torch.isclose(results[0, -1], torch.dist(sample, reconstruction), rtol=1e-5):
        raise SystemExit("PyTorch does not compute what gpnd does")
    return step


def set_tf32(allowed: bool) -> None:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = allowed


def recorded(step: Step) -> Step:
    """`step` in f32 as a CUDA graph, which leaves out Python and PyTorch's dispatch."""
    set_tf32(False)
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def seconds_each(step: Step, count: int, tf32: bool) -> float:
    def run() -> None:
        for _ in range(count):
            step()
        torch.cuda.synchronize()

    set_tf32(tf32)
    return median_seconds(run) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    worker = Worker(arguments.worker, os.cpu_count() or 1, "cuda:0", "f32")

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}.\n")
    print("| Work | gpnd | Against eager f32 | Against eager TF32 | Against a graph in f32 |\n|---|---|---|---|---|")
    for work, batch, count in [("train", 128, ITERATIONS), ("score", 1, 1), ("score", 4096, 1)]:
        for width in WIDTHS:
            turns = {"gpnd": worker.turn(work, width, batch)}
            for layout in LAYOUTS:
                step = training(width, batch, layout) if work == "train" else scoring(worker, width, batch, layout)
                for peer, run in zip(PEERS, [step, step, recorded(step)], strict=True):
                    turns[f"{peer} {layout}"] = partial(seconds_each, run, count, peer == "tf32")
            seconds = {name: statistics.median(times) for name, times in interleave(turns, arguments.rounds).items()}
            ratios = [min(seconds[f"{peer} {it}"] for it in LAYOUTS) / seconds["gpnd"] for peer in PEERS]
            cells = [f"{work}, width {width}, batch {batch}", f"{1e3 * seconds['gpnd']:.3g} ms"]
            print("|", " | ".join(cells + [f"{ratio:.2f} x" for ratio in ratios]), "|", flush=True)


if __name__ == "__main__":
    main()
