"""Python's objects as datasets. pandas and Pillow are imported only by those who pass their objects."""

import os
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import Dataset


class Picture(Protocol):
    """An image of Pillow's."""

    def getbands(self) -> tuple[str, ...]: ...


Path: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = Path | ArrayLike | Picture | Sequence[Path | ArrayLike | Picture]

# Types that pandas infers from a column's values.
NUMBERS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}


def dataset(data: Any) -> Dataset:
    if isinstance(data, str | os.PathLike):
        return Dataset.open(data)
    # A table of Polars or Arrow would otherwise pass as an array, without its names.
    if hasattr(data, "columns"):
        return table(data.to_pandas() if hasattr(type(data), "to_pandas") else data)
    if hasattr(data, "getbands"):
        data = [data]
    if isinstance(data, list | tuple) and data:
        if all(isinstance(item, str | os.PathLike) for item in data):
            return Dataset.from_image_files(data)
        data = [pixels(item) if hasattr(item, "getbands") else item for item in data]
        if all(isinstance(item, np.ndarray) and item.ndim > 1 and item.dtype.char in "BH" for item in data):
            return Dataset.from_images([flat(item) for item in data])
    return Dataset.from_array(*flat(data))


def flat(data: Any) -> tuple[NDArray[Any], tuple[int, ...]]:
    """The values in row-major order and in a type that Rust has, and their dimensions."""
    array = np.asanyarray(data)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"an array must hold real numbers, not {array.dtype}; give a table with text as a frame")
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
    columns = [(str(name), cells(column)) for name, column in frame.items()]
    # A log often has its times in the index. Any other index only names the rows.
    if frame.index.dtype.kind == "M" and (name := str(frame.index.name or "time")) not in dict(columns):
        columns.insert(0, (name, cells(frame.index.to_series())))
    return Dataset.from_columns(columns)


def cells(column: Any) -> NDArray[Any] | list[str]:
    """As a Parquet file of the column is read."""
    import pandas

    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind == "M" and column.dt.tz is not None:
        column = column.dt.tz_convert(None)
    if pandas.api.types.infer_dtype(column) not in NUMBERS:
        return ["" if is_missing else str(cell) for cell, is_missing in zip(column, column.isna(), strict=True)]
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind == "f" and column.dtype.itemsize == 4:
        # So that 0.1 does not become 0.10000000149.
        numbers = numbers.astype(np.float32).astype(str).astype(np.float64)
    return flat(numbers)[0]
