"""Writes the test tables into the current folder, with pandas, pyarrow and openpyxl."""

import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

rows = {
    "when": [datetime(2024, 3, 14, 15, 9, second) for second in range(4)],
    "heat": [1.005, None, -2.5, 990.0],
    "kind": ["Fräse", "mill", None, "mill"],
    "open": [True, False, True, None],
}
for codec in ("none", "snappy", "gzip", "zstd", "lz4"):
    pq.write_table(pa.table(rows), f"{codec}.parquet", compression=codec, row_group_size=3, store_schema=False)
pd.DataFrame(rows).to_excel("plain.xlsx", index=False)

types = {
    "single": pa.array([0.1], pa.float32()),
    "half": pa.array(np.float16([1.5])),
    "list": [[1, 2]],
    "large": pa.array([4_000_000_000], pa.uint32()),
    "price": [Decimal("-12.34")],
    "day": [date(2024, 3, 14)],
    "clock": [time(15, 9, 26)],
    "nanos": pa.array([1_710_428_966_000_000_005], pa.timestamp("ns")),
    "key": pa.array([uuid.UUID(int=255).bytes], pa.uuid()),
}
pq.write_table(pa.table(types), "types.parquet", compression="none", store_schema=False)

wide = pa.array([Decimal("120.35"), Decimal("-120.35")], pa.decimal256(76, 38))
pq.write_table(pa.table({"a": wide}), "wide.parquet", compression="none", store_schema=False)

book = openpyxl.Workbook()
book.active.title = "Cover"
book.active.append(["Made by", "Jo"])
report = book.create_sheet("Line 3")
for row in [[], [None, "Readings"], [], [None, *rows], *([None, *row] for row in zip(*rows.values()))]:
    report.append(row)
other = book.create_sheet("Times")
other.append(["day", "clock", "taken", "ratio"])
other.append([date(2024, 3, 14), time(15, 9, 26), timedelta(hours=30), "#DIV/0!"])
book.create_sheet("Sums").append([1, "=A1+1"])
book.save("sheets.xlsx")
