"""Images in each form, against the command."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from gpnd import Detector, Error
from PIL import ExifTags, Image
from support import assert_as_the_command, command, spots


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("model")
    np.save(folder / "normal.npy", spots(150, 0))
    command("fit", folder / "normal.npy", "-o", folder / "model", "--epochs", 40, "--width", 4)
    return folder / "model"


def test_images_in_memory_score_as_their_files_do(model: Path, tmp_path: Path) -> None:
    first, second, third, fourth = map(Image.fromarray, spots(4, 1))
    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    first.save(tmp_path / "0.png")
    second.convert("RGB").resize((32, 24)).save(tmp_path / "1.png")
    third.convert("RGB").quantize().save(tmp_path / "2.png")
    fourth.rotate(90, expand=True).save(tmp_path / "3.png", exif=sideways)
    files, detector = sorted(tmp_path.iterdir()), Detector.load(model)
    for data in [[Image.open(file) for file in files], files, tmp_path]:
        rows = assert_as_the_command(detector.score(data), model, tmp_path)
    assert detector.score(files).id == list(rows.id)
    for one in [first, spots(4, 1)[:1], [np.asarray(first)], [np.asarray(first, np.uint16) * 257]]:
        assert detector.score(one).score == pytest.approx(rows.score[:1], rel=1e-4)

    files[1].write_bytes(b"not an image")
    with pytest.raises(Error, match="1.png"):
        detector.score(files)
    with pytest.raises(Error, match="1 to 4 channels"):
        detector.score([np.zeros((12, 16, 5), np.uint8)])


def test_the_heat_and_the_box_are_at_the_defect(model: Path, tmp_path: Path) -> None:
    new = spots(3, 1)
    new[1, 8:11, 12:15] = 255
    np.save(tmp_path / "new.npy", new)
    command("score", model, tmp_path / "new.npy", "--regions", tmp_path / "regions.jsonl")
    lines = map(json.loads, (tmp_path / "regions.jsonl").read_text().splitlines())
    expected = next(line for line in lines if line.pop("id") == "1")
    assert (expected.pop("model_id"), expected.pop("threshold")) == (
        Detector.load(model).id,
        Detector.load(model).threshold,
    )

    scores = Detector.load(model).score(new, heat_maps=True)
    assert scores.heat is not None and scores.regions
    image, y, x = np.unravel_index(scores.heat.argmax(), scores.heat.shape)
    assert scores.heat.shape == new.shape and image == 1 and y >= 8 and x >= 12
    assert asdict(scores.regions[1][0]) == pytest.approx(expected, rel=1e-4)


def test_labels_and_a_mask_reach_the_model(tmp_path: Path) -> None:
    normal, labels = spots(90, 0), np.array(["dark", "light", "other"] * 30)
    normal[labels == "light"] += 30
    Image.fromarray(np.indices((12, 16))[1] < 12).save(tmp_path / "mask.png")
    detector = Detector.fit(
        normal,
        labels=labels,
        classes=["dark", "light"],
        mask=tmp_path / "mask.png",
        method="open-set",
        epochs=2,
        width=4,
        cross_fit=False,
    )
    detector.save(tmp_path / "model")
    np.save(tmp_path / "new.npy", normal[:9])
    normal[:, :, 13:] = 255
    scores = detector.score(normal[:9])
    rows = assert_as_the_command(scores, tmp_path / "model", tmp_path / "new.npy")
    assert detector.classes == ["dark", "light"]
    assert scores.label == [None if name == "unknown" else name for name in rows["class"]]
    with pytest.raises(Error, match="patch"):
        detector.update(normal[:2])
