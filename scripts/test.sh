#!/usr/bin/env bash
# Runs every test: with pyarrow's whole matrix in both directions, and an S3 server on loopback.
# Set PARQUET_TEST_DATA to a checkout of apache/parquet-testing to read those files too.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh
cargo nextest --version >/dev/null 2>&1 || cargo install --quiet --locked cargo-nextest

work=$(mktemp -d)
port=$(python -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
moto_server --host 127.0.0.1 --port "$port" >"$work/moto.log" 2>&1 &
trap 'kill $!; rm -rf "$work"' EXIT
export MARQUETRY_S3="http://127.0.0.1:$port" MARQUETRY_MATRIX="$work"
export MARQUETRY_REQUIRED="MARQUETRY_S3 MARQUETRY_MATRIX ${MARQUETRY_REQUIRED:-}"
python tests/write_pyarrow.py "$work"
curl --silent --show-error --fail --noproxy '*' --retry 30 --retry-delay 1 --retry-connrefused \
    --request PUT --output /dev/null "$MARQUETRY_S3/tests"

export NEXTEST_STATUS_LEVEL=slow NEXTEST_FINAL_STATUS_LEVEL=fail
cargo nextest run --locked --all-features
cargo test --locked --all-features --doc
python tests/read_pyarrow.py "$work"
tool=$(realpath "${CARGO_TARGET_DIR:-target}")/debug/parquet-tools
python tests/peers.py "$tool"
python tests/encryption.py "$tool" "$work"

# Decoding again: at each level of SIMD below the machine's best, which has just run, and without rayon.
# Neither bears on the codecs, so the matrix's uncompressed files will do.
find "$work/pyarrow" -name '*.parquet' ! -name '*-none-*' -delete
decoding=(--test integration -- asynchronous bad_input decoders drivers filters morsels projection writing _hold_their_values)
levels=(scalar)
! grep -qs avx512 /proc/cpuinfo || levels+=(avx2)
for level in "${levels[@]}"; do
    MARQUETRY_SIMD=$level cargo nextest run --locked --all-features "${decoding[@]}"
done
# It also has the GCM that `aws_lc` replaces.
# This build serves one run of a few tests, which would not repay optimising it.
cargo nextest run --cargo-profile dev --locked --package marquetry --no-default-features \
    --features snappy,gzip,brotli,zstd,lz4,bloom_filter,cache,async,encryption "${decoding[@]}" encryption::

cargo build --quiet --locked --all-features --profile test --examples
for example in examples/*.rs crates/object-store/examples/*.rs; do
    "${tool%/*}/examples/$(basename "$example" .rs)" >/dev/null
done
