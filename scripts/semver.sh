#!/usr/bin/env bash
# Compares the API of every published library with the last release's. It fails on a break whose item
# the section "Unreleased" of CHANGELOG.md does not name in backticks.
set -euo pipefail
cd "$(dirname "$0")/.."
release=369ea4d
target=${CARGO_TARGET_DIR:-$PWD/target}
tools=${XDG_CACHE_HOME:-$HOME/.cache}/marquetry
cargo install --quiet --locked --debug --root "$tools" --target-dir "$tools/build" cargo-semver-checks@0.51.0
rm -rf "$tools/build"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The checker would build each crate's dependencies afresh, twice. With JSON made here they are
# built once, as long as only rustdoc sees the variable that lets a stable toolchain write it.
printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n' >"$work/rustdoc"
chmod +x "$work/rustdoc"
export RUSTDOC=$work/rustdoc
export RUSTDOCFLAGS="-Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow"

# describe TREE FOLDER: puts the JSON of the tree's libraries in the folder.
describe() {
    mkdir "$2"
    rm -f "$target"/{,datafusion/}doc/marquetry*.json
    cargo doc --quiet --locked --no-deps --all-features --workspace --target-dir "$target" --manifest-path "$1/Cargo.toml"
    cargo doc --quiet --locked --no-deps --all-features --lib --examples --target-dir "$target/datafusion" \
        --manifest-path "$1/crates/datafusion/Cargo.toml"
    mv "$target"/{,datafusion/}doc/marquetry*.json "$2"
}
before=$tools/api-$release-$(rustc --version | cut -d ' ' -f 2)
if [ ! -d "$before" ]; then
    mkdir "$work/release"
    git archive "$release" | tar --extract --touch --directory "$work/release"
    # Cargo would take the release's crates for this tree's, which have the same names and relative
    # paths. It keeps what is built through a wrapper apart.
    RUSTC_WORKSPACE_WRAPPER=$(command -v env) describe "$work/release" "$work/before"
    mv "$work/before" "$before"
fi
describe . "$work/after"

for crate in marquetry{,_format,_arrow,_object_store,_datafusion}; do
    "$tools/bin/cargo-semver-checks" semver-checks --release-type minor --color never \
        --baseline-rustdoc "$before/$crate.json" --current-rustdoc "$work/after/$crate.json" >"$work/report" ||
        python3 scripts/named_breaks.py CHANGELOG.md <"$work/report"
done
