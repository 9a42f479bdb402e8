#!/usr/bin/env bash
# Holds a ParquetHandler on marquetry against delta_kernel's default engine, on tables that
# `deltalake` writes.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh
pip install --quiet --disable-pip-version-check deltalake==1.7.0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python crates/delta/tables.py "$work"
cargo run --quiet --locked --manifest-path crates/delta/Cargo.toml -- "$work"/*
