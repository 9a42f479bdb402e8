"""Writes Delta tables with `deltalake` into the folder that is named on the command line."""

import datetime
import decimal
import json
import sys
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

START = datetime.datetime(2024, 1, 1)


def rows(first: int) -> pa.Table:
    ids = range(first, first + 200)
    moments = [START + datetime.timedelta(seconds=n) for n in ids]
    return pa.table(
        {
            "id": ids,
            "name": [None if n % 7 == 0 else f"näme {n % 11}" for n in ids],
            "part": [f"p{n % 3}" for n in ids],
            "price": pa.array([decimal.Decimal(n) / 4 for n in ids], pa.decimal128(12, 2)),
            "at": pa.array(moments, pa.timestamp("us", "UTC")),
            "local": pa.array(moments, pa.timestamp("us")),
            "codes": [None if n % 5 == 0 else list(range(n % 4)) for n in ids],
            "tags": pa.array([[("env", str(n % 2))] for n in ids], pa.map_(pa.string(), pa.string())),
            "point": [{"x": n / 2, "y": n % 2 == 0} for n in ids],
        }
    )


def rename(path: Path, old: str, new: str) -> None:
    """Commits a rename, for which `deltalake` has no call. Under column mapping it changes only the schema."""
    commits = sorted((path / "_delta_log").glob("*.json"))
    actions = [json.loads(line) for commit in commits for line in commit.read_text().splitlines()]
    metadata = [action["metaData"] for action in actions if "metaData" in action][-1]
    schema = json.loads(metadata["schemaString"])
    next(field for field in schema["fields"] if field["name"] == old)["name"] = new
    metadata["schemaString"] = json.dumps(schema)
    (path / "_delta_log" / f"{len(commits):020}.json").write_text(json.dumps({"metaData": metadata}))


def write(path: Path, configuration: dict[str, str], partition_by: list[str] | None = None) -> None:
    write_deltalake(path, rows(0), configuration=configuration, partition_by=partition_by)
    write_deltalake(path, rows(200), mode="append")
    DeltaTable(path).delete("id % 9 = 0")
    DeltaTable(path).create_checkpoint()
    if "delta.columnMapping.mode" in configuration:
        write_deltalake(path, rows(400), mode="append")
        rename(path, "name", "title")
    else:
        wider = rows(400).append_column("added", pa.array(range(200)))
        write_deltalake(path, wider, mode="append", schema_mode="merge")
    DeltaTable(path).delete("id % 10 = 1")


folder = Path(sys.argv[1])
write(folder / "plain", {})
write(folder / "partitioned", {}, ["part"])
write(folder / "parsed_statistics", {"delta.checkpoint.writeStatsAsStruct": "true"})
write(folder / "mapped_by_name", {"delta.columnMapping.mode": "name"})
write(folder / "mapped_by_id", {"delta.columnMapping.mode": "id"})
