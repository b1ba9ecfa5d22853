"""Times several programs in turns, so that a change in the machine's speed meets all alike."""

import statistics
import subprocess
import time
from collections.abc import Callable, Sequence

TURN_SECONDS = 0.3
# The peers' idle threads spin for a while, and would slow whoever runs next.
PAUSE_SECONDS = 0.15

Turn = Callable[[], float]


class Worker:
    """gpnd, in a process of its own."""

    def __init__(
        self, program: str, threads: int, device: str = "cpu", precision: str = "auto", photographs: Sequence[str] = ()
    ) -> None:
        pipe = subprocess.PIPE
        command = [program, str(threads), device, precision, *photographs]
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)

    def ask(self, *words: object) -> str:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin)
        return self.process.stdout.readline()

    def turn(self, work: str, width: int, batch: int) -> Turn:
        return lambda: float(self.ask(work, width, batch, TURN_SECONDS))


def seconds_of_calls(work: Callable[[], object]) -> list[float]:
    work()
    start = time.perf_counter()
    times: list[float] = []
    while not times or time.perf_counter() - start < TURN_SECONDS:
        before = time.perf_counter()
        work()
        times.append(time.perf_counter() - before)
    return times


def median_seconds(work: Callable[[], object]) -> float:
    return statistics.median_high(seconds_of_calls(work))


def interleave(turns: dict[str, Turn], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(rounds):
        for name, turn in turns.items():
            time.sleep(PAUSE_SECONDS)
            times[name].append(turn())
    return times
