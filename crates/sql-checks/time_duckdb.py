"""Time DuckDB on a workload that `bench make` wrote, and print JSON lines: `time_duckdb.py WORKLOAD`."""

import json
import os
import sys
import time
from pathlib import Path

import duckdb


def main() -> None:
    workload = Path(sys.argv[1])
    connection = duckdb.connect()
    connection.execute("SET integer_division = true; SET parquet_metadata_cache = true")
    for path in workload.glob("*.parquet"):
        connection.read_parquet(str(path)).create_view(path.stem)
    for path in sorted(workload.glob("queries/*.sql")):
        times = []
        for _ in range(int(os.environ.get("ROUNDS", "5"))):
            start = time.perf_counter()
            for statement in filter(str.strip, path.read_text().split(";")):
                if (result := connection.sql(statement)) is not None:
                    result.to_arrow_table()
            times.append((time.perf_counter() - start) * 1e3)
        print(json.dumps({"section": f"sql {workload.name}", "case": path.stem, "who": "DuckDB", "value": min(times)}))


if __name__ == "__main__":
    main()
