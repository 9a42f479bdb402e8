#!/usr/bin/env bash
# Runs DataFusion's sqllogictest files that mention Parquet, with its own reader and writer and with
# ours: sqllogictest.sh [OPTIONS FOR CARGO]
# The files come with the `datafusion-sqllogictest` crate, but their data does not. A record whose data
# is missing fails both ways, and is not counted. These folders supply it:
#   PARQUET_TEST_DATA     `data` of apache/parquet-testing
#   ARROW_TEST_DATA       `data` of apache/arrow-testing
#   DATAFUSION_TEST_DATA  `datafusion/core/tests/data` of apache/datafusion
set -euo pipefail
cd "$(dirname "$0")/.."
manifest=$PWD/crates/sql-checks/Cargo.toml
crate=$(cargo metadata --locked --format-version 1 --manifest-path "$manifest" |
    grep --only-matching '[^"]*/datafusion-sqllogictest-[^/"]*/Cargo.toml')

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{datafusion/{sqllogictest,core/tests},parquet-testing,testing}
cp -r "$(dirname "$crate")"/{test_files,data} "$work/datafusion/sqllogictest"
supply() { [ -z "$1" ] || cp -rL --no-preserve=mode "$1" "$work/$2/data"; }
[ ! -d ../shared/parquet-testing ] || : "${PARQUET_TEST_DATA:=../shared/parquet-testing}"
supply "${PARQUET_TEST_DATA:-}" parquet-testing
supply "${ARROW_TEST_DATA:-}" testing
supply "${DATAFUSION_TEST_DATA:-}" datafusion/core/tests

cd "$work/datafusion/sqllogictest"
mapfile -t files < <(grep --recursive --files-with-matches --ignore-case --include '*.slt' parquet test_files | sort)
cargo run --quiet --locked --manifest-path "$manifest" --bin sqllogictest "$@" -- "${files[@]}"
