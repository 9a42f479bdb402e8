#!/usr/bin/env bash
# Checks what users get: a new crate on the packaged crates, and the tool installed from git.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cargo package --locked --workspace --no-verify --target-dir "$work"
cd "$work"
cargo new --quiet --vcs none user
cat >>user/Cargo.toml <<END
marquetry = "0.1"
marquetry-arrow = { version = "0.1", features = ["v60"] }
marquetry-jobs = "0.1"
marquetry-kms = "0.1"
marquetry-object-store = { version = "0.1", features = ["v0_14"] }

[patch.crates-io]
END
for name in marquetry{,-format,-footer,-derive,-arrow,-jobs,-kms,-object-store}; do
    mkdir "$name"
    tar --extract --file package/"$name"-[0-9]*.crate --directory "$name" --strip-components 1
    echo "$name = { path = \"../$name\" }" >>user/Cargo.toml
done
cp "$checkout/examples/read.rs" user/src/main.rs
export CARGO_TARGET_DIR="$checkout/target"
[ "$(cargo run --quiet --manifest-path user/Cargo.toml "$checkout/testdata/trips.parquet" | wc -l)" = 8 ]

cargo install --quiet --locked --debug --git "file://$checkout" --root installed marquetry-tools
[ "$(installed/bin/parquet-tools "$checkout/testdata/trips.parquet" rowcount)" = 8 ]
