"""Write Parquet files with pyarrow, beside the rows that a reader must find in them.

    write_pyarrow.py FOLDER [--subset]

`NAME.jsonl` holds the rows of every `NAME.*.parquet`. It is made from the Python values, never by
reading a file back. The whole matrix is types x encodings x codecs x page versions x null patterns
x nesting; `--subset` writes the few files that are kept in `testdata/`. It also runs on pyarrow 7.
"""

import argparse
import datetime as dt
import itertools
import json
import math
import random
import struct
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

MAJOR = int(pa.__version__.split(".")[0])
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)
NANOS = {"ms": 10**6, "us": 10**3, "ns": 1}
CODECS = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]
FLAT = {
    "bool": pa.bool_(),
    **{str(kind): kind for kind in (pa.int8(), pa.int16(), pa.int32(), pa.int64())},
    **{str(kind): kind for kind in (pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())},
    "float": pa.float32(),
    "double": pa.float64(),
    "decimal9": pa.decimal128(9, 2),
    "decimal38": pa.decimal128(38, 10),
    "decimal60": pa.decimal256(60, 0),
    "date": pa.date32(),
    "time_ms": pa.time32("ms"),
    "time_ns": pa.time64("ns"),
    "instant": pa.timestamp("ms", "UTC"),
    "local": pa.timestamp("ns"),
    "string": pa.string(),
    "binary": pa.binary(),
    "fixed": pa.binary(5),
}
NESTED = {
    "list": pa.list_(pa.int64()),
    "lists": pa.list_(pa.list_(pa.string())),
    "struct": pa.struct([("x", pa.float64()), ("inner", pa.struct([("flag", pa.bool_()), ("text", pa.string())]))]),
    "structs": pa.list_(pa.struct([("id", pa.int32()), ("tags", pa.list_(pa.binary()))])),
    "map": pa.map_(pa.string(), pa.list_(pa.int32())),
}
# Whether the value made at each step is null.
NULLS: dict[str, Callable[[random.Random, int], bool]] = {
    "required": lambda rng, step: False,
    "full": lambda rng, step: False,
    "sparse": lambda rng, step: rng.random() < 0.1,
    "half": lambda rng, step: rng.random() < 0.5,
    "runs": lambda rng, step: step // 70 % 2 == 0,
    "empty": lambda rng, step: True,
}
# The physical types that each encoding is tried on.
ENCODINGS = {
    "PLAIN": set(),
    "DELTA_BINARY_PACKED": {"INT32", "INT64"},
    "DELTA_LENGTH_BYTE_ARRAY": {"BYTE_ARRAY"},
    "DELTA_BYTE_ARRAY": {"BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"},
    "BYTE_STREAM_SPLIT": {"FLOAT", "DOUBLE", "INT32", "INT64", "FIXED_LEN_BYTE_ARRAY"},
    "RLE": {"BOOLEAN"},
}


def clock(nanos: int) -> str:
    seconds, fraction = divmod(nanos, 10**9)
    digits = f".{fraction:09}".removesuffix("000").removesuffix("000").removesuffix(".000")
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{digits}"


def day(days: int) -> str:
    return (EPOCH + dt.timedelta(days)).date().isoformat()


def leaf(kind: pa.DataType, rng: random.Random) -> tuple[Any, Any]:
    """A value for pyarrow, and its JSON form."""
    is_ = pa.types
    if is_.is_boolean(kind):
        return (flag := rng.random() < 0.5), flag
    if is_.is_integer(kind):
        low = -(2 ** (kind.bit_width - 1)) if is_.is_signed_integer(kind) else 0
        high = low + 2**kind.bit_width - 1
        return (whole := rng.choice([low, high, rng.randint(low, high), rng.randint(0, 9)])), whole
    if is_.is_floating(kind):
        code = "f" if kind.bit_width == 32 else "d"
        number = rng.choice([math.nan, -math.inf, -0.0, *(rng.uniform(-9, 9) for _ in range(9))])
        return number, struct.pack(">" + code, number).hex()
    if is_.is_decimal(kind):
        most = 10 ** rng.randint(1, kind.precision) - 1
        exact = Decimal(f"{rng.randint(-most, most)}e-{kind.scale}")
        return exact, f"{exact:f}"
    if is_.is_date(kind):
        return (days := rng.randint(-700_000, 2_000_000)), day(days)
    if is_.is_time(kind):
        steps = rng.randrange(86_400 * 10**9 // NANOS[kind.unit])
        return steps, clock(steps * NANOS[kind.unit]) + ("Z" if MAJOR == 7 else "")  # 7 marks times as UTC
    if is_.is_timestamp(kind):
        steps = rng.randint(-(2**62), 2**62) // NANOS[kind.unit]
        days, nanos = divmod(steps * NANOS[kind.unit], 86_400 * 10**9)
        return steps, f"{day(days)}T{clock(nanos)}{'Z' if kind.tz else ''}"
    if is_.is_string(kind):
        return (text := "".join(rng.choices("aaab é日🦀", k=rng.choice([0, 1, 3, 3, 12, 13, 70])))), text
    data = rng.randbytes(kind.byte_width if is_.is_fixed_size_binary(kind) else rng.randint(0, 15))
    return data, data.hex()


def value(kind: pa.DataType, rng: random.Random, is_null: Callable[[], bool]) -> tuple[Any, Any]:
    if is_null():
        return None, None
    if pa.types.is_struct(kind):
        members = {field.name: value(field.type, rng, is_null) for field in kind}
        return {name: pair[0] for name, pair in members.items()}, {name: pair[1] for name, pair in members.items()}
    if pa.types.is_map(kind):
        entries = [(f"k{index}", value(kind.item_type, rng, is_null)) for index in range(rng.randint(0, 3))]
        return [(key, pair[0]) for key, pair in entries], [{"key": key, "value": pair[1]} for key, pair in entries]
    if pa.types.is_list(kind):
        items = [value(kind.value_type, rng, is_null) for _ in range(rng.choice([0, 1, 2, 5]))]
        return [pair[0] for pair in items], [pair[1] for pair in items]
    return leaf(kind, rng)


def column(kind: pa.DataType, nulls: str, rows: int) -> list[tuple[Any, Any]]:
    rng, steps = random.Random(f"{kind} {nulls}"), itertools.count()
    pairs: list[tuple[Any, Any]] = []
    while len(pairs) < rows:
        pairs += [value(kind, rng, lambda: NULLS[nulls](rng, next(steps)))] * rng.choice([1] * 30 + [2, 40])
    return pairs[:rows]


def settings(table: pa.Table) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "dictionary", {}
    yield "fallback", {"dictionary_pagesize_limit": 64} if MAJOR > 7 else {"use_dictionary": False}
    if MAJOR > 7:
        pq.write_table(table.slice(0, 0), sink := pa.BufferOutputStream(), version="2.6")
        leaves = pq.read_metadata(pa.BufferReader(sink.getvalue())).schema
        for name, kinds in ENCODINGS.items():
            chosen = {leaf.path: name if leaf.physical_type in kinds else "PLAIN" for leaf in leaves}
            yield name.lower(), {"use_dictionary": False, "column_encoding": chosen}


def write_matrix(folder: Path, subset: bool) -> None:
    rows = 80 if subset else 1000
    for (shape, kinds), nulls in itertools.product({"flat": FLAT, "nested": NESTED}.items(), NULLS):
        if subset and nulls != "sparse":
            continue
        columns = {name: column(kind, nulls, rows) for name, kind in kinds.items()}
        schema = pa.schema(pa.field(name, kind, nullable=nulls != "required") for name, kind in kinds.items())
        table = pa.table(
            [pa.array([pair[0] for pair in columns[field.name]], field.type) for field in schema], schema=schema
        )
        lines = (json.dumps({name: pairs[row][1] for name, pairs in columns.items()}) for row in range(rows))
        stem = f"{shape}-{nulls}{'-pyarrow7' if MAJOR == 7 else ''}"
        (folder / f"{stem}.jsonl").write_text("".join(line + "\n" for line in lines))
        for index, (encoding, options) in enumerate(settings(table)):
            for (place, codec), version in itertools.product(enumerate(CODECS), (1, 2)):
                if subset and (place != (index + (shape == "flat")) % len(CODECS) or version != index % 2 + 1):
                    continue
                extras = {"write_page_index": version == 1, "write_page_checksum": True, "write_batch_size": 37}
                pq.write_table(
                    table,
                    folder / f"{stem}.{encoding}-{codec}-v{version}.parquet",
                    version="2.6",
                    compression=codec,
                    data_page_version=f"{version}.0",
                    data_page_size=300,
                    row_group_size=rows if subset else 700,
                    **options,
                    **({**extras, "store_schema": False} if MAJOR > 7 else {}),
                )


def write_trips(path: Path) -> None:
    """The small file that the README, the examples and the API docs read."""
    cities = [["Oslo"], ["Oslo", "Bergen"], [], ["Lyon"], ["Lyon", "Turin", "Bern"], None, ["Porto"], ["Bern"]]
    names = ["Ada", "Bo", "Ada", None, "Cy", "Bo", "Ada", "Cy"]
    table = {
        "id": range(1, 9),
        "start": pa.array([1_638_316_800_000 + 5_400_250 * trip for trip in range(8)], pa.timestamp("ms", "UTC")),
        "fare": [12.5, 112.5, None, 8.0, 240.0, 31.25, 19.0, 64.0],
        "payment": ["card", "card", "cash", "card", "card", "cash", "voucher", "card"],
        "driver": [name and {"name": name, "rating": len(name) + 2} for name in names],
        "stops": [stops and [{"city": city, "minutes": 3 * len(city)} for city in stops] for stops in cities],
    }
    pq.write_table(pa.table(table), path, write_page_index=True, store_schema=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--subset", action="store_true")
    arguments = parser.parse_args()
    (matrix := arguments.folder / "pyarrow").mkdir(parents=True, exist_ok=True)
    write_matrix(matrix, arguments.subset)
    if MAJOR > 7:
        write_trips(arguments.folder / "trips.parquet")


if __name__ == "__main__":
    main()
