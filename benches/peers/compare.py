"""Times gpnd, PyTorch, ONNX Runtime and OpenVINO in turns on the same networks, and prints tables."""

import argparse
import json
import re
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import runtimes
import torch
from backbone import Backbone, standardised
from networks import Iteration, Scorer, operations
from quantised import Quantised
from runtimes import LAYOUTS, PRECISIONS, Run, Variant
from safetensors.torch import load_file
from timing import Turn, Worker, interleave, median_seconds, seconds_of_calls
from torch import Tensor

PEERS = ["PyTorch", "ONNX Runtime", "OpenVINO"]
# Our work on photographs, and the batch.
PHOTOGRAPHS = {"8 at a time": ("photographs", 8), "one, with its heat map and boxes": ("explain", 1)}
# The work, the networks' width and the batch.
CASES = [
    *[("score", width, batch) for width, batch in [(32, 1), (32, 128), (128, 128)]],
    *[("train", width, batch) for width, batch in [(16, 128), (32, 128), (128, 128), (128, 32)]],
    *[("isometric", width, 128) for width in [32, 128]],
]
TITLES = {
    "score": "score, width {width}, batch {batch}",
    "train": "train, width {width}, batch {batch}",
    "isometric": "train with isometry, width {width}",
}
# A peer's output may differ from gpnd's in f32 by this share of its length.
TOLERANCES = {"f32": 1e-3, "bf16": 1e-1}

Variants = Iterator[tuple[Variant, Run]]


def checked(variants: Variants, expected: Tensor) -> Variants:
    for variant, run in variants:
        if torch.dist(torch.as_tensor(run())[0], expected) > TOLERANCES[variant.precision] * expected.norm():
            raise SystemExit(f"{variant} does not compute what gpnd does")
        yield variant, run


def scoring(exact: Worker, width: int, batch: int, threads: int) -> tuple[Variants, int]:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.safetensors"
        sample, reconstruction = torch.tensor(json.loads(exact.ask("save", width, 1, model)))
        scorer = Scorer(model, width).eval()
    images = torch.rand(batch, 1, 32, 32)
    images[0] = sample.view(1, 32, 32)
    variants = runtimes.variants(scorer, images, sorted({min(batch, size) for size in [8, 32, 128]}), threads)
    return checked(variants, torch.dist(sample, reconstruction)), operations("score", width, batch)


def backbones(exact: Worker, batch: int, threads: int) -> Variants:
    with tempfile.TemporaryDirectory() as folder:
        exact.ask("features", 0, 1, Path(folder) / "example.safetensors")
        example = load_file(Path(folder) / "example.safetensors")
    images = standardised(example["image"].expand(batch, -1, -1, -1))
    variants = runtimes.variants(Backbone().eval(), images, sorted({1, min(batch, 4)}), threads)
    return checked(variants, example["patches"])


def training(width: int, batch: int, isometry: bool) -> tuple[Variants, int | None]:
    variants = (
        (Variant("PyTorch", precision, name), Iteration(width, batch, layout, isometry, dtype))
        for precision, dtype in PRECISIONS.items()
        for name, layout in LAYOUTS.items()
    )
    return variants, None if isometry else operations("train", width, batch)


def fastest(variants: Variants) -> dict[Variant, Turn]:
    """Each peer's best settings at each precision."""
    best: dict[tuple[str, str], tuple[float, Variant, Run]] = {}
    for variant, run in variants:
        seconds, key = min(seconds_of_calls(run)), (variant.peer, variant.precision)
        if key not in best or seconds < best[key][0]:
            best[key] = seconds, variant, run
    return {variant: partial(median_seconds, run) for _, variant, run in best.values()}


def side_by_side(turns: list[Turn]) -> float:
    """Seconds for one batch when every worker runs at once: the most that threads could give."""
    with ThreadPoolExecutor(len(turns)) as pool:
        return 1 / sum(pool.map(lambda turn: 1 / turn(), turns))


def peak_rate(threads: int) -> float:
    """Operations a second in the peers' fastest matrix product in f32, at its best."""

    class Product(torch.nn.Conv2d):
        def forward(self, values: Tensor) -> tuple[Tensor]:
            return (super().forward(values),)

    variants = runtimes.variants(Product(2048, 2048, 1, bias=False), torch.rand(1, 2048, 32, 32), [1], threads)
    seconds = min(min(seconds_of_calls(run)) for variant, run in variants if variant.precision == "f32")
    return 2 * 2048**2 * 32**2 / seconds


def ratio(times: dict[str, list[float]], theirs: object, ours: str = "gpnd") -> float:
    # Within a round, so that a change in the machine's speed meets both sides alike.
    return statistics.median(a / b for a, b in zip(times[str(theirs)], times[ours], strict=True))


def against(times: dict[str, list[float]], peers: list[Variant], ours: str = "gpnd") -> list[str]:
    """Our time, each peer's best over it, and the fastest peer's settings."""
    ratios = [min((ratio(times, it, ours) for it in peers if it.peer == peer), default=None) for peer in PEERS]
    best = min(peers, key=lambda it: ratio(times, it, ours))
    milliseconds = 1e3 * statistics.median(times[ours])
    return [f"{milliseconds:.3g} ms", *(f"{it:.2f}" if it else "" for it in ratios), ", ".join(best)]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heads(*more: str) -> None:
    heads = ["Work", "gpnd", *PEERS, "Fastest peer", *more]
    print()
    print_row(*heads)
    print("|---" * len(heads) + "|")


def race_photographs(worker: Worker, exact: Worker, folders: list[str], threads: int, rounds: int) -> None:
    quantised = Quantised(folders[0], threads)
    print_heads()
    for title, (work, batch) in PHOTOGRAPHS.items():
        peers = fastest(backbones(exact, batch, threads))
        in_int8 = fastest(quantised.variants(quantised.frames[:batch]))
        ours = {f"{folder}, {title}": worker.turn(work, number, batch) for number, folder in enumerate(folders)}
        times = interleave(ours | {str(variant): turn for variant, turn in (peers | in_int8).items()}, rounds)
        for name in ours:
            print_row(name, *against(times, list(peers), name))
            print_row("The same, against their int8", *against(times, list(in_int8), name))
    for peer, error in quantised.errors().items():
        print(f"{peer}'s int8 moves the scores by {error:.2f} of their deviation.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker")
    parser.add_argument("--photographs", nargs="*", default=[], help="folders, each of 40 or more of one product")
    parser.add_argument("--only", default="", help="a pattern that the networks' rows must hold")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    threads = arguments.threads
    torch.set_num_threads(threads)
    with tempfile.TemporaryDirectory() as models:
        start = partial(Worker, arguments.worker, photographs=[models, *arguments.photographs])
        worker, exact = start(threads), start(threads, precision="f32")
        singles = [start(1) for _ in range(threads)]

        peak = peak_rate(threads)
        print(f"{runtimes.VERSIONS}, in {' and '.join(PRECISIONS)}. {threads} threads of {runtimes.PROCESSOR}.")
        print(f"Matrix-product peak in f32: {peak / 1e9:.0f} GFLOP/s.")
        if arguments.photographs:
            race_photographs(worker, exact, arguments.photographs, threads, arguments.rounds)
        print_heads("All in f32", "One thread (ceiling)", "Share of f32 peak")
        for work, width, batch in CASES:
            title = TITLES[work].format(width=width, batch=batch)
            if not re.search(arguments.only, title):
                continue
            count: int | None
            if work == "score":
                variants, count = scoring(exact, width, batch, threads)
            else:
                variants, count = training(width, batch, work == "isometric")
            peers, alone = fastest(variants), [single.turn(work, width, batch) for single in singles]
            assert torch.get_num_threads() == threads
            turns = {"gpnd": worker.turn(work, width, batch), "gpnd f32": exact.turn(work, width, batch)}
            turns |= {str(variant): turn for variant, turn in peers.items()}
            turns |= {"one thread": alone[0], "side by side": partial(side_by_side, alone)}
            times = interleave(turns, arguments.rounds)
            print_row(
                title,
                *against(times, list(peers)),
                f"{min(ratio(times, it, 'gpnd f32') for it in peers if it.precision == 'f32'):.2f}",
                f"{ratio(times, 'one thread'):.2f} ({ratio(times, 'one thread', 'side by side'):.2f})",
                f"{count / peak / statistics.median(times['gpnd']):.0%}" if count else "",
            )


if __name__ == "__main__":
    main()
