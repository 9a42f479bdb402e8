#!/usr/bin/env bash
# Runs fuzz targets, or all of them, with overflow checks on: fuzz.sh [SECONDS [TARGET...]]
# It needs `cargo install --locked cargo-fuzz`. Safe Rust needs no sanitizer, and so no nightly.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-300} targets=${*:2}
cargo run --quiet --manifest-path fuzz/Cargo.toml --example seed
for target in ${targets:-$(cargo fuzz list)}; do
    cargo fuzz run --sanitizer none --debug-assertions "$target" -- -max_total_time="$seconds" -timeout=10
done
