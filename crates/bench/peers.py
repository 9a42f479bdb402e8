"""DuckDB, Polars, ClickHouse and pyarrow on one thread, for the benchmark to call in turn with its own contenders.

Each line of input is a function's name and its arguments. Each line of output is the seconds that it took and what it
counted.
"""

import functools
import json
import os
import re
import sys
import time
from collections.abc import Callable

import chdb.session
import duckdb
import polars
import pyarrow
import pyarrow.parquet

database = duckdb.connect(config={"threads": 1, "enable_external_file_cache": False})


def query(table: str, columns: list[str] | None, where: str | None) -> str:
    chosen = ", ".join(f'"{name}"' for name in columns) if columns else "*"
    return f"SELECT {chosen} FROM {table}" + (f" WHERE {where}" if where else "")


def read_duckdb(path: str, columns: list[str] | None = None, where: str | None = None) -> int:
    # DuckDB reads X'63' as text.
    where = where and re.sub(r"X'(\w*)'", r"unhex('\1')", where)
    rows = query("read_parquet(?)", columns, where)
    result = database.sql(f"SELECT count(*), last(columns(*)) FROM ({rows})", params=[path])
    return int(result.to_arrow_table().column(0)[0].as_py())


def count_duckdb(path: str, sql: str) -> int:
    return int(database.sql(sql, params=[path]).to_arrow_table().column(0)[0].as_py())


def read_polars(path: str, columns: list[str] | None = None, where: str | None = None) -> int:
    if where is None:
        return polars.read_parquet(path).height
    return polars.scan_parquet(path).sql(query("self", columns, where)).collect().height


@functools.cache
def clickhouse() -> chdb.session.Session:
    # It starts threads of its own whatever `max_threads` says, so they all get one core.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    session = chdb.session.Session()
    session.query("SET max_threads = 1, max_parsing_threads = 1, use_query_condition_cache = 0")
    return session


def read_clickhouse(path: str, columns: list[str] | None = None, where: str | None = None) -> int:
    return int(clickhouse().query(query(f"file('{path}', Parquet)", columns, where), "Null").storage_rows_read())


def count_clickhouse(path: str, columns: list[str], where: str) -> int:
    rows = query(f"file('{path}', Parquet)", columns, where)
    return int(clickhouse().query(f"SELECT count() FROM ({rows})", "CSV").data())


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
    functions: list[Callable[..., int]] = [
        read_duckdb,
        count_duckdb,
        read_polars,
        read_clickhouse,
        count_clickhouse,
        read_pyarrow,
        size_pyarrow,
    ]
    by_name = {function.__name__: function for function in functions}
    for name, arguments in map(json.loads, sys.stdin):
        start = time.perf_counter()
        count = by_name[name](**arguments)
        print(json.dumps([time.perf_counter() - start, count]), flush=True)


if __name__ == "__main__":
    main()
