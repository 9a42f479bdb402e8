"""Time Polars, DuckDB and pyarrow on one file, as JSON lines: `peers.py FILE THREADS`."""

import io
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path


def race(section: str, case: str, contenders: dict[str, Callable[[], object]]) -> None:
    """Runs the contenders in turn, five times after one to warm up, and prints each one's best."""
    times: dict[str, list[float]] = {who: [] for who in contenders}
    for _ in range(6):
        for who, run in contenders.items():
            start = time.perf_counter()
            run()
            times[who].append((time.perf_counter() - start) * 1e3)
    for who, taken in times.items():
        print(json.dumps({"section": section, "case": case, "who": who, "value": min(taken)}))


def main() -> None:
    path, threads = Path(sys.argv[1]), int(sys.argv[2])
    # Polars reads this when it is imported.
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import duckdb
    import polars
    import pyarrow
    import pyarrow.parquet

    pyarrow.set_cpu_count(threads)
    pyarrow.set_io_thread_count(threads)
    database = duckdb.connect(config={"threads": threads})
    query = "SELECT last(columns(*)) FROM read_parquet(?)"
    suffix = "" if threads == 1 else f", {threads} threads"
    race("read", path.stem, {f"DuckDB{suffix}": lambda: database.sql(query, params=[str(path)]).to_arrow_table()})
    kept: dict[str, Callable[[], object]] = {
        f"Polars{suffix}": lambda: polars.read_parquet(path),
        f"pyarrow{suffix}": lambda: pyarrow.parquet.read_table(path, use_threads=threads > 1),
    }
    race("keep", path.stem, kept)
    if threads == 1:
        codec = pyarrow.parquet.read_metadata(path).row_group(0).column(0).compression.lower()
        table, level = polars.read_parquet(path), 1 if codec == "zstd" else None
        race(
            "write",
            path.stem,
            {"Polars": lambda: table.write_parquet(io.BytesIO(), compression=codec, compression_level=level)},
        )


if __name__ == "__main__":
    main()
