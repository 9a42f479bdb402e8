#!/usr/bin/env bash
# Spark reads our files, with its bloom filter and column index filters on, and we read Spark's.
# It needs Java 17 or later, and runs on loopback.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh
pip install --quiet --disable-pip-version-check pyspark
cargo build --quiet --locked --package marquetry-tools
SPARK_LOCAL_IP=127.0.0.1 python tests/spark.py target/debug/parquet-tools
