//! The subcommands that look inside one column's pages and filters.

use std::io::Write;

use marquetry::ParquetFile;
use marquetry::column::Value;
use marquetry::deserialize::{ColumnDecoder, Decoded, Physical};
use marquetry::page::{CompressedPage, PageKind};
use marquetry::schema::DataType;
use marquetry::types::{Int96, PhysicalType};

use super::footer::{LOCKED, visible_chunk};
use crate::arguments::{Dump, typed_path};
use crate::failure::{Failure, Outcome};
use crate::output::table::Table;

pub fn dump(file: &ParquetFile, dump: &Dump, out: &mut impl Write) -> Outcome {
    // Earlier pages are decoded too, since a page may begin in the middle of a row.
    let mut pages = Vec::new();
    let mut before = 0;
    let mut wanted = None;
    for page in file.pages(dump.row_group, typed_path(&dump.column))? {
        let header = pages.push_mut(page?).header();
        match header.kind() {
            PageKind::Dictionary => {}
            _ if header.ordinal() < dump.page => before += header.num_values(),
            _ => wanted = Some(header.clone()),
        }
        if wanted.is_some() {
            break;
        }
    }
    let Some(header) = wanted else {
        return Err(Failure::usage(format_args!("the chunk has no page {}", dump.page)));
    };
    let kind = header.kind();
    let encoding = header.encoding();
    let count = header.num_values();
    writeln!(
        out,
        "page {} at byte {}: {kind:?}, {encoding}, {count} values, as they are stored\n",
        dump.page,
        header.offset()
    )?;
    let is_text = *header.column().data_type() == DataType::String;
    match header.column().physical_type() {
        PhysicalType::Boolean => print::<bool>(pages, before, ToString::to_string, out),
        PhysicalType::Int32 => print::<i32>(pages, before, ToString::to_string, out),
        PhysicalType::Int64 => print::<i64>(pages, before, ToString::to_string, out),
        PhysicalType::Int96 => print::<Int96>(
            pages,
            before,
            |time| Value::Timestamp { nanos: time.to_nanos(), utc: false }.to_string(),
            out,
        ),
        PhysicalType::Float => {
            print::<f32>(pages, before, |&number| Value::Float32(number).to_string(), out)
        }
        PhysicalType::Double => {
            print::<f64>(pages, before, |&number| Value::Float64(number).to_string(), out)
        }
        _ if is_text => {
            print::<[u8]>(pages, before, |bytes| String::from_utf8_lossy(bytes).into_owned(), out)
        }
        _ => print::<[u8]>(pages, before, |bytes| Value::Binary(bytes).to_string(), out),
    }
}

fn print<T: Physical + ?Sized>(
    pages: Vec<CompressedPage>,
    mut skipped: usize,
    show: impl Fn(&T::Owned) -> String,
    out: &mut impl Write,
) -> Outcome {
    let column = pages[0].header().column().clone();
    let mut decoder = ColumnDecoder::<T>::new(&column, pages.into_iter().map(Ok))?;
    let mut decoded = Decoded::default();
    let mut table = Table::new([("repetition", true), ("definition", true), ("value", false)]);
    while decoder.read_into(1024, &mut decoded)? > 0 {
        for (entry, value) in decoded.iter().enumerate().skip(skipped) {
            let [repetition, definition] = [&decoded.repetition_levels, &decoded.definition_levels]
                .map(|levels| levels.get(entry).unwrap_or(&0).to_string());
            table.row([repetition, definition, value.map(&show).unwrap_or_default()], out)?;
        }
        skipped = skipped.saturating_sub(decoded.validity.len());
        decoded.clear();
    }
    Ok(table.finish(out)?)
}

pub fn probe(file: &ParquetFile, column: &str, value: &str, out: &mut impl Write) -> Outcome {
    let leaf = file.schema().column(typed_path(column))?.index();
    for group in file.metadata().row_groups() {
        let chunk = visible_chunk(group, leaf)?.filter(|chunk| !chunk.is_locked());
        let verdict = match chunk.map(|chunk| file.bloom_filter(&chunk)).transpose()? {
            Some(Some(filter)) if filter.may_contain(value)? => "may be present",
            Some(Some(_)) => "absent",
            Some(None) => "no bloom filter",
            None => LOCKED,
        };
        writeln!(out, "row group {}: {verdict}", group.index())?;
    }
    Ok(())
}
