//! Arrow's unchecked constructors. Each function takes the `Column` itself, whose type guarantees
//! that offsets ascend within bounds, that views and keys are in range, and that text is UTF-8.

use std::sync::Arc;

use marquetry::Column;
use marquetry::column::Data;
use marquetry::schema::DataType;
use marquetry::types::Bytes;

use super::arrow_array::{
    ArrayRef, BinaryArray, BinaryViewArray, LargeBinaryArray, LargeStringArray, StringArray,
    StringViewArray,
};
use super::arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};

pub fn buffer(bytes: Bytes) -> Buffer {
    // An empty `Bytes` need not be aligned.
    if bytes.is_empty() { Buffer::from_vec(Vec::<i128>::new()) } else { bytes.into() }
}

pub fn nulls(column: &Column) -> Option<NullBuffer> {
    column.validity().map(|valid| {
        NullBuffer::new(BooleanBuffer::new(
            Buffer::from_vec(valid.words().to_vec()),
            0,
            valid.len(),
        ))
    })
}

/// The offsets of a column of lists or of strings.
pub fn offsets(column: &Column) -> Option<OffsetBuffer<i32>> {
    let (Data::List { offsets, .. } | Data::Offsets { offsets, .. }) = column.data() else {
        return None;
    };
    // SAFETY: there is at least one, none is negative, and they ascend.
    Some(unsafe { OffsetBuffer::new_unchecked(buffer(offsets.bytes().clone()).into()) })
}

/// A column of strings or bytes, in its own layout.
pub fn strings(column: &Column) -> Option<ArrayRef> {
    let is_text = *column.data_type() == DataType::String;
    let nulls = nulls(column);
    Some(match column.data() {
        Data::Views(strings) => {
            let buffers: Arc<[Buffer]> = strings.buffers().iter().cloned().map(buffer).collect();
            let views = buffer(strings.views().bytes().clone()).into();
            // SAFETY: each view is well formed and within its buffer, and is UTF-8 if `is_text`.
            unsafe {
                match is_text {
                    true => Arc::new(StringViewArray::new_unchecked(views, buffers, nulls)),
                    false => Arc::new(BinaryViewArray::new_unchecked(views, buffers, nulls)),
                }
            }
        }
        Data::Offsets { offsets: ends, bytes } => {
            // Arrow takes the whole buffer to be text, and only this much of it is known to be.
            let first = ends[0];
            let last = ends[column.len()];
            let offsets = match first {
                0 => offsets(column)?,
                _ => OffsetBuffer::new(ends.iter().map(|end| end - first).collect()),
            };
            let bytes = buffer(bytes.slice(first as usize..last as usize));
            // SAFETY: the offsets lie within `bytes`, and if `is_text` between whole characters.
            unsafe {
                match is_text {
                    true => Arc::new(StringArray::new_unchecked(offsets, bytes, nulls)),
                    false => Arc::new(BinaryArray::new_unchecked(offsets, bytes, nulls)),
                }
            }
        }
        _ => return None,
    })
}

/// A column of strings or bytes that are held as offsets, with those widened to 64 bits.
pub fn large_strings(column: &Column) -> Option<ArrayRef> {
    let Data::Offsets { offsets: ends, bytes } = column.data() else { return None };
    let first = ends[0];
    let bytes = buffer(bytes.slice(first as usize..ends[column.len()] as usize));
    let ends = Vec::from_iter(ends.iter().map(|end| i64::from(end - first)));
    let nulls = nulls(column);
    // SAFETY: as for `offsets` and `strings`.
    unsafe {
        let offsets = OffsetBuffer::new_unchecked(ends.into());
        Some(match *column.data_type() == DataType::String {
            true => Arc::new(LargeStringArray::new_unchecked(offsets, bytes, nulls)),
            false => Arc::new(LargeBinaryArray::new_unchecked(offsets, bytes, nulls)),
        })
    }
}
