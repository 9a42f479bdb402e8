#!/usr/bin/env bash
# Lints and tests the library and its Arrow crate as WebAssembly, with SIMD128 and without.
# It needs Node 20 or later, and rustup or micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh
source scripts/wasm-tools.sh
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
web=(--locked --manifest-path crates/web/Cargo.toml)
export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER=wasm-bindgen-test-runner

# A cast from 64 bits to `usize` would cut a size short here. The lint knows other casts too.
libraries=(--quiet --locked --package marquetry --package marquetry-format --package marquetry-arrow)
features=marquetry/async,marquetry/content_defined,marquetry/derive,marquetry/serde,geometry,variant,v60
cargo clippy "${libraries[@]}" --features $features --message-format short -- \
    -D warnings --force-warn clippy::cast_possible_truncation 2>"$work/casts" ||
    { grep -v 'may truncate' "$work/casts" && exit 1; }
if grep 'to `[iu]size` may truncate' "$work/casts"; then
    echo "Use base::sizes::narrow for these." >&2
    exit 1
fi
cargo fmt --check --manifest-path crates/web/Cargo.toml
cargo clippy --quiet "${web[@]}" --all-targets --all-features -- -D warnings

ln -s "$PWD/testdata/pyarrow" "$work/pyarrow"
export MARQUETRY_WRITTEN=$work/written
mkdir "$MARQUETRY_WRITTEN"
cargo test "${web[@]}" --test node
python tests/read_pyarrow.py "$work"
RUSTFLAGS=-Ctarget-feature=+simd128 cargo test "${web[@]}" --test node --all-features
python tests/read_pyarrow.py "$work"
