"""Times `import` and `--partition-by` beside DuckDB: python scripts/time_chores.py TOOL FOLDER"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROWS = """select i id, 'user_' || hash(i) % 100000 as name, lpad((hash(i + 1) % 99999)::varchar, 5, '0') zip,
    date '2020-01-01' + (hash(i + 2) % 1500)::int as day, timestamp '2024-01-01' + to_seconds(i) seen,
    hash(i + 3) % 1000000 / 100 price, hash(i + 4) % 1000000007 / 7 score, i % 3 = 0 flag,
    'note, number ' || hash(i + 5) % 1000 note, (hash(i + 6) % {parts})::int part from range({rows}) t(i)"""
# Each has the input's extension, the tool's words, and DuckDB's options.
CHORES = [
    ("csv", ["import"], ""),
    ("jsonl", ["import"], ""),
    ("parquet", ["rewrite", "--partition-by", "part"], ", partition_by (part)"),
]


def duckdb(statement: str) -> list[str]:
    program = "import sys, duckdb; duckdb.sql('set enable_progress_bar = false'); duckdb.sql(sys.argv[1])"
    return [sys.executable, "-c", program, statement]


def measure(command: list[str]) -> str:
    """Runs a command that writes `out`, and returns its time and its peak memory."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    seconds = time.perf_counter() - start
    if Path("out").is_dir():
        shutil.rmtree("out")
    Path("out").unlink(missing_ok=True)
    return "failed" if status else f"{seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e6:.0f} MB"


def main() -> None:
    tool = str(Path(sys.argv[1]).resolve())
    os.chdir(sys.argv[2])
    for extension, words, options in CHORES:
        for rows, parts in ((910_000, 500), (9_100_000, 5000)):
            source = Path(f"in.{extension}")
            subprocess.run(duckdb(f"copy ({ROWS.format(rows=rows, parts=parts)}) to '{source}'"), check=True)
            ours = measure([tool, str(source), *words, "-o", "out"])
            theirs = measure(duckdb(f"copy (from '{source}') to 'out' (format parquet, compression zstd{options})"))
            print(
                f"{words[0]} {source.stat().st_size / 1e6:.0f} MB of {extension}: {ours}; DuckDB {theirs}", flush=True
            )
            source.unlink()


if __name__ == "__main__":
    main()
