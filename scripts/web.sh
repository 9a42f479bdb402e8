#!/usr/bin/env bash
# Builds the example page into target/web, and prints its size: web.sh [check]
# With `check`, it also tries the page in headless Chromium, which has to be on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/wasm-tools.sh
site=target/web

RUSTFLAGS=-Ctarget-feature=+simd128 cargo build --quiet --locked --release --manifest-path crates/web/Cargo.toml
wasm-bindgen --target web --no-typescript --remove-name-section --out-dir $site \
    "$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET/release/marquetry_web.wasm"
cp crates/web/index.html $site
module=$site/marquetry_web_bg.wasm
echo "$module: $(wc -c <$module) bytes, $(gzip -9 <$module | wc -c) with gzip"

if [ "${1:-}" = check ]; then
    npm install --silent --no-save --prefix "$tools/browser" playwright-core@1
    NODE_PATH=$tools/browser/node_modules node crates/web/check.cjs $site "$(command -v chromium)"
fi
