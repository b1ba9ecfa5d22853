"""Arrays of vectors, frames and logs, against the command."""

import os
import pickle
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pytest
from gpnd import Detector, Error
from support import assert_as_the_command, command, sheet, vectors


@pytest.fixture(scope="module")
def detector() -> Detector:
    return Detector.fit(vectors(100, 0))


@pytest.mark.parametrize("kind", ["sheet", "log"])
def test_rust_the_command_and_python_fit_the_same_model_without_the_marked_faults(tmp_path: Path, kind: str) -> None:
    rows = sheet(300, 0).assign(anomaly=lambda rows: (rows.index % 10 == 3).astype(int))
    if kind == "log":
        rows = rows.assign(time=pd.date_range("2024-03-01", periods=300, freq="min"), level=np.sin(rows.index / 9))
    rows.loc[rows.anomaly == 1, "flow"] = 70
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    subprocess.run([Path(os.environ["GPND"]).parent / "examples" / "fit", data, tmp_path / "rust"], check=True)
    command("fit", data, "-o", tmp_path / "command")
    Detector.fit(data).save(tmp_path / "python")

    assert (tmp_path / "rust").read_bytes() == (tmp_path / "command").read_bytes()
    plans = [command("info", tmp_path / model).split("The plan")[1] for model in ["rust", "python"]]
    assert plans[0] == plans[1] and "less 30 marked as faults" in plans[0] and ("a log" in plans[0]) == (kind == "log")
    scores = Detector.load(tmp_path / "python").score(data)
    assert_as_the_command(scores, tmp_path / "rust", data)
    assert scores.is_novel[rows.anomaly == 1].all()


def test_a_frame_gives_the_model_and_reasons_that_its_file_gives_the_command(tmp_path: Path) -> None:
    normal, new = sheet(150, 0), sheet(20, 1)
    new.loc[3, "heat"] = np.float32(45.1)
    normal.to_parquet(tmp_path / "normal.parquet")
    new.to_parquet(tmp_path / "new.parquet")
    command("fit", tmp_path / "normal.parquet", "-o", tmp_path / "theirs", "--seed", 3, "--false-alarm-rate", 0.1)
    ours = Detector.fit(normal, seed=np.int64(3), false_alarm_rate=0.1)
    ours.save(tmp_path / "ours")

    assert [ours.columns[name] for name in ["serial", "machine", "passes"]] == ["identifier", "category", "number"]
    for model, data in [("ours", new), ("theirs", pyarrow.table(new)), ("theirs", tmp_path / "new.parquet")]:
        scores = ours.score(data, reasons=True)
        rows = assert_as_the_command(scores, tmp_path / model, tmp_path / "new.parquet", "--explain")
        assert scores.id == list(rows.id)
        # Python spells its booleans with capitals.
        whys = [
            list(table.why.replace({"True": "true", "False": "false"}, regex=True))
            for table in [scores.to_frame(), rows]
        ]
        assert whys[0] == whys[1]
    assert scores.reasons and (scores.reasons[3][0].column, scores.reasons[3][0].value) == ("heat", "45.1")


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_a_frame_with_times_as_its_index_is_a_log(tmp_path: Path, zone: str | None) -> None:
    waves = np.sin(np.arange(300)[:, None] / [7, 11]) + 0.05 * vectors(300, 0)[:, :2]
    log = pd.DataFrame(waves, pd.date_range("2024-03-31", periods=300, freq="min", tz=zone), ["a", "b"])
    log.reset_index(names="time").to_parquet(tmp_path / "log.parquet")
    command("fit", tmp_path / "log.parquet", "-o", tmp_path / "model", "--time", "time")
    assert_as_the_command(Detector.fit(log, time="time").score(log), tmp_path / "model", tmp_path / "log.parquet")


def test_times_in_any_kind_of_index_make_a_log_and_other_names_of_rows_are_left_out() -> None:
    waves = np.sin(np.arange(200)[:, None] / [7, 11]) + 0.05 * vectors(200, 0)[:, :2]
    times = pd.date_range("2024-03-01", periods=200, freq="min")
    logs = [times.astype(str), times.to_period(), times - times[0], pd.MultiIndex.from_product([["pump"], times])]
    for index in logs:
        assert Detector.fit(pd.DataFrame(waves, index, ["a", "b"])).columns["time"] == "time"
    for index in [pd.RangeIndex(200), pd.Index(["odd", "even"] * 100)]:
        assert list(Detector.fit(pd.DataFrame(waves, index, ["a", "b"])).columns) == ["a", "b"]


def test_numbers_with_a_mark_for_a_missing_one_are_read_as_their_csv_file_is(tmp_path: Path) -> None:
    normal = sheet(80, 0).astype({"heat": object})
    normal.loc[5, "heat"] = "?"
    normal.to_csv(tmp_path / "normal.csv", index=False)
    frame = pd.read_csv(tmp_path / "normal.csv")
    detector = Detector.fit(frame.astype({"passes": "category"}))
    assert (detector.columns["heat"], detector.columns["passes"]) == ("number", "category")
    assert_as_the_command(Detector.fit(frame).score(frame), _fitted(tmp_path / "normal.csv"), tmp_path / "normal.csv")


def _fitted(data: Path) -> Path:
    command("fit", data, "-o", data.with_name("model"))
    return data.with_name("model")


def test_the_column_of_the_groups_is_not_fitted_on() -> None:
    normal = sheet(120, 0).assign(shift=np.arange(120) * 7 % 30)
    for groups in ["shift", normal["shift"]]:
        assert Detector.fit(normal, groups=groups).columns["shift"] == "ignored"
    assert Detector.fit(normal).columns["shift"] == "number"


def test_results_keep_the_index_of_a_frame_or_of_a_series_of_vectors(detector: Detector) -> None:
    rows = vectors(3, 1)
    for data in [pd.DataFrame(rows, [7, 4, 9]), pd.Series(list(rows), [7, 4, 9])]:
        results = detector.score(data).to_frame()
        assert list(results.index) == [7, 4, 9] and list(results.score) == list(detector.score(rows).score)


def test_the_layout_and_type_of_an_array_change_nothing(detector: Detector) -> None:
    rows = np.array([[1, 2, 3], [0, 1, 1], [1, 1, 0]])
    expected = detector.score(rows.astype(np.float64))
    assert expected.is_novel[1:].tolist() == [False, True]
    others = [rows.astype(name) for name in ["f2", "f4", ">f8", "u1", "i2", "u8", "O"]]
    for other in [*others, np.asfortranarray(rows), rows.repeat(2, 0)[::2], rows.tolist(), list(rows.astype("u1"))]:
        np.testing.assert_array_equal(detector.score(other).score, expected.score)
    np.testing.assert_array_equal(detector.score(rows[1:] > 0).score, expected.score[1:])
    assert len(detector.score(rows[:0])) == 0


def test_a_masked_cell_is_not_scored_by_what_lies_under_it(detector: Detector) -> None:
    with pytest.raises(Error, match="NaN"):
        detector.score(np.ma.masked_equal([[1, 1, 99]], 99))


def test_columns_and_marked_faults_are_left_out_and_that_is_logged(caplog: pytest.LogCaptureFixture) -> None:
    normal = sheet(60, 0).assign(anomaly=np.arange(60) % 10 == 0)
    assert Detector.fit(normal, ignore="flow").columns["flow"] == "ignored"
    assert "serial (identifier)" in caplog.text
    assert "left out 6 samples that it marks as faults" in caplog.text
    kinds = Detector.fit(normal, columns=["heat", "flow"]).columns
    assert (kinds["flow"], kinds["passes"]) == ("number", "ignored")


def test_calibration_moves_only_the_threshold(detector: Detector, tmp_path: Path) -> None:
    later = vectors(60, 1) + [0, 0, 0.5]
    with pytest.raises(Error, match="many times larger"):
        detector.calibrate(later)
    np.save(tmp_path / "later.npy", later)
    detector.save(tmp_path / "model")
    command(
        "calibrate",
        tmp_path / "model",
        tmp_path / "later.npy",
        "-o",
        tmp_path / "new",
        "--false-alarm-rate",
        0.2,
        "--force",
    )
    new = detector.calibrate(later, false_alarm_rate=0.2, force=True)
    assert_as_the_command(new.score(later), tmp_path / "new", tmp_path / "later.npy")
    np.testing.assert_array_equal(new.score(later).score, detector.score(later).score)
    assert new.false_alarm_rate == 0.2 and new.with_false_alarm_rate(0.05).threshold > new.threshold
    # Six lots can keep one in seven.
    assert detector.calibrate(later, groups=np.arange(60) // 10, force=True).false_alarm_rate == pytest.approx(1 / 7)
    assert Detector.fit(vectors(100, 0), calibration=later[:9], keep_outliers=True).false_alarm_rate == pytest.approx(
        1 / 10
    )


def test_pickling_and_exporting_give_the_same_bytes_as_the_files(detector: Detector, tmp_path: Path) -> None:
    detector.save(tmp_path / "model")
    assert pickle.loads(pickle.dumps(detector)).to_bytes() == (tmp_path / "model").read_bytes()
    command("export", tmp_path / "model", "-o", tmp_path / "theirs.onnx")
    Detector.load(tmp_path / "model").export(tmp_path / "ours.onnx")
    assert (tmp_path / "ours.onnx").read_bytes() == (tmp_path / "theirs.onnx").read_bytes()


@pytest.mark.parametrize(
    ("data", "settings", "kind", "cause"),
    [
        ("absent.csv", {}, FileNotFoundError, "absent.csv"),
        ([], {}, Error, "samples must be"),
        (np.zeros((0, 3)), {}, Error, "too few samples|empty"),
        (np.zeros((9, 3), complex), {}, Error, "real numbers"),
        ({1, 2, 3}, {}, Error, "a frame"),
        (pd.DataFrame(vectors(9, 0), columns=list("aab")), {}, Error, "more than one column"),
        (vectors(9, 0), {"false_alarm_rate": 0.05}, Error, "needs at least 19"),
        (vectors(9, 0), {"false_alarm_rate": float("nan")}, Error, "cannot set false_alarm_rate"),
        (vectors(9, 0), {"epoch": 3}, Error, "unknown field `epoch`"),
        (vectors(9, 0), {"seed": 1, "width": "wide"}, Error, "cannot set width"),
        (vectors(9, 0), {"groups": [1, 2]}, Error, "groups are given for 2"),
    ],
)
def test_a_refusal_gives_its_cause(data: Any, settings: dict[str, Any], kind: type[Exception], cause: str) -> None:
    with pytest.raises(kind, match=cause) as refusal:
        Detector.fit(data, **settings)
    assert type(pickle.loads(pickle.dumps(refusal.value))) is kind


def test_what_does_not_suit_a_model_is_refused(detector: Detector) -> None:
    with pytest.raises(Error, match="wrong shape"):
        detector.score(np.zeros((2, 4)))
    with pytest.raises(Error, match="takes vectors"):
        detector.score(vectors(2, 0), heat_maps=True)
    with pytest.raises(Error, match="damaged"):
        Detector.from_bytes(detector.to_bytes()[:-1])


def test_suspects_limits_and_known_defects_are_those_of_the_command(tmp_path: Path) -> None:
    rows = pd.DataFrame(vectors(300, 0), columns=["a", "b", "total"])
    rows.loc[7, "total"] += 2
    rows.to_parquet(tmp_path / "rows.parquet")
    defects = rows[20:40].assign(total=lambda rows: rows.total + 1)
    defects.to_parquet(tmp_path / "defects.parquet", index=False)
    table = command(
        "fit", tmp_path / "rows.parquet", "-o", tmp_path / "m", "--known-defects", tmp_path / "defects.parquet"
    )

    detector = Detector.fit(rows)
    assert detector.suspects[0].index == 7 and detector.suspects[0].reasons
    assert list(detector.detection_limits) == ["a", "b", "total"]
    assert detector.detection_limits == Detector.load(tmp_path / "m").detection_limits
    found = detector.trade_off(defects)
    assert (found.caught, str(found)) == (20, table.rstrip())
    assert detector.with_threshold(found.points[-1].threshold).score(defects).is_novel.all()
    with pytest.raises(Error, match="many times larger"):
        detector.calibrate(pd.DataFrame(vectors(100, 1) * [1, 1000, 1], columns=rows.columns))
