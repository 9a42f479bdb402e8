//! The library under Node, with overflow checks on. `scripts/wasm.sh` runs these.
#![cfg(target_family = "wasm")]

mod files;
mod host;
#[path = "../../../../tests/common/json.rs"]
mod json;
mod large;
#[path = "../../../../tests/integration/model.rs"]
mod model;
mod narrow;
