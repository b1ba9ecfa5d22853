"""Looks for small defects in large drawn photographs at their full size, for docs/photographs.md. Needs numpy.

Run `cargo build --release`, then `python3 benches/small_defects.py`. GPND names another program.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from photographs import MODEL, SCRATCH, run

RNG = np.random.default_rng(0)
DEFECTS = 8


def plates(count: int, height: int, width: int) -> Any:
    """Brushed metal under uneven light: streaks and grain of 6 grey levels each."""
    streaks = RNG.normal(0, 6, (count, height, width // 64 + 1)).repeat(64, axis=2)[..., :width]
    light = 150 + 20 * np.sin(np.linspace(0, 3, width) + RNG.uniform(0, 0.3, (count, 1, 1)))
    return (light + streaks + 6 * RNG.standard_normal((count, height, width), np.float32)).astype(np.uint8)


def measure(name: str, size: tuple[int, int], defect: tuple[int, int]) -> None:
    """Fits on four plates, and scores a fifth with marks of the size `defect` that are 60 levels darker."""
    good, faulty, regions = (Path(SCRATCH.name, file) for file in ["good.npy", "faulty.npy", "regions.jsonl"])
    np.save(good, np.concatenate([plates(1, *size) for _ in range(4)]))
    image = plates(1, *size)
    places = [(RNG.integers(30, size[0] - 70), (2 * at + 1) * size[1] // (2 * DEFECTS)) for at in range(DEFECTS)]
    for y, x in places:
        image[0, y : y + defect[0], x : x + defect[1]] -= 60
    np.save(faulty, image)

    megabytes = run("fit", good, "-o", MODEL, "--size", "full")
    run("score", MODEL, faulty, "--regions", regions)
    boxes = [json.loads(line) for line in regions.read_text().splitlines()]

    def is_boxed(y: int, x: int) -> bool:
        return any(0 <= y - it["y"] < it["height"] and 0 <= x - it["x"] < it["width"] for it in boxes)

    found = sum(is_boxed(y + defect[0] // 2, x + defect[1] // 2) for y, x in places)
    print(f"| {name} | {found} of {DEFECTS} | {len(boxes)} | {megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    print("| Defects | Found | Boxes | Memory of the fit |\n|---|---|---|---|")
    measure("Threads of 40 x 1 px in 256 x 4096", (256, 4096), (40, 1))
    measure("Spots of 5 px in 3000 x 4000", (3000, 4000), (5, 5))
