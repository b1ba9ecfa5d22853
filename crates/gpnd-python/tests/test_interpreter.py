"""Signals, threads and processes."""

import multiprocessing
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
from gpnd import Detector
from support import vectors

# Only a thread that runs during the fit can answer the question.
ENDLESS_FIT = """
import gpnd, numpy, sys, threading
threading.Thread(target=lambda: print(input(), flush=True)).start()
try:
    gpnd.Detector.fit(numpy.random.default_rng(0).random((200, 3)), width=4, epochs=10**6, checkpoint=sys.argv[1])
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_fit_shows_progress_lets_threads_run_and_stops_on_ctrl_c(tmp_path: Path) -> None:
    pipe, arguments = subprocess.PIPE, [sys.executable, "-c", ENDLESS_FIT, str(tmp_path / "checkpoint")]
    with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as child:
        try:
            assert child.stdin and child.stdout and child.stderr
            assert any("Fitting" in line for line in child.stderr)
            print("there?", file=child.stdin, flush=True)
            assert child.stdout.readline() == "there?\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "interrupted\n"
        finally:
            child.kill()
    assert child.returncode == 0 and (tmp_path / "checkpoint").exists()


def test_a_forked_process_scores_as_its_parent_did() -> None:
    detectors = [Detector.fit(vectors(150, 0)), Detector.fit(vectors(150, 0), width=4, epochs=2, cross_fit=False)]
    for detector in detectors:
        expected = detector.score(vectors(300, 1))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            found = pool.apply_async(detector.score, [vectors(300, 1)]).get(timeout=60)
        np.testing.assert_array_equal(found.score, expected.score)
