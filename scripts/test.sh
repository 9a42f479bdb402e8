#!/usr/bin/env bash
# Runs every test: with pyarrow's whole matrix in both directions, and an S3 server on loopback.
# Set PARQUET_TEST_DATA to a checkout of apache/parquet-testing to read those files too.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh

work=$(mktemp -d)
port=$(python -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
moto_server --host 127.0.0.1 --port "$port" >"$work/moto.log" 2>&1 &
trap 'kill $!; rm -rf "$work"' EXIT
export MARQUETRY_S3="http://127.0.0.1:$port" MARQUETRY_MATRIX="$work"
export MARQUETRY_REQUIRED="MARQUETRY_S3 MARQUETRY_MATRIX ${MARQUETRY_REQUIRED:-}"
python tests/write_pyarrow.py "$work"
curl --silent --show-error --fail --noproxy '*' --retry 30 --retry-delay 1 --retry-connrefused \
    --request PUT --output /dev/null "$MARQUETRY_S3/tests"

cargo test --locked --all-features
python tests/read_pyarrow.py "$work"
tool=$(realpath "${CARGO_TARGET_DIR:-target}")/debug/parquet-tools
python tests/peers.py "$tool"
python tests/encryption.py "$tool" "$work"

# Decoding again: at each level of SIMD below the machine's best, which has just run, and without rayon.
# Neither bears on the codecs, so the matrix's uncompressed files will do.
find "$work/pyarrow" -name '*.parquet' ! -name '*-none-*' -delete
decoding=(--test integration -- bad_input decoders filters morsels projection writing _hold_their_values)
levels=(scalar)
! grep -qs avx512 /proc/cpuinfo || levels+=(avx2)
for level in "${levels[@]}"; do
    MARQUETRY_SIMD=$level cargo test --locked --all-features "${decoding[@]}"
done
cargo test --locked --package marquetry --no-default-features \
    --features snappy,gzip,brotli,zstd,lz4,bloom_filter,async "${decoding[@]}"

for example in examples/*.rs; do
    cargo run --quiet --locked --all-features --example "$(basename "$example" .rs)" >/dev/null
done
