"""What a line needs: single samples, live streams, events, drift, evaluation and an audit trail."""

import hashlib
import multiprocessing
import pickle
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gpnd
import numpy as np
import pandas as pd
import polars
import pytest
from PIL import Image
from support import sheet, spots, vectors


def pump() -> Any:
    """The flow is high from row 700 to 719."""
    rng = np.random.default_rng(0)
    flow = pd.Series(rng.normal(size=800)).ewm(alpha=0.2).mean().to_numpy()
    log = pd.DataFrame({"flow": flow, "heat": 2 * flow + 0.1 * rng.normal(size=800)})
    log.loc[700:719, "flow"] += 2
    return log.set_index(pd.date_range("2024-03-01", periods=800, freq="min", name="when"))


def test_rows_one_by_one_get_the_scores_and_events_of_their_table(caplog: pytest.LogCaptureFixture) -> None:
    log = pump()
    detector = gpnd.Detector.fit(log[:600], false_alarm_rate=0.01, window=16)
    whole, live, scores, events = detector.score(log[600:], events=True), detector.live(), [], []
    assert "use live" not in caplog.text
    for at in range(600, 800):
        row = [log[at : at + 1], log.iloc[at], {"when": log.index[at], **log.iloc[at]}][at % 3]
        result = live.score(row)
        scores.append(result.score[0])
        events += result.events or []
        live = detector.live(live.to_bytes()) if at == 710 else live
    np.testing.assert_array_equal(scores, whole.score)
    assert events + live.open_events == whole.events
    highest = max(events, key=lambda event: event.score)
    assert highest.start <= 100 <= highest.peak and highest.causes[0].column in str(highest)
    detector.score(log[600:601])
    assert "use live" in caplog.text


def test_drift_and_evaluation(tmp_path: Path) -> None:
    detector = gpnd.Detector.fit(vectors(300, 0))
    rows = np.concatenate([vectors(200, 1), vectors(100, 2) + [0, 0, 1]])
    assert detector.drift(rows[:200]) is None
    drift, live = detector.drift(rows), detector.live()
    live.score(rows)
    assert drift and live.drift and 200 < drift.at == live.drift.at and drift.columns[0] == "#3"
    evaluation = detector.evaluate(rows, labels=["good"] * 200 + ["bad"] * 100, report=tmp_path / "report.html")
    assert (evaluation.auroc, evaluation.miss_rate) == (1, 0)
    assert evaluation.false_alarm_rate == detector.score(rows[:200]).is_novel.mean()
    assert str(detector.id) in (tmp_path / "report.html").read_text()


def test_an_id_is_the_hash_of_the_file_and_a_child_names_its_parent() -> None:
    detector = gpnd.Detector.fit(vectors(100, 0))
    assert detector.id == hashlib.sha256(detector.to_bytes()).hexdigest()
    child = gpnd.Detector.from_bytes(detector.calibrate(vectors(100, 1)).to_bytes())
    assert (detector.parent_id, child.parent_id) == (None, detector.id)
    assert child.gpnd_version == gpnd.__version__ == version("gpnd")
    assert pickle.loads(pickle.dumps(child.score(vectors(1, 2)[0]))).model_id == child.id != detector.id


def test_polars_gives_the_scores_of_pandas_and_names_stay_text(caplog: pytest.LogCaptureFixture) -> None:
    rows = sheet(200, 0).rename(columns={"heat": "<b>heat", "serial": "\x1b[31mserial"})
    rows["device_id"] = pd.array([2**60 + at % 3 if at % 50 else None for at in range(200)], "Int64")
    detector, other = gpnd.Detector.fit(rows), gpnd.Detector.fit(polars.from_pandas(rows))
    np.testing.assert_array_equal(detector.score(rows).score, other.score(polars.from_pandas(rows)).score)
    assert "serial" in caplog.text and not any("\x1b" in message for message in caplog.messages)
    assert (
        "&lt;b&gt;heat" in detector._repr_html_() and "<b>heat" not in detector.score(rows, reasons=True)._repr_html_()
    )


def test_one_frame_in_either_order_a_bad_file_and_a_fork(tmp_path: Path) -> None:
    pictures = spots(60, 0)[..., None] // np.array([1, 2, 4], np.uint8)
    gpnd.Detector.fit(pictures, epochs=2, cross_fit=False, false_alarm_rate=0.2).save(tmp_path / "model")
    detector = gpnd.Detector.load(tmp_path / "model")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        expected = pool.apply_async(detector.score, [pictures[:1]]).get(timeout=60).score
    np.testing.assert_allclose(detector.score(pictures[0]).score, expected, rtol=1e-5)
    result = detector.score(pictures[0][..., ::-1], bgr=True, heat_maps=True)
    np.testing.assert_allclose(result.score, expected, rtol=1e-5)
    assert "data:image/" in result._repr_html_()

    Image.fromarray(pictures[0]).save(tmp_path / "a.png")
    (tmp_path / "b.png").write_text("cut short")
    result = detector.score([tmp_path / "b.png", tmp_path / "a.png"], heat_maps=True, on_error="flag")
    np.testing.assert_allclose(result.score, [np.nan, *expected], rtol=1e-5)
    assert result.is_novel[0] and result.error and "b.png" in str(result.error[0]) and result.error[1] is None


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_frame_of_floats_is_read_as_any_other(kind: Any) -> None:
    rows = pd.DataFrame(vectors(200, 0).astype(kind), columns=["a", "b", "sum"])
    rows.loc[3, "b"] = np.nan
    detector = gpnd.Detector.fit(rows)
    expected = detector.score(rows.assign(note="text"), reasons=True)
    for frame in [rows, rows[["sum", "a", "b"]], rows.convert_dtypes(), polars.from_pandas(rows)]:
        found = detector.score(frame, reasons=True)
        np.testing.assert_array_equal(found.score, expected.score)
        assert found.reasons == expected.reasons


def test_a_device_is_opened_by_name_and_never_replaced(tmp_path: Path) -> None:
    rows = vectors(100, 0)
    detector = gpnd.Detector.fit(rows, device="cpu")
    detector.save(path := tmp_path / "model")
    np.testing.assert_array_equal(gpnd.Detector.load(path, device="cpu").score(rows).score, detector.score(rows).score)
    calls: list[Any] = [(gpnd.Detector.fit, rows), (gpnd.Detector.load, path)]
    for call, source in [*calls, (gpnd.Detector.from_bytes, detector.to_bytes())]:
        for device, message in [("gpu", "no device called"), ("cuda:99", "cuda feature|not available")]:
            with pytest.raises(gpnd.Error, match=message):
                call(source, device=device)
