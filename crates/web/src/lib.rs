//! What `index.html` calls. It reads only the parts of a file that the rows on show need.
#![cfg(target_family = "wasm")]
#![forbid(unsafe_code)]

use std::io;
use std::ops::Range;

use futures_util::TryStreamExt;
use js_sys::{Array, Uint8Array};
use marquetry::asynchronous::AsyncSource;
use marquetry::types::Bytes;
use marquetry::{OpenOptions, ParquetFile};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::Blob;

/// Neither a blob nor its futures are `Send`.
struct BlobSource(Blob);

impl AsyncSource for BlobSource {
    async fn size(&self) -> io::Result<u64> {
        Ok(self.0.size() as u64)
    }

    async fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let failed = |error: JsValue| io::Error::other(format!("{error:?}"));
        let part = self.0.slice_with_f64_and_f64(range.start as f64, range.end as f64);
        let buffer = JsFuture::from(part.map_err(failed)?.array_buffer()).await.map_err(failed)?;
        Ok(Uint8Array::new(&buffer).to_vec().into())
    }
}

/// An open Parquet file.
#[wasm_bindgen]
pub struct Table(ParquetFile);

#[wasm_bindgen]
impl Table {
    /// Reads the footer of `file`.
    pub async fn open(file: Blob) -> Result<Self, JsError> {
        Ok(Self(OpenOptions::default().open_async(BlobSource(file)).await?))
    }

    /// How many rows it has.
    pub fn count(&self) -> u64 {
        self.0.metadata().num_rows()
    }

    /// The names of its columns.
    pub fn names(&self) -> Vec<String> {
        self.0.schema().fields().iter().map(|field| field.name().to_owned()).collect()
    }

    /// The first rows that pass `filter`, each as an array of texts.
    pub async fn rows(&self, filter: &str, most: u32) -> Result<Array, JsError> {
        let mut scan = self.0.scan().limit(most.into());
        if !filter.trim().is_empty() {
            scan = scan.filter(filter.parse()?);
        }
        let rows = Array::new();
        let mut batches = scan.stream().await?;
        while let Some(batch) = batches.try_next().await? {
            for row in batch.rows() {
                let cells = row.iter().map(|(_, value)| JsValue::from(value.to_string()));
                rows.push(&Array::from_iter(cells));
            }
        }
        Ok(rows)
    }
}
