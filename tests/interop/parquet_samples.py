"""Write the Parquet files of crates/tenuis-io/tests/samples with PyArrow.

Usage: python parquet_samples.py FOLDER
"""

import datetime
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def ratings() -> pa.Table:
    return pa.table(
        {
            "user": [["007", "7", "ann"][n % 3] for n in range(60)],
            "item": [n % 11 for n in range(60)],
            "rating": [n % 5 + 0.5 for n in range(60)],
        }
    )


def types() -> pa.Table:
    return pa.table(
        {
            "flag": [True, None, False],
            "i8": pa.array([-8, 8, None], pa.int8()),
            "u32": pa.array([2**32 - 1, 0, 1], pa.uint32()),
            "u64": pa.array([2**64 - 1, 0, 1], pa.uint64()),
            "f16": pa.array([0.5, None, -2], pa.float32()).cast(pa.float16()),
            "f32": pa.array([7, float("nan"), 0.5], pa.float32()),
            "price": pa.array([Decimal("-3.50"), None, Decimal("1.25")], pa.decimal128(5, 2)),
            "day": [datetime.date(1970, 1, 3), None, None],
            "uuid": pa.array([uuid.UUID(int=255).bytes, None, None], pa.uuid()),
            "category": pa.array(["é", "", None]).dictionary_encode(),
            "tags": [["a|b", None, "c"], [], ["d"]],
            "seen": [None, [7, 8], [9]],
            "user": [{"age": 41}, None, {"age": None}],
            "nested": [[[1], [2]], None, [[3]]],
            "image": [b"\xff", None, b""],
        }
    )


def main() -> None:
    folder = Path(sys.argv[1])
    brief = {"store_schema": False, "write_statistics": False}
    for codec, version in [("snappy", "1.0"), ("zstd", "2.0"), ("gzip", "1.0"), ("lz4", "2.0")]:
        path = folder / f"ratings-{codec}.parquet"
        pq.write_table(
            ratings(),
            path,
            row_group_size=25,
            compression=codec,
            data_page_version=version,
            **brief,
        )
    pq.write_table(ratings(), folder / "ratings-brotli.parquet", compression="brotli", **brief)
    pq.write_table(types(), folder / "types.parquet", compression="none", **brief)


if __name__ == "__main__":
    main()
