"""Prints a table's rows as JSON Lines. Given a folder, writes Parquet files into it instead."""

import csv
import json
import sys
from datetime import datetime
from pathlib import Path

import openpyxl
import pyarrow
from pyarrow import parquet

path = Path(sys.argv[1])
rows = []
if path.is_dir():
    for codec, unit in [("snappy", "ns"), ("zstd", "us"), ("gzip", "ms"), ("lz4", "s")]:
        times = pyarrow.array([datetime(2026, 3, 1, 19, 30), None], pyarrow.timestamp(unit))
        columns = {"reviewId": [1, 2], "content": ["The soup was cold.", None], "at": times}
        table = pyarrow.table(columns | {"tags": [["a"], []]})
        parquet.write_table(table, path / f"{codec}.parquet", compression=codec)
elif path.suffix == ".parquet":
    rows = parquet.read_table(path).to_pylist()
elif path.suffix == ".csv":
    rows = csv.DictReader(path.open(encoding="utf-8-sig", newline=""))
else:
    header, *cells = openpyxl.load_workbook(path).active.iter_rows()
    assert all(cell.data_type != "f" for row in cells for cell in row)
    rows = [
        {name.value: cell.value for name, cell in zip(header, row, strict=True)} for row in cells
    ]
for row in rows:
    print(json.dumps(row))
