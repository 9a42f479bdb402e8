//! What Node lends the tests.

use marquetry::types::Bytes;
use marquetry::{Batch, Result};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

pub const TESTDATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata");

#[wasm_bindgen(raw_module = "node:fs")]
extern "C" {
    #[wasm_bindgen(js_name = readFileSync)]
    fn read_file(path: &str) -> Vec<u8>;
    #[wasm_bindgen(js_name = writeFileSync)]
    pub fn write_file(path: &str, bytes: &[u8]);
    #[wasm_bindgen(js_name = readdirSync)]
    fn read_folder(path: &str) -> Vec<String>;
}

#[wasm_bindgen]
extern "C" {
    /// Where files go for pyarrow to read.
    #[wasm_bindgen(thread_local_v2, js_namespace = ["process", "env"])]
    pub static MARQUETRY_WRITTEN: Option<String>;
}

pub fn read(path: &str) -> Bytes {
    read_file(&format!("{TESTDATA}/{path}")).into()
}

/// The names of the Parquet files in a folder of `testdata`.
pub fn parquet_files(folder: &str) -> Vec<String> {
    let names = read_folder(&format!("{TESTDATA}/{folder}"));
    names.into_iter().filter(|name| name.ends_with(".parquet")).collect()
}

/// Waits for a promise, which makes the caller's future one that is not `Send`.
pub async fn pause() {
    JsFuture::from(js_sys::Promise::resolve(&JsValue::NULL)).await.unwrap();
}

pub fn batches(scan: marquetry::scan::Scan) -> Result<Vec<Batch>> {
    scan.batches()?.collect()
}
