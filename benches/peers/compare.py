"""Times gpnd, PyTorch, ONNX Runtime and OpenVINO in turns on the same networks, and prints one table."""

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
from runtimes import LAYOUTS, PRECISIONS, Run, Variant
from safetensors.torch import load_file
from timing import Turn, Worker, interleave, median_seconds, seconds_of_calls
from torch import Tensor

PEERS = ["PyTorch", "ONNX Runtime", "OpenVINO"]
# The work, the networks' width and the batch.
CASES = [
    *[("photographs", 0, batch) for batch in [8, 1]],
    *[("score", width, batch) for width, batch in [(32, 1), (32, 128), (128, 128)]],
    *[("train", width, 128) for width in [16, 32, 128]],
    *[("isometric", width, 128) for width in [32, 128]],
]
TITLES = {
    "photographs": "photographs, {batch} at a time",
    "score": "score, width {width}, batch {batch}",
    "train": "train, width {width}",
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


def photographs(exact: Worker, batch: int, threads: int) -> tuple[Variants, int]:
    with tempfile.TemporaryDirectory() as folder:
        exact.ask("features", 0, 1, Path(folder) / "example.safetensors")
        example = load_file(Path(folder) / "example.safetensors")
    size = example["image"].shape[:2]
    images = standardised(example["image"].expand(batch, -1, -1, -1))
    variants = runtimes.variants(Backbone(*size).eval(), images, sorted({1, min(batch, 4)}), threads)
    return checked(variants, example["patches"]), batch * Backbone.operations(*size)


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


def row(times: dict[str, list[float]], peers: list[Variant], work_over_peak: float | None) -> list[str]:
    def ratio(theirs: object, ours: str = "gpnd") -> float:
        # Within a round, so that a change in the machine's speed meets both sides alike.
        return statistics.median(a / b for a, b in zip(times[str(theirs)], times[ours], strict=True))

    seconds, best = statistics.median(times["gpnd"]), min(peers, key=ratio)
    ratios = [min((ratio(it) for it in peers if it.peer == peer), default=None) for peer in PEERS]
    ratios.append(min(ratio(it, "gpnd f32") for it in peers if it.precision == "f32"))
    return [
        f"{1e3 * seconds:.3g} ms",
        *(f"{it:.2f} x" if it else "" for it in ratios),
        f"{ratio('one thread'):.2f} x ({ratio('one thread', 'side by side'):.2f})",
        f"{work_over_peak / seconds:.0%}" if work_over_peak else "",
        ", ".join(best),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker")
    parser.add_argument(
        "--photographs", help="a folder of 24 or more of one product; without it, those rows are left out"
    )
    parser.add_argument("--only", default="", help="a pattern that the rows' titles must hold")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    threads = arguments.threads
    torch.set_num_threads(threads)
    with tempfile.TemporaryDirectory() as models:
        start = partial(Worker, arguments.worker, photographs=[arguments.photographs or "", models])
        worker, exact = start(threads), start(threads, precision="f32")
        singles = [start(1) for _ in range(threads)]

        peak = peak_rate(threads)
        print(f"{runtimes.VERSIONS}, in {' and '.join(PRECISIONS)}. {threads} threads of {runtimes.PROCESSOR}.")
        print(f"Matrix-product peak in f32: {peak / 1e9:.0f} GFLOP/s.\n")
        heads = ["Work", "gpnd", *PEERS, "All in f32", "One thread (ceiling)", "Share of f32 peak", "Fastest peer"]
        print("|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
        for work, width, batch in CASES:
            title = TITLES[work].format(width=width, batch=batch)
            if not re.search(arguments.only, title) or (work == "photographs" and not arguments.photographs):
                continue
            count: int | None
            if work == "photographs":
                variants, count = photographs(exact, batch, threads)
            elif work == "score":
                variants, count = scoring(exact, width, batch, threads)
            else:
                variants, count = training(width, batch, work == "isometric")
            peers, alone = fastest(variants), [single.turn(work, width, batch) for single in singles]
            assert torch.get_num_threads() == threads
            turns = {"gpnd": worker.turn(work, width, batch), "gpnd f32": exact.turn(work, width, batch)}
            turns |= {str(variant): turn for variant, turn in peers.items()}
            turns |= {"one thread": alone[0], "side by side": partial(side_by_side, alone)}
            cells = row(interleave(turns, arguments.rounds), list(peers), count and count / peak)
            print("|", " | ".join([title, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
