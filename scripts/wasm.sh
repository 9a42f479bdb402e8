#!/usr/bin/env bash
# Lints and tests the library and its Arrow crate as WebAssembly, with SIMD128 and without.
# It needs rustup or micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A cast from 64 bits to `usize` would cut a size short. The lint finds those on any target, among
# other casts that are meant.
cargo clippy --quiet --locked --all-features --message-format short \
    --package marquetry --package marquetry-format --package marquetry-arrow \
    -- --force-warn clippy::cast_possible_truncation 2>"$work/casts" || { cat "$work/casts"; exit 1; }
if grep 'to `[iu]size` may truncate' "$work/casts"; then
    echo "Use base::sizes::narrow for these." >&2
    exit 1
fi

source scripts/venv.sh
source scripts/wasm-tools.sh
web=(--locked --manifest-path crates/web/Cargo.toml)
cargo fmt --check --manifest-path crates/web/Cargo.toml
cargo clippy --quiet --locked --package marquetry --features async -- -D warnings
cargo clippy --quiet "${web[@]}" --all-targets --all-features -- -D warnings

export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER=wasm-bindgen-test-runner MARQUETRY_WRITTEN=$work/written
ln -s "$PWD/testdata/pyarrow" "$work/pyarrow"
run_tests() {
    mkdir "$MARQUETRY_WRITTEN"
    cargo test "${web[@]}" --test node "$@"
    python tests/read_pyarrow.py "$work"
    rm -r "$MARQUETRY_WRITTEN"
}
run_tests
RUSTFLAGS=-Ctarget-feature=+simd128 run_tests --features arrow
