"""DuckDB, Polars and pyarrow on one thread, for the benchmark to call in turn with its own contenders.

Each line of input is a function's name and its arguments. Each line of output is the seconds that it took and what it
counted.
"""

import json
import sys
import time
from collections.abc import Callable

import duckdb
import polars
import pyarrow
import pyarrow.parquet

database = duckdb.connect(config={"threads": 1, "enable_external_file_cache": False})


def query(table: str, columns: list[str] | None, where: str | None) -> str:
    chosen = ", ".join(f'"{name}"' for name in columns) if columns else "*"
    return f"SELECT {chosen} FROM {table}" + (f" WHERE {where}" if where else "")


def read_duckdb(path: str, columns: list[str] | None = None, where: str | None = None) -> int:
    rows = query("read_parquet(?)", columns, where)
    result = database.sql(f"SELECT count(*), last(columns(*)) FROM ({rows})", params=[path])
    return int(result.to_arrow_table().column(0)[0].as_py())


def count_duckdb(path: str, sql: str) -> int:
    return int(database.sql(sql, params=[path]).to_arrow_table().column(0)[0].as_py())


def read_polars(path: str, columns: list[str] | None = None, where: str | None = None) -> int:
    if where is None:
        return polars.read_parquet(path).height
    return polars.scan_parquet(path).sql(query("self", columns, where)).collect().height


def read_pyarrow(path: str) -> int:
    return int(pyarrow.parquet.read_table(path, use_threads=False).num_rows)


def size_pyarrow(path: str) -> int:
    """The bytes of the table as pyarrow writes it by default, but with zstd."""
    sink = pyarrow.MockOutputStream()
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(path), sink, compression="zstd")
    return int(sink.size())


def main() -> None:
    pyarrow.set_cpu_count(1)
    pyarrow.set_io_thread_count(1)
    functions: list[Callable[..., int]] = [read_duckdb, count_duckdb, read_polars, read_pyarrow, size_pyarrow]
    by_name = {function.__name__: function for function in functions}
    for name, arguments in map(json.loads, sys.stdin):
        start = time.perf_counter()
        count = by_name[name](**arguments)
        print(json.dumps([time.perf_counter() - start, count]), flush=True)


if __name__ == "__main__":
    main()
