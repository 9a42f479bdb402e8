//! The `ARROW:schema` key: an IPC schema message in base 64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use marquetry::Result;
use marquetry::metadata::{FileMetaData, KeyValue};

use super::arrow_ipc::reader::StreamReader;
use super::arrow_ipc::writer::StreamWriter;
use super::arrow_schema::{Schema, SchemaRef};
use super::unfit;

pub const KEY: &str = "ARROW:schema";

/// It only refines types, so a damaged one is ignored.
pub fn read(metadata: &FileMetaData) -> Option<SchemaRef> {
    let bytes = STANDARD.decode(metadata.key_value(KEY)?).ok()?;
    let (length, message) = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).split_first_chunk()?;
    message.get(..u32::from_le_bytes(*length) as usize)?;
    // Arrow panics on some malformed schemas.
    std::panic::catch_unwind(|| {
        StreamReader::try_new(&bytes[..], None).map(|reader| reader.schema()).ok()
    })
    .ok()?
}

pub fn write(schema: &Schema) -> Result<KeyValue> {
    let writer = StreamWriter::try_new(Vec::new(), schema).map_err(unfit)?;
    Ok(KeyValue::new(KEY, Some(STANDARD.encode(writer.get_ref()).into())))
}
