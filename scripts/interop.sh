#!/usr/bin/env bash
# Spark reads our files, plain and encrypted, with its bloom filter and column index filters on, and we
# read Spark's. It needs a JDK of version 17 or later, and runs on loopback.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh
pip install --quiet --disable-pip-version-check pyspark

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
jars=$(python -c 'import pyspark; print(pyspark.__path__[0])')/jars
javac -proc:none -classpath "$jars/*" -d "$work" tests/KeyService.java
MARQUETRY_MATRIX=$work cargo test --quiet --locked --all-features --test integration wrapped_keys_are_written
cargo build --quiet --locked --package marquetry-tools
SPARK_LOCAL_IP=127.0.0.1 python tests/spark.py target/debug/parquet-tools "$work"
