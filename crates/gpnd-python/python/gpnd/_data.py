"""Python's objects as datasets. pandas and Pillow are imported only by those who pass their objects."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import Dataset, Detector, Error


class Picture(Protocol):
    """An image of Pillow's."""

    def getbands(self) -> tuple[str, ...]: ...


Path: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = Path | ArrayLike | Picture | Mapping[str, Any] | Iterable[Path | ArrayLike | Picture]
Column: TypeAlias = tuple[str, NDArray[Any] | list[str], bool]

# Types that pandas infers from a column's values.
NUMBERS = {"decimal", "empty", "floating", "integer", "mixed-integer-float"}
# As pandas and Polars name them.
ONE_FLOAT = [["float32"], ["float64"], ["Float32"], ["Float64"]]


def samples_for(detector: Detector, data: Any, bgr: bool = False) -> Dataset:
    """As `dataset`, but one row or picture needs no list around it."""
    if len(detector.dims()) == 3:
        if isinstance(data, np.ndarray) and (data.ndim == 2 or (data.ndim == 3 and data.shape[2] in (1, 3, 4))):
            data = [data]
    elif (
        hasattr(data, "iloc")
        and data.ndim == 1
        and all(isinstance(name, str) and not np.ndim(cell) for name, cell in data.items())
    ):
        # A row of a frame, whose index may have held the times.
        time = detector.time_column()
        data = ({time: data.name} if time and isinstance(data.name, date) else {}) | dict(data)
    elif isinstance(data, np.ndarray | list | tuple) and len(data) and isinstance(data[0], int | float | np.number):
        data = np.asarray(data)[:, None] if detector.dims() == [1] else np.asarray(data)[None]
    return dataset(data, bgr)


def as_pandas(data: Any) -> Any:
    """A table of Polars or Arrow would otherwise pass as an array, without its names."""
    is_table = hasattr(data, "columns") and hasattr(type(data), "to_pandas")
    # Floats would not hold the digits of an id.
    options = {"integer_object_nulls": True} if type(data).__module__.startswith(("polars", "pyarrow")) else {}
    return data.to_pandas(**options) if is_table else data


def dataset(data: Any, bgr: bool = False) -> Dataset:
    if bgr:
        data = as_rgb(data) if isinstance(data, np.ndarray) else [as_rgb(picture) for picture in data]
    if isinstance(data, str | os.PathLike):
        return Dataset.open(data)
    if isinstance(data, Mapping):
        if not any(np.ndim(value) for value in data.values()):
            return Dataset.from_columns([(str(name), [text_of(cell)], False) for name, cell in data.items()])
        import pandas

        data = pandas.DataFrame(data)
    if hasattr(data, "columns"):
        return table(data)
    if hasattr(data, "iloc") and data.dtype.kind in "biuf":
        return table(data.to_frame())
    if hasattr(data, "getbands"):
        data = [data]
    # Such as the paths of a glob, or a frame's column of paths or embeddings.
    if isinstance(data, Iterator) or (hasattr(data, "iloc") and data.dtype.kind == "O"):
        data = list(data)
    if isinstance(data, list | tuple) and data:
        if all(isinstance(item, str | os.PathLike) for item in data):
            return Dataset.from_image_files(data)
        data = [pixels(item) if hasattr(item, "getbands") else item for item in data]
        if all(isinstance(item, np.ndarray) and item.ndim > 1 and item.dtype.char in "BH" for item in data):
            return Dataset.from_images([flat(item) for item in data])
    try:
        values, dims = flat(data)
    except (TypeError, ValueError) as error:
        raise Error(f"data must be a path, a frame, an array of real numbers or a list of images: {error}") from error
    return Dataset.from_array(values, dims)


def as_rgb(pictures: Any) -> NDArray[Any]:
    if not isinstance(pictures, np.ndarray) or pictures.ndim < 3 or pictures.shape[-1] not in (3, 4):
        raise Error("bgr is for arrays with three or four channels, and those last")
    return pictures[..., [2, 1, 0, 3][: pictures.shape[-1]]]


def text_of(cell: Any) -> str:
    return "" if cell is None else str(cell.total_seconds() if hasattr(cell, "total_seconds") else cell)


def flat(data: Any) -> tuple[NDArray[Any], tuple[int, ...]]:
    """The values in row-major order and in a type that Rust has, and their dimensions."""
    array = np.asanyarray(data)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"this array holds {array.dtype}")
    if array.dtype.char in "?egO" or np.ma.is_masked(array):
        array = np.ma.filled(array.astype(np.float64), np.nan)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A", "E"]).ravel(), array.shape


def pixels(picture: Any) -> NDArray[Any]:
    """Upright, as its file would be read."""
    from PIL import ImageOps

    picture = ImageOps.exif_transpose(picture)
    if not (picture.mode in ("L", "LA", "RGB", "RGBA", "F") or picture.mode.startswith("I")):
        picture = picture.convert("L" if picture.mode == "1" else "RGBA" if picture.has_transparency_data else "RGB")
    return np.asarray(picture)


def table(frame: Any) -> Dataset:
    columns = floats(frame)
    if not columns:
        frame = as_pandas(frame)
        columns = [each for name, values in frame.items() for each in spread(str(name), values)]
    # A log often has its times in the index. Any other index only names the rows.
    taken = {name for name, _, _ in columns}
    levels = time_levels(frame.index) if hasattr(frame, "iloc") else ()
    times = next((it for it in levels if it[0] not in taken), None)
    return Dataset.from_columns(columns if times is None else [times, *columns])


def floats(frame: Any) -> list[Column]:
    """The columns of a frame that has one type of float, and otherwise none. One by one, they take far longer."""
    if [str(dtype) for dtype in set(getattr(frame, "dtypes", ()))] not in ONE_FLOAT:
        return []
    block = np.require(frame.to_numpy().T, None, ["C", "A"])
    if block.dtype.kind != "f":
        return []
    return [(str(name), values, False) for name, values in zip(frame.columns, block, strict=True)]


def time_levels(index: Any) -> Iterator[Column]:
    for level in map(index.get_level_values, range(index.nlevels)):
        # Numbers are times only by their name.
        if level.name is None and level.dtype.kind in "iuf":
            continue
        values = (level.to_timestamp() if hasattr(level, "to_timestamp") else level).to_series()
        candidate = column(str(level.name or "time"), values)
        if values.dtype.kind in "Mm" or Dataset.from_columns([candidate]).has_times():
            yield candidate


def spread(name: str, values: Any) -> list[Column]:
    """A column of equally long vectors gives one for each place, as in a Parquet file."""
    first = values.dropna().iloc[:1].tolist() if values.dtype.kind == "O" else []
    if not first or not isinstance(first[0], np.ndarray | list):
        return [column(name, values)]
    vectors = [np.asarray(vector) for vector in values.dropna()]
    if len({vector.shape for vector in vectors}) > 1 or vectors[0].ndim > 1 or vectors[0].dtype.kind != "f":
        return []
    places = np.full((len(vectors[0]), len(values)), np.nan, np.promote_types(vectors[0].dtype, np.float32))
    places[:, values.notna()] = np.transpose(vectors)
    return [(f"{name}[{at}]", place, False) for at, place in enumerate(places)]


def column(name: str, values: Any) -> Column:
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.char in "fd":
        return name, flat(values.to_numpy())[0], False
    return name, cells(values), dtype.name == "category"


def cells(values: Any) -> NDArray[Any] | list[str]:
    """Numbers, or else text, as a Parquet file of them is read."""
    import pandas

    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    if values.dtype.kind == "M" and getattr(getattr(values.dtype, "pyarrow_dtype", values.dtype), "tz", None):
        values = values.dt.tz_convert(None)
    if values.dtype.kind == "M" and isinstance(values.dtype, np.dtype):
        # NumPy spells whole seconds many times as fast.
        seconds = values.to_numpy().astype("M8[s]")
        if np.array_equal(seconds, values.to_numpy(), equal_nan=True):
            return ["" if text == "NaT" else text.replace("T", " ") for text in seconds.astype(str).tolist()]
    kind = pandas.api.types.infer_dtype(values)
    # An identifier needs all of its digits.
    is_long = kind == "integer" and values.notna().any() and max(-int(values.min()), int(values.max())) > 2**53
    if kind not in NUMBERS or is_long:
        pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
        return ["" if is_missing else str(cell) for cell, is_missing in pairs]
    # Rust widens a float32 itself, so that 0.1 does not become 0.10000000149.
    is_single = values.dtype.kind == "f" and values.dtype.itemsize == 4
    return flat(values.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan))[0]
