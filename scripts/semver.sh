#!/usr/bin/env bash
# Holds the API of every published library against the last release's.
set -euo pipefail
cd "$(dirname "$0")/.."
release=496f0d0
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
tools=${XDG_CACHE_HOME:-$HOME/.cache}/marquetry
cargo install --quiet --locked --debug --root "$tools" --target-dir "$tools/build" cargo-semver-checks@0.51.0
rm -rf "$tools/build"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/release"
git archive "$release" | tar --extract --touch --directory "$work/release"

# The checker would build each crate's dependencies afresh, twice. With JSON made here they are
# built once, as long as only rustdoc sees the variable that lets a stable toolchain write it.
printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n' >"$work/rustdoc"
chmod +x "$work/rustdoc"
export RUSTDOC=$work/rustdoc
export RUSTDOCFLAGS="-Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow"

# describe TREE FOLDER: puts the JSON of the tree's libraries in the folder.
describe() {
    mkdir "$2"
    rm -f "$CARGO_TARGET_DIR"/doc/marquetry*.json
    cargo doc --quiet --locked --no-deps --all-features --workspace --manifest-path "$1/Cargo.toml"
    cargo doc --quiet --locked --no-deps --all-features --lib --examples --manifest-path "$1/crates/datafusion/Cargo.toml"
    mv "$CARGO_TARGET_DIR"/doc/marquetry*.json "$2"
}
# Cargo would take the release's crates for this tree's, which have the same names and relative
# paths. It keeps what is built through a wrapper apart.
RUSTC_WORKSPACE_WRAPPER=$(command -v env) describe "$work/release" "$work/before"
describe . "$work/after"

for crate in marquetry{,_format,_arrow,_object_store,_datafusion}; do
    "$tools/bin/cargo-semver-checks" semver-checks --release-type minor \
        --baseline-rustdoc "$work/before/$crate.json" --current-rustdoc "$work/after/$crate.json"
done
